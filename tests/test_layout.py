import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = """scans geometry simulation descriptors evaluation data models explain training runs
    inference live report tfds_builders jobs cli"""
SOURCES = [*ROOT.glob("mpo_jax/**/*.py"), *ROOT.glob("tfds_builders/**/*.py")]


def package(parts):
    """The package of a module's name or path, or None for a module that serves all."""
    folder = ROOT.joinpath(*parts[: 2 if parts[0] == "mpo_jax" else 1])
    return folder.name if folder.name != "mpo_jax" and (folder / "__init__.py").exists() else None


def nodes():
    for file in SOURCES:
        own = package(file.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            yield file.name, own, node


def test_no_import_runs_upward_and_only_commands_print():
    order = [None, *LAYERS.split()]
    for file, own, node in nodes():
        if isinstance(node, ast.ImportFrom):
            assert order.index(package(node.module.split("."))) <= order.index(own), (own, file)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("print", "sys.exit"):
            assert own == "cli", (own, file)
