"""From arrays and named fields to a Scan: what every reader ends with."""

import functools
import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mpo_jax.errors import InputError
from mpo_jax.scans.limits import check_points
from mpo_jax.scans.options import metres_per, split_unit
from mpo_jax.scans.scan import Grid, Scan

# In order of preference. Ouster clouds have both of the first two. The last is what is left of
# CloudCompare's default name, "Scalar field".
_INTENSITY_NAMES = (
    *("intensity", "reflectivity", "reflectance", "remission"),
    *("i", "intensities", "signal", "field"),
)
# A last axis longer than this is an image's width, not the fields of a point.
_MAX_FIELDS = 16


@functools.lru_cache(256)
def plain_name(name: str) -> str:
    """A field's name without its case, unit and prefix: `//X`, `x [m]` and `Points:0` are `x`."""
    name = re.sub(r"[\[(].*|[^a-z0-9]", "", split_unit(name)[0].lower())
    name = re.sub(r"^(scalar|points?(m?xyz)?(?=[xyz012]$)|pos(ition)?(?=[xyz]$))", "", name)
    name = re.sub(r"(?<=^[xyz])[m1]$", "", name)  # Metres, or the first return.
    return {"0": "x", "1": "y", "2": "z"}.get(name, name)


def intensity_fields(names: Iterable[str]) -> list[str]:
    """The names that stand for intensity: the best, and one to use if that holds only zeros."""
    plain = {plain_name(name): name for name in names}
    return [plain[name] for name in _INTENSITY_NAMES if name in plain][:2]


def point_fields(names: Sequence[str]) -> list[int]:
    """The positions of x, y, z and then of the `intensity_fields` among `names`."""
    plain = [plain_name(name) for name in names]
    if {"x", "y", "z"} <= set(bare := [name.lower() for name in names]):
        plain = bare  # VeloView writes the same coordinates under both spellings.
    if any(plain.count(axis) != 1 for axis in "xyz"):
        raise InputError(f"needs one field each for x, y and z, but has {list(names)!r:.200}")
    return [*map(plain.index, "xyz"), *map(names.index, intensity_fields(names))]


def in_metres(
    columns: Sequence[np.ndarray], names: Sequence[str], units: str | None, default: str = "m"
) -> list[np.ndarray]:
    """The columns of `point_fields(names)`, with the units in those names applied.

    Where the user has given `units`, they stay as they are: `read_scans` applies those.
    """
    scaled = list(columns)
    for axis, field in enumerate([] if units else point_fields(names)[:3]):
        if (metres := metres_per(split_unit(names[field])[1] or default)) != 1:
            scaled[axis] = scaled[axis].astype(float) * metres
    return scaled


def scan_from_columns(
    columns: Sequence[np.ndarray],
    source: str,
    shape: tuple[int, int] | None = None,
    signal: np.ndarray | None = None,
) -> Scan:
    """Keeps the returns among x, y, z and optional intensity, each (N,) or (H, W).

    Of several intensity columns, the first that is not all zero counts.
    Columns of (H, W), or flat ones with the `shape` that they fill row by row, make a grid.
    `signal` is a further column, for the Scan's field of that name.
    """
    if any(column.dtype.kind not in "fiu" for column in columns):
        raise InputError(f"coordinates and intensity must be numbers, not {columns[0].dtype}")
    if any(column.shape != columns[0].shape or column.ndim not in (1, 2) for column in columns):
        raise InputError(f"x, y, z and intensity have shapes {[c.shape for c in columns]}")
    check_points(columns[0].size)
    if columns[0].ndim == 2:
        shape = columns[0].shape
    intensity = _best_intensity(columns[3:])
    returns, scan = find_returns([*columns[:3], *intensity])
    grid = None
    if shape is not None and min(shape) > 1:
        grid = Grid(shape, returns.astype(np.int32))
    limits = (0.0, 255.0) if intensity and intensity[0].dtype == np.uint8 else None
    if signal is not None:
        signal = signal.astype(np.float32).take(returns, mode="clip")
    return Scan(
        scan.xyz, scan.intensity, grid, source=source, intensity_limits=limits, signal=signal
    )


def _best_intensity(columns: Sequence[np.ndarray]) -> list[np.ndarray]:
    """One of the columns, or none if they hold nothing but NaN."""
    given = [column for column in columns if not _all_nan(column)]
    if len(given) > 1 and not (np.abs(given[0]) > 0).any():
        return given[1:2]
    return given[:1]


def _all_nan(values: np.ndarray) -> bool:
    return bool(values.size and np.isnan(values.flat[0]) and np.isnan(values).all())


def find_returns(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, Scan]:
    """The flat indices of the points that are finite and not 0 0 0, and those points."""
    planes = np.empty((len(columns), columns[0].size), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        for plane, column in zip(planes, columns, strict=True):
            plane.reshape(column.shape)[...] = column
    finite = np.isfinite(planes)
    returns = np.flatnonzero(finite[:3].all(axis=0) & (planes[:3] != 0).any(axis=0))
    if not finite[3:].all():
        planes[3, ~finite[3]] = 0
    if len(returns) < planes.shape[1]:
        planes = planes.take(returns, axis=1, mode="clip")  # Clipping is quicker than checking.
    return returns, Scan(planes[:3].T, planes[3] if len(planes) > 3 else None)


def holds_points(shape: tuple[int, ...]) -> bool:
    """Whether a plain array of this shape can be (N, 3+) or (H, W, 3+) points."""
    return len(shape) in (2, 3) and 3 <= shape[-1] <= _MAX_FIELDS


def scan_from_array(array: np.ndarray, source: str, units: str | None = None) -> Scan:
    """The scan in a structured array, or in a plain one whose last axis is x, y, z, intensity."""
    if array.dtype.names:
        names = array.dtype.names
        columns = [array[names[i]] for i in point_fields(names)]
        return scan_from_columns(in_metres(columns, names, units), source)
    if not holds_points(array.shape):
        raise InputError(
            f"an array of shape {array.shape} is not points: the last axis must be x, y, z "
            "and optionally intensity, as in (N, 4) or (H, W, 4)"
        )
    return scan_from_columns([array[..., i] for i in _channels(array)], source)


def _channels(array: np.ndarray) -> list[int]:
    """The first four channels, but for a range that stands before or after x, y, z."""
    channels = list(range(array.shape[-1]))
    if array.dtype.kind == "f" and len(channels) > 3:
        points = array.reshape(-1, len(channels))
        sample = points[:: len(points) // 256 + 1, :4].T.astype(np.float64, order="C")
        sample = sample.compress((np.abs(sample) < 1e9).all(axis=0), axis=1)
        for channel, others in ((0, sample[1:]), (3, sample[:3])):
            ranges, lengths = sample[channel], np.sqrt((others * others).sum(axis=0))
            agrees = (np.abs(ranges - lengths) <= 1e-3 * lengths)[ranges > 0]
            if len(agrees) > 10 and agrees.all():
                channels.remove(channel)
                break
    return channels[:4]


def as_scan(points: Scan | ArrayLike) -> Scan:
    """A Scan as it is, or the returns of an (N, 3), (N, 4) or (H, W, 3+) array."""
    if isinstance(points, Scan):
        return points
    try:
        return scan_from_array(np.asarray(points), "scan")
    except ValueError as error:
        raise InputError(f"scan: {error}") from error
