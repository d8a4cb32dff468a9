"""Fingerprints of what scans hold. They tell a copy, and a moved file from a changed one."""

import contextlib
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mpo_jax.data.source import Job, Source
from mpo_jax.progress import Progress
from mpo_jax.scans.scan import Scan
from mpo_jax.storage import fingerprint


class Digest(NamedTuple):
    """Stands for a scan, whatever its file's name and format.

    Attributes:
      points: Equal for copies: the same coordinates and, in a recording, the same time.
      rest: All else that its panorama depends on.
    """

    points: str
    rest: str


def digest(scan: Scan) -> Digest:
    """A CRC of each axis gives 96 bits, at a third of the cost of a cryptographic hash."""
    axes = [_crc(axis) for axis in scan.xyz.T]
    intensity = None if scan.intensity is None else _crc(scan.intensity)
    rest = intensity, scan.intensity_limits, scan.recording_scale, scan.grid and scan.grid.shape
    return Digest(f"{axes} {scan.time}", str(rest))


def add_digests(content: int, digests: Iterable[Digest]) -> int:
    """The fingerprint of a set, from 0, once these scans have been added to it."""
    return zlib.crc32("".join(map("".join, digests)).encode(), content)


def outline(source: Source, view: dict[str, Any]) -> str:
    """What two datasets must share before their scans are worth comparing."""
    return source.outline and fingerprint([source.outline, source.simulated, view])


def read_content(source: Source, progress: Progress) -> str:
    """Reads every scan, and gives the `Description.content` that preparing would."""
    contents = [0] * len(source.sets)
    results = source.map(_read_digests, source.all_jobs())
    with contextlib.closing(results), progress.task("comparing", source.size, "scan") as advance:
        for index, digests in results:
            contents[index] = add_digests(contents[index], digests)
            advance(1)
    return fingerprint(contents)


def _read_digests(work: tuple[int, Job]) -> tuple[int, list[Digest]]:
    return work[0], [digest(scan) for scan in work[1].scans()]


def _crc(values: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data)
