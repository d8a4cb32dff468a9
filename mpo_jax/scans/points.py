"""From arrays and named fields to a Scan: what every reader ends with."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mpo_jax.errors import InputError
from mpo_jax.scans.limits import check_points
from mpo_jax.scans.scan import Grid, Scan

# In order of preference. Ouster clouds have both of the first two.
_INTENSITY_NAMES = ("intensity", "reflectivity", "reflectance", "remission", "i", "intensities")
# A last axis longer than this is an image's width, not the fields of a point.
_MAX_FIELDS = 16


def plain_name(name: str) -> str:
    """A field's name without its case, unit and prefix: `//X`, `x [m]` and `Points:0` are `x`."""
    name = re.sub(r"[\[(].*|[^a-z0-9]", "", name.lower())
    name = re.sub(r"^(scalar|points?(?=m?[xyz012]$)m?|pos(ition)?(?=[xyz]$))", "", name)
    return {"0": "x", "1": "y", "2": "z", "xm": "x", "ym": "y", "zm": "z"}.get(name, name)


def intensity_field(names: Iterable[str]) -> str | None:
    """The name that stands for intensity, if there is one."""
    plain = {plain_name(name): name for name in names}
    return next((plain[name] for name in _INTENSITY_NAMES if name in plain), None)


def point_fields(names: Sequence[str]) -> list[int]:
    """The positions of x, y, z and, if there is one, intensity among `names`."""
    plain = [plain_name(name) for name in names]
    if any(plain.count(axis) != 1 for axis in "xyz"):
        raise InputError(f"needs one field each for x, y and z, but has {list(names)!r:.200}")
    intensity = intensity_field(names)
    return [*map(plain.index, "xyz"), *([] if intensity is None else [names.index(intensity)])]


def scan_from_columns(
    columns: Sequence[np.ndarray], source: str, shape: tuple[int, int] | None = None
) -> Scan:
    """Keeps the returns among x, y, z and optional intensity, each (N,) or (H, W).

    Columns of (H, W), or flat ones with the `shape` that they fill row by row, make a grid.
    """
    if any(column.dtype.kind not in "fiu" for column in columns):
        raise InputError(f"coordinates and intensity must be numbers, not {columns[0].dtype}")
    if any(column.shape != columns[0].shape or column.ndim not in (1, 2) for column in columns):
        raise InputError(f"x, y, z and intensity have shapes {[c.shape for c in columns]}")
    check_points(columns[0].size)
    if columns[0].ndim == 2:
        shape = columns[0].shape
    with np.errstate(over="ignore", invalid="ignore"):
        x, y, z, *rest = (np.asarray(column, np.float32).reshape(-1) for column in columns)
    returns = np.isfinite(x) & np.isfinite(y) & np.isfinite(z) & ((x != 0) | (y != 0) | (z != 0))
    xyz = np.empty((np.count_nonzero(returns), 3), np.float32)
    for axis, values in enumerate((x, y, z)):
        xyz[:, axis] = values[returns]
    intensity = rest[0][returns] if rest else None
    if intensity is not None:
        intensity[~np.isfinite(intensity)] = 0
    grid = None
    if shape is not None and min(shape) > 1:
        grid = Grid(shape, np.arange(len(x), dtype=np.int32)[returns])
    return Scan(xyz, intensity, grid, source=source)


def scan_from_fields(
    fields: Mapping[str, np.ndarray], source: str, shape: tuple[int, int] | None = None
) -> Scan:
    """The scan in named columns, whatever their order and spelling."""
    names = list(fields)
    return scan_from_columns([fields[names[i]] for i in point_fields(names)], source, shape)


def holds_points(shape: tuple[int, ...]) -> bool:
    """Whether a plain array of this shape can be (N, 3+) or (H, W, 3+) points."""
    return len(shape) in (2, 3) and 3 <= shape[-1] <= _MAX_FIELDS


def scan_from_array(array: np.ndarray, source: str, shape: tuple[int, int] | None = None) -> Scan:
    """The scan in a structured array, or in a plain one whose last axis is x, y, z, intensity."""
    if array.dtype.names:
        return scan_from_fields({name: array[name] for name in array.dtype.names}, source, shape)
    if not holds_points(array.shape):
        raise InputError(
            f"an array of shape {array.shape} is not points: the last axis must be x, y, z "
            "and optionally intensity, as in (N, 4) or (H, W, 4)"
        )
    return scan_from_columns(list(np.moveaxis(array[..., :4], -1, 0)), source, shape)


def as_scan(points: Scan | ArrayLike) -> Scan:
    """A Scan as it is, or the returns of an (N, 3), (N, 4) or (H, W, 3+) array."""
    if isinstance(points, Scan):
        return points
    try:
        return scan_from_array(np.asarray(points), "scan")
    except ValueError as error:
        raise InputError(f"scan: {error}") from error
