"""Finds the category and the set of each scan file in a folder, from the names alone."""

import dataclasses
import functools
import re
import sys
from pathlib import Path

from mpo_jax.categories import CATEGORIES, standard_category
from mpo_jax.errors import InputError
from mpo_jax.scans.files import MPO_NAME, find_scan_files, is_recording

_CLASS = re.compile(r"(?<![a-z])class[_-]?0*([0-5])(?!\d)", re.IGNORECASE)
_SET = re.compile(r"(?<![a-z])set[ _-]?(\d+)", re.IGNORECASE)
_OR_MANIFEST = "--config.data.manifest=FILE.csv with the columns path,category,set"

_standard = functools.lru_cache(standard_category)


class NoScans(InputError):
    """None of the files is there. They are large, so users delete or unmount them."""


@dataclasses.dataclass(frozen=True, slots=True)
class Entry:
    """A labelled file, or a labelled stretch of a recording in seconds."""

    path: Path
    category: str
    set: str
    start: float | None = None
    end: float | None = None
    topic: str | None = None


def list_folder(root: Path, set_pattern: str, mpo: bool, need_sets: bool = True) -> list[Entry]:
    """The scans under `root`, in natural order.

    Args:
      root: Holds `<category>/<set>/<scans>`, or one of MPO's layouts.
      set_pattern: A regular expression whose group finds the set in a path below `root`; or "".
      mpo: Whether the categories are MPO's. Their folders may then lie at any depth.
      need_sets: Whether to refuse a scan whose path names no set. Otherwise a category's scans
        without one make one set, which has the category's name.
    """
    if not root.is_dir():
        raise NoScans(f"{root}: data.path is not a folder")
    entries, layouts, skip = [], {}, len(root.parts)
    for path in find_scan_files(root):
        parts = path.parts[skip:]
        category, folders = _mpo_category(path, parts) if mpo else _own_category(path, parts)
        if category is None:
            if path.suffix.lower() in (".txt", ".csv", ".tsv"):
                continue  # A list or a note beside the data.
            layout = "Coast/, Forest/, ... or class0_* to class5_*" if mpo else "<category>/<set>/"
            raise InputError(
                f"{path}: its name gives no category; lay the scans out as {layout}, "
                f"or give {_OR_MANIFEST}"
            )
        layouts[folders is None] = path
        if set_pattern:
            name = _matched_set(path, "/".join(parts), set_pattern)
        else:
            name = _named_set(path, folders or (), mpo)
        if not name and need_sets:
            raise InputError(
                f"{path}: its name does not say which one set (drive or place) it is from; give a "
                r"pattern whose group is the set, as in --config.data.set_pattern='_(\d+)\.', "
                f"or {_OR_MANIFEST}"
            )
        entries.append(Entry(path, category, sys.intern(name or category)))
    if not entries:
        raise NoScans(f"{root}: holds no scan files")
    if len(layouts) > 1:
        raise InputError(
            f"{root}: holds both downloaded and converted scans, such as {layouts[False]} and "
            f"{layouts[True]}, which would count twice; give a folder with one kind"
        )
    return entries


def holds_mpo(folder: Path) -> bool:
    """Whether a folder that other datasets may share has MPO's names in it."""
    named = {standard_category(path.name) for path in folder.glob("*")}
    return named >= {*CATEGORIES} or _is_converted(folder)


def is_mpo(folder: Path) -> bool:
    """Whether a folder has one of MPO's layouts, and no category besides."""
    named = {standard_category(path.name) for path in folder.glob("[!.]*/")}
    return named == {*CATEGORIES} or _is_converted(folder)


def _is_converted(folder: Path) -> bool:
    return any(any(folder.glob(f"{data}/class[0-5]_set*")) for data in ("Data", "Data/Depth"))


def _own_category(path: Path, parts: tuple[str, ...]) -> tuple[str | None, tuple[str, ...]]:
    """The category, and the folders between its own and the file."""
    if parts[:1] == ("Data",) and MPO_NAME.match(path.name):
        raise InputError(f"{path}: is in MPO's converted layout; use the config sparse or dense")
    return parts[0] if len(parts) > 1 else None, parts[1:-1]


def _mpo_category(path: Path, parts: tuple[str, ...]) -> tuple[str | None, tuple[str, ...] | None]:
    """As `_own_category`, with None for the folders if only the file's name gives the category."""
    number = _CLASS.search(path.name)
    numbered = CATEGORIES[int(number[1])] if number else None
    for depth, folder in enumerate(parts[:-1]):
        if category := _standard(folder):
            if numbered not in (None, category):
                raise InputError(
                    f"{path}: its folder says {category} and its name {numbered}; rename the "
                    f"folder, or give {_OR_MANIFEST}"
                )
            return category, parts[depth + 1 : -1]
    return numbered, None


def _matched_set(path: Path, relative: str, pattern: str) -> str:
    match = re.search(pattern, relative)
    name = match and (match.groupdict().get("set") or match[1 if match.re.groups else 0])
    if not name:
        raise InputError(f"{path}: data.set_pattern '{pattern}' finds no set in '{relative}'")
    return name


def _named_set(path: Path, folders: tuple[str, ...], mpo: bool) -> str:
    """Only MPO's folders may be mere containers, as `Coast/ptx/` is. A user's are the sets."""
    if mpo or not folders:
        numbers = {int(number) for number in _SET.findall("/".join((*folders, path.name)))}
        if len(numbers) == 1:
            return f"set{numbers.pop():02}"
        if numbers:
            folders = ()
    if folders:
        return folders[0]
    return path.name if is_recording(path) else ""
