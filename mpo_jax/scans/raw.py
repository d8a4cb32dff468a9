"""`.bin`: bare floats with no header, as in KITTI (4 a point) and nuScenes (5)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans import limits
from mpo_jax.scans.points import scan_from_array
from mpo_jax.scans.scan import Scan

_TYPES = ("<f4", "<f8", ">f4")
_STRETCH = 840  # Values that hold a whole number of points of every width up to 8.
_SAMPLE_STRETCHES = 16


def read(path: Path) -> Iterator[Scan]:
    """The file's one scan. A size can fit several layouts, so the values decide."""
    with limits.open_scan(path) as file:
        size = limits.bytes_left(file)
        if size > 20 * limits.MAX_POINTS:
            raise InputError(f"{size:,} bytes are past the limit of {limits.MAX_POINTS:,} points")
        data = limits.read_exactly(file, size)
    if not data:
        raise InputError("the file is empty")
    for dtype in map(np.dtype, _TYPES):
        values = np.frombuffer(data, dtype, size // dtype.itemsize)
        with np.errstate(invalid="ignore", over="ignore"):
            sample = _sample(values).astype(np.float64)
            width = _width(sample, len(values))
        if width is None or not _are_coordinates(sample.reshape(-1, width)[:, :3]):
            continue
        if size % (width * dtype.itemsize):
            raise InputError(f"truncated: it ends inside a point of {width} floats")
        points = values.reshape(-1, width)
        # After six floats' x, y, z may come a normal, which unlike intensity goes below zero.
        normals = width == 6 and (sample[3::6] < 0).any()
        yield scan_from_array(points[:, :3] if normals else points, str(path))
        return
    raise InputError(
        "its bytes are not points of 3 to 8 floats (x, y, z, intensity, ...); "
        "convert other records, such as NCLT's 8-byte integers, to PCD or .npy"
    )


def _sample(values: np.ndarray) -> np.ndarray:
    """Stretches from all over the file, each starting on a point whatever the width."""
    count = len(values) // _STRETCH
    if not count:
        return values
    stretches = values[: count * _STRETCH].reshape(count, _STRETCH)
    return stretches[:: max(1, count // _SAMPLE_STRETCHES)].reshape(-1)


def _width(sample: np.ndarray, total: int) -> int | None:
    """The floats a point: the width at which the columns differ most.

    At a wrong width every column holds the same mix of x, y, z and intensity.
    """
    if not total:
        return None
    sample = np.where(np.isnan(sample), 0, sample)
    contrast = _contrasts(sample)
    if total < _STRETCH or not sample.any():  # Nothing to refute a layout that fits.
        fitting = [width for width in (4, 5, 3) if total % width == 0]
        return max(fitting, key=lambda width: contrast[width] / (width - 1), default=None)
    # Points of 3 and 4 floats show at twice their width too.
    second, width = sorted((5, 6, 7, 8), key=contrast.__getitem__)[-2:]
    if contrast[width] < max(10 * width, 1.1 * contrast[second]):
        return None
    if width % 2:
        return width
    if _has_attributes(sample.reshape(-1, 2, width // 2)):
        return width
    return width // 2 if contrast[width // 2] > contrast[width] / 5 else None


def _has_attributes(halves: np.ndarray) -> bool:
    """Whether the second halves of (N, 2, width) are other fields, not further points.

    Unlike x and y, such fields are never negative or, as normals, never below -1.
    """
    least = [np.minimum(halves[:, half, 0], halves[:, half, 1]) for half in (0, 1)]
    below = [[np.mean(values < floor) for values in least] for floor in (0, -1.001)]
    differ = any(first > 0.1 and second == 0 for first, second in below)
    return differ and bool(halves[:, 1].any())


def _contrasts(values: np.ndarray) -> dict[int, float]:
    """By width, how far the columns' signs and magnitudes differ: `width` - 1 if only by chance."""
    features = np.stack([np.sign(values), np.log1p(np.minimum(np.abs(values), 1e3))])
    features -= features.mean(axis=1, keepdims=True)
    spread = np.vdot(features, features) / len(values) + 1e-9
    folded = features.reshape(2, -1, min(len(values), _STRETCH)).sum(axis=1)
    widths = (width for width in range(3, 9) if len(values) % width == 0)
    sums = {
        width: np.ones(folded.shape[1] // width) @ folded.reshape(2, -1, width) for width in widths
    }
    return {w: float(w * np.vdot(own, own) / len(values) / spread) for w, own in sums.items()}


def _are_coordinates(xyz: np.ndarray) -> bool:
    """Whether the values are lengths. Other bytes read as floats take wild exponents."""
    lengths = np.abs(xyz.T, order="C")
    given = (lengths > 0) & (lengths < np.inf)
    wild = given & ((lengths < 1e-18) | (lengths > 1e8))
    return bool(np.count_nonzero(wild) <= 0.05 * np.count_nonzero(given))
