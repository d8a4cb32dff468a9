"""Reads a manifest: a CSV of `path, category, set`, and for recordings `start, end, topic`."""

import csv
import io
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from mpo_jax.data.listing import Entry, NoScans
from mpo_jax.errors import InputError
from mpo_jax.scans.files import find_scan_files, is_recording

MAX_BYTES = 256 << 20
_REQUIRED = ("path", "category", "set")
_COLUMNS = (*_REQUIRED, "start", "end", "topic")


def read_manifest(manifest: Path, root: Path) -> list[Entry]:
    """The entries in the manifest's order. Paths are relative to `root`, and may be folders."""
    entries: list[Entry] = []
    missing = ""
    for line, row in _rows(manifest):
        try:
            entries += (entry for entry in _entries(row, root) if entry.path != manifest)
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
    return entries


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
            line, cells = first + reader.line_num, [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                raise InputError(f"{manifest}, line {line}: has more cells than the header")
            is_remark = cells and cells[0].startswith("#") and not any(cells[1:])
            if any(cells) and not is_remark and [cell.casefold() for cell in cells] != header:
                yield line, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{manifest}, line {first + reader.line_num}: {error}") from error


def _find_header(manifest: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line number, the separator and the column names. A title may stand above it."""
    for number, line in enumerate(lines[:100], 1):
        for separator in ",;\t| ":
            cells = next(csv.reader([line[:4096]], delimiter=separator, skipinitialspace=True), [])
            header = [cell.strip(" #").casefold() for cell in cells]
            if set(_REQUIRED) <= set(header) and (separator != " " or set(header) <= {*_COLUMNS}):
                if twice := [name for name in _COLUMNS if header.count(name) > 1]:
                    raise InputError(f"{manifest}: has two columns named {twice[0]}")
                return number, separator, header
    raise InputError(f"{manifest}: has no header with the columns {', '.join(_REQUIRED)}")


def _entries(row: dict[str, str], root: Path) -> list[Entry]:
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
    if not (files := find_scan_files(path) if path.is_dir() else [path]):
        raise NoScans(f"{path} holds no scan files")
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
