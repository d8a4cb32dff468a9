"""Reading any scan file or recording. Each format's module is imported when first needed."""

import contextlib
import dataclasses
import functools
import importlib
import itertools
from collections.abc import Generator, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from mpo_jax.errors import InputError, check_at_least
from mpo_jax.scans.files import FORMATS, StrPath, find_scan_files, format_of, is_recording
from mpo_jax.scans.intensity import with_recording_scale
from mpo_jax.scans.options import METRES_PER_UNIT, ReadOptions
from mpo_jax.scans.points import as_scan
from mpo_jax.scans.poses import read_posed
from mpo_jax.scans.recording import Stretch, Summary
from mpo_jax.scans.scan import Scan

__all__ = ["as_scan", "find_scan_files", "is_recording", "read_scan", "read_scans", "summarize"]


def read_scan(path: StrPath, **options: Any) -> Scan:
    """The one scan of a file, or the first whole sweep of a recording, as its `source` says.

    A PTX or E57 file with several scans is refused: they are different places.

    Args:
      path: A file, or a ROS 2 bag folder.
      **options: The fields of `ReadOptions`, such as `topic`, `layout` and `units`.
    """
    path = _resolved(path)
    with contextlib.closing(read_scans(path, **options)) as scans:
        if is_recording(path):
            first = list(itertools.islice((scan for scan in scans if len(scan.xyz)), 3))
            if not first:
                raise InputError(f"{path}: none of its sweeps has a return")
            # A recording starts in mid-turn, so its first sweep is often a part of one.
            fullest = max(len(scan.xyz) for scan in first)
            return next(scan for scan in first if len(scan.xyz) >= 0.95 * fullest)
        scan = next(scans)
    if scan.source != str(path):
        raise InputError(f"{path}: holds several scans; mpo_jax.read_scans gives them one by one")
    return scan


def read_scans(
    path: StrPath,
    *,
    start: float | None = None,
    end: float | None = None,
    stride: int = 1,
    **options: Any,
) -> Generator[Scan, None, None]:
    """Streams every scan of a file or sweep of a recording, partial and empty ones included.

    Args:
      path: A file, or a ROS 2 bag folder.
      start: The first time to read: seconds into the recording, or Unix time.
      end: The time to stop before, so that adjoining stretches never share a sweep.
      stride: Reads every n-th sweep of a recording.
      **options: The fields of `ReadOptions`. A format ignores those that are not for it.
    """
    path, chosen = _resolved(path), ReadOptions(**options)
    check_at_least("stride", stride, 1)
    with _naming_errors(path):
        if is_recording(path):
            read = functools.partial(_read_recording, _reader(path), path, chosen)
            opening = read(None, None, 1) if start else None
            scans = with_recording_scale(read(start, end, stride), opening)
        elif start is None and end is None:
            scans = read_posed(_read_file, path, chosen)
        else:
            _reader(path)  # A file that is missing or unknown is refused as that.
            raise InputError("has no times to choose from; start and end are for recordings")
        for scan in scans:
            if chosen.intensity_max:
                scan = dataclasses.replace(scan, intensity_limits=(0.0, chosen.intensity_max))
            yield scan


def summarize(path: StrPath) -> Summary:
    """The topics, times and files of a recording, without decoding a sweep."""
    path = _resolved(path)
    with _naming_errors(path):
        reader = _reader(path)
        if not is_recording(path):
            raise InputError("is not a recording")
        return reader.summarize(path)


def _resolved(path: StrPath) -> Path:
    """The path, or the storage file of a bag folder that has lost all else."""
    path = Path(path)
    with contextlib.suppress(OSError, ValueError):  # Reading will name the cause.
        if path.is_dir() and not is_recording(path):
            files = [file for file in path.iterdir() if not file.name.startswith(".")]
            if len(files) == 1 and format_of(files[0]) == "ros":
                return files[0]
    return path


def _read_file(path: Path, options: ReadOptions) -> Iterator[Scan]:
    for scan in _reader(path).read(path, options):
        if options.units:
            scan = dataclasses.replace(scan, xyz=scan.xyz * METRES_PER_UNIT[options.units])
        yield scan


def _read_recording(
    reader: ModuleType,
    path: Path,
    options: ReadOptions,
    start: float | None,
    end: float | None,
    stride: int,
) -> Iterator[Scan]:
    sweeps = reader.read(path, Stretch(start, end, stride), options)
    since = f" from {start:.13g} s" if start else ""
    for number, sweep in zip(itertools.count(1, stride), sweeps):
        yield dataclasses.replace(sweep, source=f"{path} sweep {number}{since}")


def _reader(path: Path) -> ModuleType:
    size = path.stat().st_size
    if path.is_dir():
        if not is_recording(path):
            raise InputError("is a folder, not a scan file or a ROS 2 bag")
    elif not path.is_file():
        raise InputError("is not a regular file")
    elif not size:
        raise InputError("the file is empty")
    if (name := format_of(path)) is None:
        raise InputError(f"not a known scan format; these are read: {' '.join(FORMATS)}")
    return importlib.import_module(f"mpo_jax.scans.{name}")


@contextlib.contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    """Turns any failure to read into one line that begins with the file."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # Each library has its own classes, and lets others through.
        cause = str(error)
        if isinstance(error, OSError) and error.strerror:
            other = error.filename and Path(error.filename) != path
            cause = f"{error.strerror}: {error.filename}" if other else error.strerror
        elif not isinstance(error, InputError):
            cause = f"truncated, damaged or another format ({cause[:160] or type(error).__name__})"
        raise InputError(f"{path}: {' '.join(cause.split())}") from error
