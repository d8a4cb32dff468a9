"""Reads a manifest: a CSV of `path, category, set`, and for recordings `start, end, topic`."""

import csv
import io
import itertools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from mpo_jax.data.listing import Entry, NoScans, refuse_dangling
from mpo_jax.errors import InputError
from mpo_jax.scans.files import is_recording, search_folder

MAX_BYTES = 256 << 20
_REQUIRED = ("path", "category", "set")
_COLUMNS = (*_REQUIRED, "start", "end", "topic")
# Such as "start_time", "Start (s)" and "stop". With any other unit it is no column of ours.
_IN_SECONDS = re.compile(r"(start|begin|end|stop)[ _-]?(time)?[ _-]?[(\[]?(s|secs?|seconds)?[)\]]?")
# The apostrophe that keeps a spreadsheet from running a name as a formula.
_QUOTED = re.compile(r"^'(?='*[=+\-@])")
_LIKE_A_STRETCH = re.compile(r"start|begin|from|end|stop|until|^to\b|duration|length")


def read_manifest(manifest: Path, root: Path) -> tuple[list[Entry], dict[Path, str]]:
    """The entries in the manifest's order, and the files in its folders that were passed over.

    Paths are relative to `root`.
    """
    entries: list[Entry] = []
    passed_over: dict[Path, str] = {}
    missing = ""
    for line, row in _rows(manifest):
        try:
            entries += (e for e in _entries(row, root, passed_over) if e.path != manifest)
        except NoScans as error:
            missing = missing or f"{manifest}, line {line}: {error}"
        except InputError as error:
            raise InputError(f"{manifest}, line {line}: {error}") from None
        if missing and entries:
            raise InputError(missing)
    if missing:
        raise NoScans(missing)
    if not entries:
        raise InputError(f"{manifest}: lists no scans")
    passed_over.pop(manifest, None)
    refuse_dangling(passed_over)
    return entries, passed_over


def _rows(manifest: Path) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        if manifest.stat().st_size > MAX_BYTES:
            raise InputError(f"{manifest}: a manifest may have up to {MAX_BYTES >> 20} MB")
        lines = io.StringIO(manifest.read_text("utf-8-sig")).readlines()
    except UnicodeDecodeError:
        raise InputError(f"{manifest}: is not UTF-8 text; save it as CSV UTF-8") from None
    except OSError as error:
        raise NoScans(f"{manifest}: {error.strerror}") from error
    first, separator, header = _find_header(manifest, lines)
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            line = first + reader.line_num
            cells = [_QUOTED.sub("", cell.rstrip("\0").strip()) for cell in cells]
            if any(cells[len(header) :]):
                raise InputError(f"{manifest}, line {line}: has more cells than the header")
            is_remark = cells and cells[0].startswith(("#", "```")) and not any(cells[1:])
            if any(cells) and not is_remark and [*map(_column, cells)] != header:
                yield line, dict(itertools.zip_longest(header, cells[: len(header)], fillvalue=""))
    except csv.Error as error:
        raise InputError(f"{manifest}, line {first + reader.line_num}: {error}") from error


def _find_header(manifest: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line number, the separator and the column names. A title may stand above it."""
    for number, line in enumerate(lines[:100], 1):
        for separator in ",;\t| ":
            cells = next(csv.reader([line[:4096]], delimiter=separator, skipinitialspace=True), [])
            header = [_column(cell) for cell in cells]
            if set(_REQUIRED) <= set(header) and (separator != " " or set(header) <= {*_COLUMNS}):
                if twice := [name for name in _COLUMNS if header.count(name) > 1]:
                    raise InputError(f"{manifest}: has two columns named {twice[0]}")
                return number, separator, header
    raise InputError(f"{manifest}: has no header with the columns {', '.join(_REQUIRED)}")


def _column(cell: str) -> str:
    name = cell.strip(" #").casefold()
    if match := _IN_SECONDS.fullmatch(name):
        return "start" if match[1] in ("start", "begin") else "end"
    return name


def _refuse_ignored(row: dict[str, str], path: Path) -> None:
    """Ignoring a column that was meant to narrow a recording would label all of it."""
    for name, cell in row.items():
        if name in _COLUMNS or not cell:
            continue
        if "topic" in name and "topic" not in row:
            raise InputError(f"the column '{name}' is not read; if it is the topic, name it topic")
        is_time = _LIKE_A_STRETCH.search(name) or re.fullmatch(r"[\d.,:]+", cell)
        if is_time and not {"start", "end"} <= row.keys():
            raise InputError(
                f"the column '{name}' is not read, so more of {path.name} could get this label "
                "than was meant; add the columns start and end, in seconds, or empty for all of it"
            )


def _entries(row: dict[str, str], root: Path, passed_over: dict[Path, str]) -> list[Entry]:
    if empty := [name for name in _REQUIRED if not row.get(name)]:
        raise InputError(f"has no {empty[0]}")
    path = root / os.path.expanduser(row["path"].replace("\\", "/"))  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110 (Path's methods raise on some names)
        raise NoScans(f"{path} does not exist")
    start, end = (_seconds(row.get(name, "")) for name in ("start", "end"))
    if (start, end) != (None, None) and not is_recording(path):
        raise InputError(f"{path} is no recording, so it cannot have a start or an end")
    if start is not None and end is not None and end <= start:
        raise InputError(f"the end, {row['end']}, is not after the start, {row['start']}")
    files, others = search_folder(path) if path.is_dir() else ([path], {})
    passed_over |= others
    if not files:
        raise NoScans(f"{path} holds no scan files")
    if row.keys() - _COLUMNS and (recording := next(filter(is_recording, files), None)):
        _refuse_ignored(row, recording)
    name = re.sub(r"^(\d+)[.,]0+$", r"\1", row["set"])  # A spreadsheet turns 3 into 3.0.
    return [
        Entry(file, row["category"], name, start, end, row.get("topic") or None) for file in files
    ]


def _seconds(text: str) -> float | None:
    """Seconds from "90.5", "90,5", "1:30.5" or "0:01:30.5"."""
    if not text:
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"the time {text} could be seconds or thousands; use a decimal point")
    try:
        parts = [float(part) for part in reversed(text.replace(",", ".").split(":"))]
    except ValueError:
        parts = [math.nan]
    if len(parts) > 3 or not all(0 <= part < math.inf for part in parts):
        raise InputError(f"{text!r} is not a time; give seconds, M:SS or H:MM:SS")
    return sum(part * 60**power for power, part in enumerate(parts))
