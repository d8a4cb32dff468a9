"""Reading any scan file or recording. Each format's module is imported when first needed."""

import contextlib
import dataclasses
import importlib
import itertools
from collections.abc import Generator, Iterator
from pathlib import Path

from mpo_jax.errors import InputError
from mpo_jax.scans.files import (
    FORMATS,
    StrPath,
    companions,
    find_scan_files,
    format_of,
    is_recording,
    is_scan_file,
    natural_key,
)
from mpo_jax.scans.points import as_scan
from mpo_jax.scans.recording import Stretch
from mpo_jax.scans.scan import Scan

__all__ = [
    "as_scan",
    "companions",
    "find_scan_files",
    "is_recording",
    "is_scan_file",
    "natural_key",
    "read_scan",
    "read_scans",
]


def read_scan(path: StrPath, *, topic: str | None = None) -> Scan:
    """The one scan of a file, or the first whole sweep of a recording, as its `source` says.

    A PTX or E57 file with several scans is refused: they are different places.
    """
    with contextlib.closing(read_scans(path, topic=topic)) as scans:
        if is_recording(path):
            first = list(itertools.islice((scan for scan in scans if len(scan.xyz)), 3))
            if not first:
                raise InputError(f"{path}: none of its sweeps has a return")
            # A recording starts in mid-turn, so its first sweep is often a part of one.
            fullest = max(len(scan.xyz) for scan in first)
            return next(scan for scan in first if len(scan.xyz) >= 0.95 * fullest)
        scan = next(scans)
    if scan.source != str(Path(path)):
        raise InputError(f"{path}: holds several scans; mpo_jax.read_scans gives them one by one")
    return scan


def read_scans(
    path: StrPath, *, topic: str | None = None, start: float | None = None, end: float | None = None
) -> Generator[Scan, None, None]:
    """Streams every scan of a file or sweep of a recording, partial and empty ones included.

    Args:
      path: A file, or a ROS 2 bag folder.
      topic: The PointCloud2 topic of a bag that has several. Other formats ignore it.
      start: The first time to read: seconds into the recording, or Unix time.
      end: The time to stop before, so that adjoining stretches never share a sweep.
    """
    path = Path(path)
    with _blaming(path):
        reader = importlib.import_module(f"mpo_jax.scans.{_readable_format(path)}")
        if is_recording(path):
            since = f" from {start:.13g} s" if start else ""
            for number, sweep in enumerate(reader.read(path, topic, Stretch(start, end)), 1):
                yield dataclasses.replace(sweep, source=f"{path} sweep {number}{since}")
        elif start is None and end is None:
            yield from reader.read(path)
        else:
            raise InputError("has no times to choose from; start and end are for recordings")


def _readable_format(path: Path) -> str:
    size = path.stat().st_size
    if path.is_dir():
        if not is_recording(path):
            raise InputError("is a folder, not a scan file or a ROS 2 bag with its metadata.yaml")
    elif not path.is_file():
        raise InputError("is not a regular file")
    elif not size:
        raise InputError("the file is empty")
    if (name := format_of(path)) is None:
        raise InputError(f"not a known scan format; these are read: {' '.join(FORMATS)}")
    return name


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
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
