import pkgutil
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/papers.md").read_text("utf-8")


def test_every_function_on_the_page_exists():
    names = re.findall(r"`(\w+(?:\.\w+)+)`", PAGE)
    assert len(names) > 20
    for name in names:
        assert callable(pkgutil.resolve_name(f"mpo_jax.{name}")), name


def test_every_config_and_command_on_the_page_exists():
    commands = [f"mpo_jax/cli/{name}.py" for name in re.findall(r"`mpo-jax (\w+)", PAGE)]
    files = re.findall(r"`(configs/\S+)`", PAGE) + commands
    assert len(files) > 5
    assert [file for file in files if not (ROOT / file).is_file()] == []
