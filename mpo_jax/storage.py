"""Writing files so that a reader finds the old one or the whole new one, never a part."""

import contextlib
import csv
import functools
import hashlib
import json
import os
import platform
import re
import time
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from mpo_jax.errors import InputError

if TYPE_CHECKING:
    import numpy as np

# Every page, picture and report that a command writes holds these words.
MARK = "Written by mpo-jax"
# How its other files begin: predictions, a comparison's tables, a sweep's table and an ONNX graph.
_STARTS = re.compile(
    rb'source,time,returns,category,|{"source": ".*?", "time": [^,]+, "returns": [^,]+, "category"'
    rb"|rank,run,|\\begin{tabular}{\w+}\s+\\hline\s+Rank & Run & "
    rb"|rank,settings,|\x08.\x12\x07mpo-jax",
    re.DOTALL,
)
_PEEK_BYTES = 1 << 16

_PARTIAL = re.compile(r"\.partial-(?P<machine>[0-9a-f]{10})-(?P<process>\d+)-[0-9a-f]{8}")
_ABANDONED_SECONDS = 24 * 3600


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden path with the same suffix, which takes the place of `path` on success."""
    if _PARTIAL.match(path.name):  # It is one of `replacing_together`'s, and needs no second.
        yield path
        return
    with replacing_together([path]) as (partial,):
        yield partial


@contextlib.contextmanager
def replacing_together(paths: Sequence[Path], outdated: Path | None = None) -> Iterator[list[Path]]:
    """As `replacing`, for the files of one result. An old one never lies beside a new one.

    `outdated` is a further file of the old result, which goes with the others.
    """
    partials = [_partial(path) for path in paths]
    try:
        yield partials
        for partial in partials:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        for path in filter(None, [*paths[1:], outdated]):
            path.unlink(missing_ok=True)
        for partial, path in zip(partials, paths, strict=True):
            partial.replace(path)
    except OSError as error:
        names = dict(zip([None, *map(str, partials)], [paths[0], *paths], strict=True))
        if error.strerror and error.filename in names:
            error.filename = str(names[error.filename])
        raise
    finally:
        for partial in partials:
            partial.unlink(missing_ok=True)


def _partial(path: Path) -> Path:
    """A name beside `path` that says which process is writing it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_leftovers(path.parent.absolute())
    return path.with_name(
        f".partial-{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:8]}{path.suffix}"
    )


@functools.cache  # A command may write a hundred thousand files into one folder.
def _remove_leftovers(folder: Path) -> None:
    """Removes what killed processes were writing. On another machine, only age can tell."""
    for file in folder.glob(".partial-*"):
        if not (writer := _PARTIAL.match(file.name)):
            continue
        with contextlib.suppress(OSError):  # It may be another user's, or gone by now.
            if writer["machine"] == _machine():
                is_left = _has_ended(int(writer["process"]))
            else:
                is_left = time.time() - file.stat().st_mtime > _ABANDONED_SECONDS
            if is_left:
                file.unlink()


@functools.cache
def _machine() -> str:
    """Where process numbers mean the same. Containers may share a host's name but not those."""
    return fingerprint([platform.node(), Path("/proc/self/ns/pid").resolve().name])


def _has_ended(process: int) -> bool:
    try:
        os.kill(process, 0)  # Signal 0 only asks.
    except ProcessLookupError:
        return True
    return False


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8, all or nothing."""
    write_lines(path, [text])


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Streams UTF-8 text, all or nothing."""
    with replacing(path) as partial, _open_text(partial) as file:
        file.writelines(lines)


def _open_text(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, value: Any) -> None:
    """Writes indented JSON, all or nothing."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    """Reads an object whose "format" this release understands."""
    try:
        stored: dict[str, Any] = json.loads(path.read_bytes())
        too_new = stored["format"] > newest_format
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged, or not written by mpo-jax ({error})") from error
    if too_new:
        raise InputError(f"{path}: format {stored['format']} needs a later release of mpo-jax")
    return stored


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Streams rows to a CSV file, all or nothing."""
    with replacing(path) as partial, _open_text(partial) as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    """Keeps a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell


def read_ahead(path: Path) -> None:
    """Has the disk fetch a file in the background, where the system can. It is only a hint."""
    with contextlib.suppress(OSError, AttributeError):
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_WILLNEED)
        finally:
            os.close(file)


def is_ours(path: Path) -> bool:
    """Whether one of the commands wrote this file as its result."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        if _STARTS.match(head := file.read(_PEEK_BYTES)):
            return True
        if path.suffix.lower() in (".csv", ".jsonl"):  # Their rows may say anything.
            return False
        file.seek(max(path.stat().st_size - _PEEK_BYTES, 0))
        return MARK.encode() in head + file.read()


def check_replaceable(path: Path, flag: str = "--output") -> None:
    """Refuses an output that would replace a folder, or a file that is not one of our results."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; {flag} names a file")
    is_empty = path.is_file() and not path.stat().st_size
    if path.exists() and not (is_empty or is_ours(path)):
        raise InputError(f"{path}: mpo-jax did not write this file; choose another {flag}")


def fingerprint(value: Any) -> str:
    """A short digest of JSON values."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Writes an .npz file, all or nothing."""
    import numpy as np

    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> dict[str, "np.ndarray"]:
    """Reads an .npz file. Pickled objects are refused."""
    import numpy as np

    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: is missing or damaged ({type(error).__name__})") from error
