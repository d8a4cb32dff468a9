"""Runs the Python files that a user names, which may register parts of their own."""

import os
import runpy
import traceback
from collections.abc import Collection, MutableMapping
from pathlib import Path
from typing import Any, TypeVar

from mpo_jax.errors import InputError

Part = TypeVar("Part")

_files: set[str] = set()  # Those that have been run.
_registered: set[tuple[int, str]] = set()  # Each registration, as its table's id and its name.


def register(table: MutableMapping[str, Part], name: str, part: Part) -> None:
    """Adds a user's part. It may replace an earlier one of theirs, but not a built-in one."""
    if not (isinstance(name, str) and name.replace("-", "_").isidentifier()):
        raise InputError(f"cannot register {name!r}; use a name of letters, digits, _ and -")
    if name in table and (id(table), name) not in _registered:
        raise InputError(f"{name!r} is built in; register yours under another name")
    table[name] = part
    _registered.add((id(table), name))


def check_registered(key: str, name: str, names: Collection[str]) -> None:
    """Refuses a setting that names a part which is neither built in nor registered."""
    if name not in names:
        raise InputError(
            f"{key} cannot be {name!r}; choose from {', '.join(names)}, or name the file that "
            "registers it with --plugin=FILE"
        )


def run_plugin(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Runs a Python file, and returns the names that it defines."""
    if not (file := Path(path).expanduser().absolute()).is_file():
        raise InputError(f"{path}: no such Python file")
    _files.add(str(file))
    try:
        return runpy.run_path(str(file))
    except Exception as error:  # The file is the user's own code.
        raise InputError(f"{path}: {describe_fault(error)}") from error


def describe_fault(error: Exception) -> str:
    """One line on an error, with its place if that is in a config file or a plugin."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in _files]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return " ".join(f"{type(error).__name__}: {error}{place}".split())
