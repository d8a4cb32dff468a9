"""Bare points to a panorama and a grid seen from above, in pure JAX.

There are three passes over the points: for the farthest, for the ground, and for the voxels of the
cylinder. Each takes a maximum or a minimum, so the points' order cannot matter.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mpo_jax.geometry.angles import atan2
from mpo_jax.geometry.points import grid
from mpo_jax.geometry.points.grid import LAYERS, RINGS, SECTORS
from mpo_jax.geometry.points.ground import CELLS, EMPTY, Ground, cells_and_keys, fit_ground, level

CHUNK = 1 << 12  # Points at a time, so that the steps stay in the cache.
MIN_VOXELS = 60
MIN_VIEW = 105  # Degrees. A view of 120 still passes after it has been levelled.
MIN_SUPPORT = 0.05  # Noise has about 0.01, and a harbour or a room with no floor in view 0.15.

_NEAREST = 0.5  # Metres. Nearer points are the sensor's own housing, or padding.
_BLIND = 8  # Sectors in a row without a point, 22.5 degrees, that count as outside the view.
# Both kinds of step are exact in float16, in which a dataset is held.
_DEPTH_STEPS, _STEPS_A_METRE = 2048, 32
_HEIGHTS = 1024
_VOXELS = LAYERS * RINGS * SECTORS


class Views(NamedTuple):
    """A cloud from the side and from above. `Panorama` describes the three images.

    Attributes:
      voxels: How many hold a point.
      view: Degrees of azimuth, less the widest gap.
    """

    depth: jax.Array
    observed: jax.Array
    overhead: jax.Array
    ground: Ground
    voxels: jax.Array
    view: jax.Array

    def is_fit(self) -> Any:
        """Whether the cloud shows enough of a place for a category."""
        supported = self.ground.support >= MIN_SUPPORT
        return (self.voxels >= MIN_VOXELS) & (self.view >= MIN_VIEW) & supported


def render(points: jax.Array, count: jax.Array | None = None) -> Views:
    """The views of (3, N) rows of x, y and z in metres, with z within 25 degrees of up.

    With a `count`, only the chunks that hold so many points are read, and zeros must fill the last.
    """

    def over_points(step: Callable[..., jax.Array], start: jax.Array) -> jax.Array:
        if count is None:
            return step(start, *jnp.unstack(points))

        def chunk(number: jax.Array, result: jax.Array) -> jax.Array:
            # One slice of all three rows would keep XLA from vectorising the steps that follow.
            rows = (
                jax.lax.dynamic_slice(points, (a, number * CHUNK), (1, CHUNK)) for a in range(3)
            )
            return step(result, *(row[0] for row in rows))

        return jax.lax.fori_loop(0, -(-count // CHUNK), chunk, start)

    farthest = over_points(
        lambda most, *xyz: jnp.maximum(most, _squares(*xyz).max()), jnp.zeros(())
    )

    def is_return(*xyz: jax.Array) -> jax.Array:
        """Some drivers store misses at one range, which is then the farthest."""
        return (_squares(*xyz) > _NEAREST**2) & (_squares(*xyz) < 0.996 * farthest)

    def add_to_cells(lowest: jax.Array, *xyz: jax.Array) -> jax.Array:
        cells, keys = cells_and_keys(*xyz)
        return _keep_least(lowest, 1 + cells, keys, is_return(*xyz))

    ground = fit_ground(over_points(add_to_cells, jnp.full(1 + CELLS**2, EMPTY))[1:])

    def add_to_voxels(nearest: jax.Array, x: jax.Array, y: jax.Array, z: jax.Array) -> jax.Array:
        voxels, keys, inside = _voxels_and_keys(*level(x, y, z, ground))
        return _keep_least(nearest, voxels, keys, inside & is_return(x, y, z))

    nearest = over_points(add_to_voxels, jnp.full(1 + _VOXELS, EMPTY))[1:]
    return _views(nearest.reshape(LAYERS, RINGS, SECTORS), ground)


def _squares(x: jax.Array, y: jax.Array, z: jax.Array) -> jax.Array:
    """Of the range, and 0 for a point that is not finite."""
    squares = x * x + y * y + z * z
    return jnp.where(squares < np.inf, squares, 0)


def _keep_least(least: jax.Array, places: jax.Array, keys: jax.Array, used: jax.Array) -> jax.Array:
    """Points that are not `used` go to place 0, which is spare."""
    return least.at[places * used].min(keys, mode="promise_in_bounds", wrap_negative_indices=False)


def _voxels_and_keys(x: jax.Array, y: jax.Array, height: jax.Array) -> tuple[jax.Array, ...]:
    """Each point's voxel from 1, a key of its distance and then its height, and if it has a voxel.

    The voxels run from the highest layer, and in each from the farthest ring.
    """

    def whole(value: jax.Array, end: int) -> jax.Array:
        return jnp.minimum(value, end - 1).astype(jnp.int32)

    distance = jnp.sqrt(x * x + y * y)
    layer, ring = whole(grid.layer_at(height), LAYERS), whole(grid.ring_at(distance), RINGS)
    sector = whole(SECTORS / 2 - atan2(y, x) / (2 * np.pi / SECTORS), SECTORS)
    depth = (distance * (_DEPTH_STEPS / grid.REACH)).astype(jnp.int32)
    key = depth * _HEIGHTS + ((height - grid.FLOOR) * _STEPS_A_METRE + 0.5).astype(jnp.int32)
    inside = (distance < grid.REACH) & (height > grid.FLOOR) & (height < grid.CEILING)
    return (1 + _VOXELS - SECTORS) - (layer * RINGS + ring) * SECTORS + sector, key, inside


def _views(nearest: jax.Array, ground: Ground) -> Views:
    """From the key of each voxel's nearest point."""
    front = nearest.min(axis=1)
    depth = jnp.where(front < EMPTY, (jax.lax.div(front, _HEIGHTS) + 1) / _DEPTH_STEPS, 0)

    filled = jnp.sum(nearest < EMPTY, axis=0, dtype=jnp.float32)
    # A key's low bits are its height. They are 0 in EMPTY, which has a single high bit.
    lowest = (nearest & (EMPTY | _HEIGHTS - 1)).min(axis=0)
    highest = (nearest & _HEIGHTS - 1).max(axis=0)
    heights = (jnp.where(filled > 0, h / _STEPS_A_METRE + grid.FLOOR, 0) for h in (lowest, highest))

    # The view ends at a wide gap, and above the highest point. Within it, no point means open air.
    turn = np.arange(SECTORS, dtype=np.float32)
    apart, is_seen = (turn[:, None] - turn) % SECTORS, depth.max(axis=0) > 0
    since, until = (jnp.where(is_seen, way, SECTORS).min(axis=1) for way in (apart, apart.T))
    rows = np.arange(LAYERS, dtype=np.float32)
    top = jnp.where(depth.max(axis=1) > 0, rows, LAYERS).min()
    observed = (top <= rows)[:, None] & (since + until <= _BLIND)
    view = (SECTORS - since.max()).clip(0) * (360 / SECTORS)
    return Views(depth, observed, jnp.stack([*heights, filled], -1), ground, filled.sum(), view)
