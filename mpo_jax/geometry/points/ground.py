"""Finds the plane that a cloud rests on."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

CELLS = 32  # Along x and along y. They are 0.5 m wide at the origin, and 5 m wide 17 m from it.
EMPTY = 2**30

_HALFWAY = 8.0  # Metres from the origin at which half of the cells have passed.
_PARTS = 64  # A point's place in its cell is kept to this fraction of it.
_DEPTH = 100.0  # Metres below the origin at which heights start.
_TOLERANCES = np.geomspace(4.0, 0.08, 10).astype(np.float32)  # Metres, in each round of the fit.

_Fit = tuple[jax.Array, jax.Array]  # Each cell's weight, and its tolerances above the plane.


class Ground(NamedTuple):
    """The plane z = slope_x * x + slope_y * y + height, and the share of the cells on it."""

    slope_x: jax.Array
    slope_y: jax.Array
    height: jax.Array
    support: jax.Array


def cells_and_keys(x: jax.Array, y: jax.Array, z: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each point's cell, and a key that sorts by height and also holds its place in the cell."""
    u, v = ((1 + jax.nn.soft_sign(a / _HALFWAY)) * (CELLS / 2 - 1e-3) for a in (x, y))
    row, column, down, across = (a.astype(jnp.int32) for a in (u, v, u * _PARTS, v * _PARTS))
    centimetres = (jnp.clip(z + _DEPTH, 0, 2 * _DEPTH) * 100 + 0.5).astype(jnp.int32)
    # The three digits are centimetres, down - row * _PARTS and across - column * _PARTS.
    keys = ((centimetres - row) * _PARTS + down - column) * _PARTS + across
    return row * CELLS + column, keys


def fit_ground(lowest: jax.Array) -> Ground:
    """The plane under the cells' lowest points, from the (CELLS**2,) least key of each.

    It is a least-squares fit that is repeated with less and less tolerance. A point above the plane
    soon loses its weight, since it may be a car or a crown; one below it counts for longer.
    """
    row, column = np.divmod(np.arange(CELLS**2, dtype=np.float32), CELLS)
    x = _metres(row + ((jax.lax.div(lowest, _PARTS) & _PARTS - 1) + 0.5) / _PARTS)
    y = _metres(column + ((lowest & _PARTS - 1) + 0.5) / _PARTS)
    z = jax.lax.div(lowest, _PARTS**2) / 100 - _DEPTH
    near = (lowest < EMPTY) / (1 + (x * x + y * y) / 12**2) ** 2
    z = jnp.where(lowest < EMPTY, z, 0)
    terms = jnp.stack([jnp.ones_like(x), x, y, z, x * x, x * y, y * y, x * z, y * z])

    def refit(last: _Fit, per_tolerance: Any) -> tuple[_Fit, None]:
        slope_x, slope_y, height = _least_squares(terms, last[0])
        above = (z - slope_x * x - slope_y * y - height) * per_tolerance
        weights = near * jnp.where(above > 0, 1 / (1 + above**2) ** 2, 3 / (3 + above**2))
        return (weights, above), None

    (weights, above), _ = jax.lax.scan(refit, (near, z), 1 / _TOLERANCES)
    support = jnp.sum(near * (jnp.abs(above) < 2)) / (jnp.sum(near) + 1e-9)
    return Ground(*_least_squares(terms, weights), support)


def level(x: jax.Array, y: jax.Array, z: jax.Array, ground: Ground) -> tuple[jax.Array, ...]:
    """The points after the least turn that levels the ground, with z as the height above it."""
    a, b = ground.slope_x, ground.slope_y
    # NumPy's arrays stay NumPy's, or JAX would compile each step anew for each number of points.
    cosine = 1 / x.__array_namespace__().sqrt(1 + a * a + b * b)
    rise = (z - a * x - b * y) * cosine
    along = (z + rise) * (cosine / (1 + cosine))
    return x + a * along, y + b * along, rise - ground.height * cosine


def _metres(cells: Any) -> jax.Array:
    share = cells / (CELLS / 2) - 1
    return _HALFWAY * share / (1 - jnp.abs(share))


def _least_squares(terms: jax.Array, weights: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    sums = jnp.sum(terms * weights, axis=1)
    _, x, y, z, xx, xy, yy, xz, yz = jnp.unstack(sums / (sums[0] + 1e-20))
    stiffness = 0.1  # Square metres. It keeps the plane level where the points lie along a line.
    xx, xy, yy = xx - x * x + stiffness, xy - x * y, yy - y * y + stiffness
    xz, yz, area = xz - x * z, yz - y * z, xx * yy - xy * xy
    slope_x = jnp.clip((xz * yy - yz * xy) / area, -0.6, 0.6)
    slope_y = jnp.clip((yz * xx - xz * xy) / area, -0.6, 0.6)
    return slope_x, slope_y, z - slope_x * x - slope_y * y
