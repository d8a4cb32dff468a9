"""Gives settings the types that their dataclasses declare, whether typed as flags or in Python."""

import dataclasses
import difflib
import re
import typing
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from mpo_jax.errors import InputError

Settings = TypeVar("Settings")

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def changed(settings: Settings, section: str, changes: Mapping[str, Any]) -> Settings:
    """A copy of a dataclass with some fields changed. Messages call a field `section.field`."""
    kinds = {field.name: field.type for field in dataclasses.fields(settings)}  # type: ignore[arg-type]
    if unknown := sorted(changes.keys() - kinds.keys()):
        raise unknown_setting(f"{section}.{unknown[0]}", (f"{section}.{key}" for key in kinds))
    values = {key: convert(f"{section}.{key}", value, kinds[key]) for key, value in changes.items()}
    return dataclasses.replace(settings, **values)  # type: ignore[type-var]


def unknown_setting(key: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt setting, with the nearest right one."""
    known = list(known)
    same_name = [other for other in known if other.endswith(f".{key.rpartition('.')[2]}")]
    close = same_name or difflib.get_close_matches(key, known, n=1)
    hint = f"did you mean {close[0]}?" if close else "docs/configs.md lists them"
    return InputError(f"there is no setting {key}; {hint}")


def convert(key: str, value: Any, kind: Any) -> Any:
    """`value` as a `kind`. A tuple may be typed as "32,384", "32x384" or "(32, 384)"."""
    if type(None) in typing.get_args(kind):
        is_unset = str(value).lower() in ("", "none")
        return None if is_unset else convert(key, value, typing.get_args(kind)[0])
    if typing.get_origin(kind) is tuple:
        item = typing.get_args(kind)[0]
        if isinstance(value, str):
            value = re.findall(
                r"[^\s,;()\[\]'\"]+", value if item is str else value.replace("x", ",")
            )
        if not isinstance(value, Iterable):
            raise InputError(f"{key} must be a list, not {value!r}")
        return tuple(convert(key, part, item) for part in value)
    try:
        if kind is bool:
            return _TRUTH[str(value).lower()]
        return "" if value is None and kind is str else kind(str(value))
    except (KeyError, ValueError):
        raise InputError(f"{key} must be {_NAMES[kind]}, not {value!r}") from None
