"""Writes api.md from the docstrings. Run it after changing a public name: `make api`."""

import dataclasses
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mpo_jax
from mpo_jax.inference.model import Model, Prediction
from mpo_jax.inference.stream import Stream, Update
from mpo_jax.report.evaluation import Evaluation

PAGE = Path(__file__).with_name("api.md")

# Classes that users are handed, with the methods that are not meant for them.
_CLASSES = {
    Model: ("predict_panorama", "to_dict"),
    Stream: ("refuse",),
    Evaluation: ("shown",),
}
_INTRODUCTION = """# Python reference

Made from the docstrings by `make api`. `help(NAME)` explains the arguments. Paths may be strings.
"""


def page() -> str:
    """The text of api.md."""
    exported = {name: getattr(mpo_jax, name) for name in mpo_jax.__all__}
    classes = {name: item for name, item in exported.items() if inspect.isclass(item)}
    functions = {name: item for name, item in exported.items() if name not in classes}
    sections = {"mpo_jax": functions}
    for kind, hidden in _CLASSES.items():
        members = vars(kind).items()
        sections[kind.__name__] = {
            name: item
            for name, item in members
            if inspect.isfunction(item) and not name.startswith("_") and name not in hidden
        }
    sections["Types"] = classes | {"Prediction": Prediction, "Update": Update}
    return "\n".join([_INTRODUCTION, *(line for s in sections.items() for line in _section(*s))])


def _section(title: str, items: dict[str, Any]) -> Iterator[str]:
    yield f"## {title}\n"
    for name, item in items.items():
        summary = " ".join((inspect.getdoc(item) or "").split("\n\n")[0].split())
        yield f"- `{name}{_parameters(item)}`: {summary}"
    yield ""


def _parameters(item: Any) -> str:
    if dataclasses.is_dataclass(item):
        return f"({', '.join(field.name for field in dataclasses.fields(item))})"
    if inspect.isclass(item):
        return ""
    parameters = inspect.signature(item).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
