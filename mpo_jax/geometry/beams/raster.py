"""Projection and resizing as pure JAX functions.

The points and the sensor's own grid lie in buffers of a few fixed sizes. How much of each is in use
is a run-time value, so a new scan or sensor compiles nothing. Call `render` under
`jax.enable_x64()`: a cell packs range and reflectance into one 64-bit integer.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mpo_jax.arrays import SMALL_LOOPS
from mpo_jax.geometry.angles import atan2
from mpo_jax.geometry.beams.cloud import CHUNK, LOWER_SLOPE

TABLE = 2048
PROBES = 2048
BODY = np.finfo(np.float32).min  # The intensity that marks a point on the vehicle.
_EMPTY = np.iinfo(np.int64).max
_BEHIND_ALL = np.finfo(np.float32).max  # The range of such a point, so that any other one wins.
# One byte of a cell's tally for each side that a point can be close to.
_LEFT, _RIGHT, _UP, _DOWN = 0, 8, 16, 24


class _Cells(NamedTuple):
    """A grid under construction.

    Attributes:
      nearest: (capacity,) int64, the bits of the range above those of the reflectance.
      sides: (capacity,) uint32, how many points lie close to each side of the cell; None for an
        organized scan, which skips no cell.
      kept: How many points were in view and in range.
    """

    nearest: jax.Array
    sides: jax.Array | None
    kept: jax.Array


class Parameters(NamedTuple):
    """The numbers that describe a grid. They travel as one float32 array, which is quicker."""

    chunks: Any  # How many hold points.
    rows: Any
    columns: Any
    top: Any  # The field of view's edges, as z / (|z| + horizontal distance).
    bottom: Any
    upper_lift: Any
    lower_lift: Any
    offset: Any
    across: Any  # How much of a cell counts as close to its left or right side.
    down: Any
    min_range: Any
    max_range: Any
    full_scale: Any  # The intensity that is a reflectance of 1.
    up_x: Any  # The vehicle's z axis.
    up_y: Any
    up_z: Any
    highest: Any  # Sines of the edges of the final panorama.
    lowest: Any


@functools.partial(jax.jit, static_argnames=("size", "blend_holes"), compiler_options=SMALL_LOOPS)
def render(
    planes: jax.Array,
    cells: jax.Array | None,
    settings: jax.Array,
    row_table: jax.Array,
    pixels: tuple[jax.Array, jax.Array] | None,
    *,
    size: int,
    blend_holes: bool,
) -> tuple[tuple[jax.Array, ...], jax.Array, jax.Array]:
    """Images of depth, reflectance and the vehicle's body; the points kept; and `_probe`'s ranges.

    Args:
      planes: (4, M) float32 rows of x, y, z and intensity. Zeros fill the last chunk in use.
      cells: (M,) each point's cell, if the scan is organized.
      settings: The fields of `Parameters`.
      row_table: (TABLE,) fractional rows at even steps from the top edge to the bottom one.
      pixels: Fractional rows and columns of the own grid, 2-D, which broadcast to the images'
        shape. None gives the own grid itself, row by row, as (size,).
      size: The own grid's buffer.
      blend_holes: Whether "no return" counts as 0. If not, a pixel has a return when half its
        weight has one, and the mean is of inverse depth, which is linear across a plane.
    """
    grid = Parameters(*settings)

    def add_chunk(number: jax.Array, filled: _Cells) -> _Cells:
        start = number * CHUNK
        # One slice of all four planes would keep XLA from vectorising the steps that follow.
        points = [
            jax.lax.dynamic_slice(planes, (jnp.int32(plane), start), (1, CHUNK))[0]
            for plane in range(4)
        ]
        known = None if cells is None else jax.lax.dynamic_slice(cells, (start,), (CHUNK,))
        return _add_points(filled, points, known, grid, row_table)

    sides = jnp.zeros(size, jnp.uint32) if cells is None else None
    empty = _Cells(jnp.full(size, _EMPTY), sides, jnp.int32(0))
    filled = jax.lax.fori_loop(jnp.int32(0), jnp.int32(grid.chunks), add_chunk, empty)
    images = _resize(filled, grid, *pixels, blend_holes) if pixels else _own_grid(filled, grid)
    return images, filled.kept, _probe(filled, grid)


def _add_points(
    filled: _Cells,
    points: list[jax.Array],
    cells: jax.Array | None,
    grid: Parameters,
    row_table: jax.Array,
) -> _Cells:
    """Keeps the nearest point of each cell; of equally near ones, the darkest."""
    x, y, z, intensity = points
    ranges = jnp.sqrt(x * x + y * y + z * z)
    valid = (ranges >= grid.min_range) & (ranges > 0) & (ranges < _BEHIND_ALL)
    sides = None
    if cells is None:
        cells, sides, in_view = _locate(x, y, z, grid, row_table)
        valid &= in_view
    on_body = intensity == BODY
    reflectance = jnp.where(intensity > 0, jnp.minimum(intensity / grid.full_scale, 1), 0)
    rise = x * grid.up_x + y * grid.up_y + z * grid.up_z
    shown = valid & ~on_body & (rise <= grid.highest * ranges) & (rise >= grid.lowest * ranges)
    # Positive floats sort as their bits do, so one minimum carries the reflectance along.
    high = jnp.where(on_body, _BEHIND_ALL, ranges).view(jnp.uint32).astype(jnp.int64)
    keys = high << 32 | reflectance.view(jnp.uint32).astype(jnp.int64)
    cells = jnp.where(valid, cells, len(filled.nearest))
    ones = shown.astype(jnp.float32)  # XLA runs a dot product faster than a sum.
    return _Cells(
        filled.nearest.at[cells].min(keys, mode="drop"),
        None if filled.sides is None else filled.sides.at[cells].add(sides, mode="drop"),
        filled.kept + jnp.vdot(ones, ones).astype(jnp.int32),
    )


def _probe(filled: _Cells, grid: Parameters) -> jax.Array:
    """(3, PROBES) ranges, without stand-ins: of cells all over the grid, to the right and below."""
    rows, columns = _size(grid)
    shares = np.arange(PROBES) * np.array([[0.7548776662], [0.5698402910]]) % 1  # Evenly spread.
    down, across = shares.astype(np.float32)
    row = (down * (grid.rows - 1)).astype(jnp.int32) + np.array([[0], [0], [1]], np.int32)
    column = (across * grid.columns).astype(jnp.int32) + np.array([[0], [1], [0]], np.int32)
    bare = filled._replace(sides=None)
    return _read(bare, grid, jnp.minimum(row, rows - 1), _wrap(column, columns))[0] * grid.max_range


def _own_grid(filled: _Cells, grid: Parameters) -> tuple[jax.Array, ...]:
    rows, columns = _size(grid)
    cells = jnp.arange(len(filled.nearest), dtype=jnp.int32)
    row = jax.lax.div(cells, columns)
    return _read(filled, grid, jnp.minimum(row, rows - 1), cells - row * columns)


def _resize(
    filled: _Cells, grid: Parameters, row: jax.Array, column: jax.Array, blend_holes: bool
) -> tuple[jax.Array, ...]:
    """Samples of the grid, linear between rows. Columns wrap round.

    A pixel covers `span` columns, and each counts by its overlap. A span of 1 is MPO's two-tap
    bilinear. Elsewhere it is the pixel's true width, so that a small turn changes it little.
    """
    rows, columns = _size(grid)
    row = jnp.clip(row, 0, grid.rows - 1)
    span = 1.0 if blend_holes else jnp.maximum(grid.columns / column.shape[1], 1)
    start = column + (1 - span) / 2
    above, left = jnp.floor(row), jnp.floor(start)
    pairs = jnp.ceil((span + 1) / 2).astype(jnp.int32)

    def add_pair(number: jax.Array, sums: list[jax.Array]) -> list[jax.Array]:
        down, pair = jnp.divmod(number, pairs)
        right = 2 * pair + np.arange(2, dtype=np.int32).reshape(2, 1, 1)  # On a leading axis.
        overlap = jnp.minimum(right + 1, start - left + span) - jnp.maximum(right, start - left)
        weights = jnp.where(down, row - above, 1 - (row - above)) * jnp.maximum(overlap, 0) / span
        depth, reflectance, blocked = _read(
            filled,
            grid,
            jnp.minimum(above.astype(jnp.int32) + down, rows - 1),
            _wrap((left + right).astype(jnp.int32), columns),
        )
        measure = depth if blend_holes else jnp.where(depth > 0, 1 / depth, 0)
        taps = (weights * values for values in (depth > 0, measure, reflectance, blocked))
        return [total + tap[0] + tap[1] for total, tap in zip(sums, taps, strict=True)]

    # Where every pixel lies on a beam, the row below has no weight and is not read.
    needed = pairs * (1 + jnp.any(row > above).astype(jnp.int32))
    zeros = [jnp.zeros_like(row + column)] * 4
    weight, depth, reflectance, blocked = jax.lax.fori_loop(jnp.int32(0), needed, add_pair, zeros)
    if not blend_holes:
        depth = jnp.where(weight >= 0.5, weight / depth, 0)
        reflectance = jnp.where(weight >= 0.5, reflectance / weight, 0)
    return jnp.minimum(depth, 1), jnp.minimum(reflectance, 1), blocked >= 0.5


def _locate(
    x: jax.Array, y: jax.Array, z: jax.Array, grid: Parameters, row_table: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Each point's cell, the sides of it that the point is close to, and whether it is in view."""
    rows, columns = _size(grid)
    flat = jnp.sqrt(x * x + y * y)
    lower = z - grid.upper_lift < LOWER_SLOPE * flat
    z = z - jnp.where(lower, grid.lower_lift, grid.upper_lift)
    # A table in place of an arctangent and a search among uneven beams, which are slow on a CPU.
    place = (grid.top - z / (jnp.abs(z) + flat)) * ((TABLE - 1) / (grid.top - grid.bottom))
    entry = jnp.clip(place.astype(jnp.int32), 0, TABLE - 2)
    start, end = _take(row_table, entry), _take(row_table, entry + 1)
    v = start + (end - start) * (place - entry) + 0.5
    u = (0.5 - atan2(y, x) * (0.5 / np.pi)) * grid.columns + grid.offset
    row, column = jnp.clip(v.astype(jnp.int32), 0, rows - 1), u.astype(jnp.int32)
    close = {
        _LEFT: u - column < grid.across,
        _RIGHT: u - column > 1 - grid.across,
        _UP: v - row < grid.down,
        _DOWN: v - row > 1 - grid.down,
    }
    sides = sum(flag.astype(jnp.uint32) << side for side, flag in close.items())
    in_view = (place >= 0) & (place <= TABLE - 1)
    return row * columns + _wrap(column, columns), jnp.asarray(sides), in_view


