"""Finds the category and the set of each scan file in a folder, from the names alone."""

import dataclasses
import re
from pathlib import Path

from mpo_jax.categories import CATEGORIES, standard_category
from mpo_jax.errors import InputError
from mpo_jax.scans.files import find_scan_files, is_recording

_CLASS = re.compile(r"(?<![a-z])class[_-]?0*([0-5])(?!\d)", re.IGNORECASE)
_SET = re.compile(r"(?<![a-z])set[ _-]?(\d+)", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Entry:
    """A labelled file, or a labelled stretch of a recording in seconds."""

    path: Path
    category: str
    set: str
    start: float | None = None
    end: float | None = None
    topic: str | None = None


def list_folder(root: Path, set_pattern: str, mpo: bool) -> list[Entry]:
    """The scans under `root`, in natural order.

    Args:
      root: Holds `<category>/<set>/<scans>`, or one of MPO's layouts.
      set_pattern: A regular expression whose group finds the set in a path below `root`; or "".
      mpo: Whether the categories are MPO's. Their folders may then lie at any depth.
    """
    if not root.is_dir():
        raise InputError(f"{root}: data.path is not a folder")
    entries = []
    for path in find_scan_files(root):
        parts = path.parts[len(root.parts) :]
        category, folders = _mpo_category(parts) if mpo else (parts[0], parts[1:-1])
        if category is None or (len(parts) < 2 and not mpo):
            if path.suffix.lower() in (".txt", ".csv", ".tsv"):
                continue  # A list or a note beside the data.
            layout = "Coast/, Forest/, ... or class0_* to class5_*" if mpo else "<category>/<set>/"
            raise InputError(
                f"{path}: its name gives no category; lay the scans out as {layout}, "
                "or list them with --config.data.manifest=FILE.csv"
            )
        name = _set_name(path, "/".join(parts), folders, set_pattern, mpo)
        entries.append(Entry(path, category, name))
    if not entries:
        raise InputError(f"{root}: holds no scan files")
    return entries


def _mpo_category(parts: tuple[str, ...]) -> tuple[str | None, tuple[str, ...]]:
    """The category, and the folders between its own and the file."""
    for depth, folder in enumerate(parts[:-1]):
        if category := standard_category(folder):
            return category, parts[depth + 1 : -1]
    number = _CLASS.search(parts[-1]) if parts else None
    return CATEGORIES[int(number[1])] if number else None, ()


def _set_name(path: Path, relative: str, folders: tuple[str, ...], pattern: str, mpo: bool) -> str:
    if pattern:
        if not (match := re.search(pattern, relative)):
            raise InputError(f"{path}: data.set_pattern '{pattern}' does not match '{relative}'")
        return match.groupdict().get("set") or match[1 if match.re.groups else 0] or ""
    spelt = _SET.search(relative)
    if spelt and (mpo or not folders):
        return f"set{int(spelt[1]):02}"
    if folders:
        return folders[0]
    if is_recording(path):
        return path.name
    raise InputError(
        f"{path}: its name does not say which set (drive or place) it is from; give a pattern "
        r"whose group is the set, as in --config.data.set_pattern='_(\d+)\.', or "
        "--config.data.manifest=FILE.csv with the columns path,category,set"
    )
