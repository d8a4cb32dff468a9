"""Finds the category and the set of each scan file in a folder, from the names alone."""

import dataclasses
import functools
import re
import sys
from pathlib import Path

from mpo_jax.categories import CATEGORIES, standard_category
from mpo_jax.errors import InputError
from mpo_jax.scans.files import (
    DANGLING_LINK,
    MPO_NAME,
    RESULT,
    SCAN_SUFFIXES,
    SIDECAR,
    describe_passed_over,
    is_recording,
    search_folder,
)

_CLASS = re.compile(r"(?<![a-z])class[_-]?0*([0-5])(?!\d)", re.IGNORECASE)
_SET = re.compile(r"(?<![a-z])set[ _-]?(\d+)", re.IGNORECASE)
_OR_MANIFEST = (
    "a manifest with the columns path,category,set (to train: --config.data.manifest=CSV)"
)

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

    @property
    def is_recording(self) -> bool:
        """Whether it is a bag or a capture. Most entries are told without asking the disk."""
        return not str(self.path).endswith(SCAN_SUFFIXES) and is_recording(self.path)


def list_folder(
    root: Path, set_pattern: str, mpo: bool, need_sets: bool = True
) -> tuple[list[Entry], dict[Path, str]]:
    """The scans under `root` in natural order, and why each other file was passed over.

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
    scans, passed_over = search_folder(root)
    for path in scans:
        parts = path.parts[skip:]
        category, folders = _mpo_category(path, parts) if mpo else _own_category(path, parts)
        if category is None:
            if path.suffix.lower() in (".txt", ".csv", ".tsv"):
                passed_over[path] = SIDECAR  # A list or a note beside the data.
                continue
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
        raise NoScans(f"{root}: holds no scan files. {describe_passed_over(passed_over)}".strip())
    if len(layouts) > 1:
        raise InputError(
            f"{root}: holds both downloaded and converted scans, such as {layouts[False]} and "
            f"{layouts[True]}, which would count twice; give a folder with one kind"
        )
    refuse_dangling(passed_over)
    _refuse_empty_category(root, entries, passed_over, mpo)
    return entries, passed_over


def refuse_dangling(passed_over: dict[Path, str]) -> None:
    """A link whose target is gone may have been a scan, a set or a whole category."""
    for path, reason in passed_over.items():
        if reason == DANGLING_LINK:
            raise InputError(
                f"{path}: is a link to {path.readlink()}, which does not exist; mend or remove it"
            )


def _refuse_empty_category(
    root: Path, entries: list[Entry], passed_over: dict[Path, str], mpo: bool
) -> None:
    skip = len(root.parts)
    filled = {entry.path.parts[skip:-1] for entry in entries}
    if mpo:  # Its categories' folders lie side by side, at any depth.
        above = {own[:i] for own in filled for i, name in enumerate(own) if _standard(name)}
    else:
        above = {()}
    for parts in sorted(above):
        names = {own[len(parts)] for own in filled if own[: len(parts)] == parts and own != parts}
        for folder in sorted(root.joinpath(*parts).glob("[!.]*/")):
            if folder.name in names or (mpo and not _standard(folder.name)):
                continue
            inside = {p: why for p, why in passed_over.items() if p.is_relative_to(folder)}
            if set(inside.values()) != {RESULT}:  # Run folders are no category.
                raise InputError(
                    f"{folder}: this category's folder has no scans; fill it or move it away. "
                    f"{describe_passed_over(inside)}".strip()
                )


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
        numbers = set(map(int, _SET.findall("/".join((*folders, path.name)))))
        if len(numbers) == 1:
            return f"set{numbers.pop():02}"
        if numbers:
            folders = ()
    if folders:
        return folders[0]
    return path.name if is_recording(path) else ""