def _read(
    filled: _Cells, grid: Parameters, row: jax.Array, column: jax.Array
) -> tuple[jax.Array, ...]:
    """Depth, reflectance and whether the vehicle is in the way, at these cells."""
    key = _take(filled.nearest, row * _size(grid)[1] + column)
    if filled.sides is not None:
        stand_in = _stand_in(filled.sides, grid, row, column)
        key = jnp.where(key == _EMPTY, _take(filled.nearest, stand_in), key)
    ranges = (key >> 32).astype(jnp.uint32).view(jnp.float32)  # NaN in an empty cell.
    hit = ranges < _BEHIND_ALL
    depth = jnp.where(hit, jnp.minimum(ranges / grid.max_range, 1), 0)
    reflectance = jnp.where(hit, key.astype(jnp.uint32).view(jnp.float32), 0)
    return depth, reflectance, ranges == _BEHIND_ALL


def _stand_in(sides: jax.Array, grid: Parameters, row: jax.Array, column: jax.Array) -> jax.Array:
    """The cell to read in place of each, if that is empty.

    Firings drift against any fixed grid, so now and then two in a row fall either side of a cell.
    They are then less than two steps apart, which a missed return never leaves, and the cell
    takes its neighbour's value. The same holds between rows.
    """
    rows, columns = _size(grid)
    left, right = (row * columns + _wrap(column + step, columns) for step in (-1, 1))
    up = jnp.maximum(row - 1, 0) * columns + column
    down = jnp.minimum(row + 1, rows - 1) * columns + column

    def leans(cells: jax.Array, side: int) -> jax.Array:
        return (_take(sides, cells) >> side) & 255 > 0

    source = jnp.where(leans(up, _DOWN) & leans(down, _UP), up, row * columns + column)
    return jnp.where(leans(left, _RIGHT) & leans(right, _LEFT), left, source)


def _size(grid: Parameters) -> tuple[jax.Array, jax.Array]:
    return jnp.int32(grid.rows), jnp.int32(grid.columns)


def _wrap(column: jax.Array, columns: jax.Array) -> jax.Array:
    return jnp.where(column < 0, column + columns, jnp.where(column < columns, column, 0))


def _take(values: jax.Array, index: jax.Array) -> jax.Array:
    return values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
