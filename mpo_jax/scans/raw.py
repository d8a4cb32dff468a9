"""`.bin`: bare floats with no header, as in KITTI (4 a point) and nuScenes (5)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans import limits
from mpo_jax.scans.points import scan_from_array
from mpo_jax.scans.scan import Scan

_TYPES = ("<f4", "<f8", ">f4")
_WIDTHS = (4, 5, 3, 7)  # Most usual first. No two share a factor; 6 and 8 are found as doubles.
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
    if total < _STRETCH:  # Too few for statistics to refute a layout that fits.
        fitting = [width for width in _WIDTHS if total and total % width == 0]
        return max(fitting, key=lambda width: _contrast(sample, width), default=None)
    contrast = {width: _contrast(sample, width) for width in _WIDTHS}
    second, width = sorted(_WIDTHS, key=contrast.__getitem__)[-2:]
    if not sample.any() or np.isnan(sample).all():
        return next((width for width in _WIDTHS if total % width == 0), None)
    if contrast[width] < max(10, 4 * contrast[second]):
        return None
    if width <= 4:
        # Every other "point" of a twice as wide record is attributes, which stay above -1.
        behind = (sample.reshape(-1, 2, width)[:, :, :2] < -1.001).any(axis=2).mean(axis=0)
        if behind[0] > 0.1 and behind[1] == 0 and sample[width :: 2 * width].any():
            return 2 * width
    return width


def _contrast(sample: np.ndarray, width: int) -> float:
    """The F ratio of the columns' signs and magnitudes: about 1 if they are all alike."""
    values = np.nan_to_num(sample).reshape(-1, width)
    if len(values) < 2:
        return 0.0
    features = np.stack([np.sign(values), np.log1p(np.minimum(np.abs(values), 1e3))])
    between = features.mean(axis=1).var(axis=1, ddof=1).sum()
    return float(len(values) * between / (features.var(axis=1, ddof=1).mean(axis=1).sum() + 1e-9))


def _are_coordinates(xyz: np.ndarray) -> bool:
    """Whether the values are lengths. Other bytes read as floats take wild exponents."""
    lengths = np.abs(xyz[np.isfinite(xyz) & (xyz != 0)])
    return bool(np.count_nonzero((lengths < 1e-18) | (lengths > 1e8)) <= 0.05 * len(lengths))
