"""Finds how many floats make a point in a file without a header, where its values settle it."""

import numpy as np

from mpo_jax.errors import InputError

_TYPES = ("<f4", "<f8", ">f4")
_WIDTHS = range(3, 9)
_RUN = 840  # Values that hold a whole number of points of every width.
_PERIODS = (2, 3, 4, 5)
_SECTORS = 12
# Bounds on `_unlikeness`, with doubt between them. Real clouds reach 0.12.
_ALIKE, _UNLIKE = 0.2, 0.35


def find_points(data: bytes) -> np.ndarray | None:
    """(N, 3) points, with a fourth column if that can be intensity; None if in doubt.

    The width is the smallest at which the columns differ from each other and every row is a point.
    """
    for dtype in map(np.dtype, _TYPES):
        values = np.frombuffer(data, dtype, len(data) // dtype.itemsize)
        with np.errstate(all="ignore"):
            width = _width(values)
            if width is None or (dtype.itemsize == 8 and _are_pairs_of_floats(values)):
                continue
            if len(data) % (width * dtype.itemsize):
                raise InputError(f"truncated: it ends inside a point of {width} floats")
            points = values.reshape(-1, width)
            return points if _has_intensity(points) else points[:, :3]
    return None if data.strip(b"\0") else np.empty((0, 3))


def _width(values: np.ndarray) -> int | None:
    if len(values) < _RUN:
        return None
    contrast = _contrasts(_runs(values, _RUN, 8))
    doubtful: list[int] = []
    for width in _WIDTHS:
        if contrast[width] < max(10 * width, max(contrast.values()) / 10):
            continue
        rows = _runs(values, 60 * width, 16).reshape(-1, width)
        unlike = _unlikeness(rows[:, :3].T.astype(np.float64, order="C"))
        if unlike < _ALIKE:
            # At a multiple of the true width every row is a point too, but points are left out.
            return None if any(width % smaller == 0 for smaller in doubtful) else width
        if unlike < _UNLIKE:
            doubtful.append(width)
    return None


def _runs(values: np.ndarray, length: int, count: int) -> np.ndarray:
    """About `count` runs from all over the file, each of which starts at a multiple of `length`."""
    runs = values[: len(values) // length * length].reshape(-1, length)
    return runs[:: max(1, len(runs) // count)].reshape(-1)


def _contrasts(values: np.ndarray) -> dict[int, float]:
    """By width, how far the columns' signs and magnitudes differ: `width` - 1 if only by chance.

    At a wrong width every column holds the same mix of x, y, z and intensity.
    """
    values = np.where(np.isnan(values), 0, values).clip(-1e3, 1e3).astype(np.float32, copy=False)
    features = np.stack([np.sign(values), np.log1p(np.abs(values))])
    features -= features.mean(axis=1, keepdims=True)
    spread = float(np.vdot(features, features)) + 1e-9
    folded = features.reshape(2, -1, _RUN).sum(axis=1)
    sums = {width: np.ones(_RUN // width) @ folded.reshape(2, -1, width) for width in _WIDTHS}
    return {width: float(width * np.vdot(own, own) / spread) for width, own in sums.items()}


def _unlikeness(xyz: np.ndarray) -> float:
    """From 0 if the (3, N) rows are all points, to 1 if some are other fields of a longer record.

    Points either follow each other in azimuth, as a sensor fires, or else every second, third,
    fourth and fifth of them are spread round the sensor as the others are.
    """
    squares = (xyz * xyz).sum(axis=0)
    index = np.flatnonzero((squares > 0) & (squares < np.inf))
    xyz, squares = xyz.take(index, axis=1), squares[index]
    is_normal, is_padding = np.abs(squares - 1) < 1e-3, ~xyz[1:].any(axis=0)
    if len(index) < 60 or np.mean(_is_wild(xyz).any(axis=0) | is_normal | is_padding) > 0.15:
        return 1.0
    azimuth = np.arctan2(xyz[1], xyz[0])
    # In a camera's frame, y is the vertical.
    if _is_in_order(azimuth) or _is_in_order(np.arctan2(xyz[2], xyz[0])):
        return 0.0
    sector = (azimuth * (_SECTORS / 2 / np.pi) + _SECTORS).astype(int) % _SECTORS
    counts = np.bincount(index % 60 * _SECTORS + sector, minlength=60 * _SECTORS)
    worst = 0.0
    for period in _PERIODS:
        groups = counts.reshape(-1, period, _SECTORS).sum(axis=0)
        sizes = groups.sum(axis=1, keepdims=True) + 1e-9
        apart = np.abs(groups / sizes - groups[0] / sizes[0]).sum(axis=1).max() / 2
        worst = max(worst, apart - 2 / np.sqrt(sizes.min()))  # Less what chance gives.
    return worst


def _is_in_order(azimuth: np.ndarray) -> bool:
    """Whether the angles go round in small steps."""
    small_steps = np.count_nonzero(np.abs(np.diff(azimuth)) < 0.2)
    return bool(small_steps > 0.9 * len(azimuth) and azimuth.std() > 1)


def _is_wild(values: np.ndarray) -> np.ndarray:
    """Integers and other bytes that are read as floats take wild exponents."""
    sizes = np.abs(values)
    return ((sizes > 0) & (sizes < 1e-18)) | (sizes > 1e8)


def _are_pairs_of_floats(doubles: np.ndarray) -> bool:
    """A double's lower half holds digits alone, which make wild floats."""
    lower = _runs(doubles, _RUN, 4).view("<f4")[::2]
    return bool(lower.any() and _is_wild(lower).mean() < 0.05)


def _has_intensity(points: np.ndarray) -> bool:
    """Whether there is a fourth float that is not padding, packed bytes, a normal or a colour."""
    if points.shape[1] < 4:
        return False
    sample = points[:: len(points) // 256 | 1]
    fields = sample[np.abs(sample[:, 0]) > 0, 3:6]
    if fields.shape[1] == 3:
        is_colour = (fields == fields.round().clip(0, 255)).all() and fields.any(axis=0).all()
        if is_colour or (fields[:, 0] < 0).any():
            return False
    return not ((fields[:, 0] == 1).all() or _is_wild(fields[:, 0]).mean() > 0.05)
