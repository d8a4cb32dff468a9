"""Occlusion for Table I's network, recomputing only what the patch can reach.

A cell of the last feature map sees 10 x 10 pixels, so an 8 x 8 patch changes at most 5 x 5 cells.
The first dense layer is linear, so its sums change by those cells' differences times their
weights. The 4 x 4 places that begin at the same cell form a tile, and share every window.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from mpo_jax.explain.patch import Patch
from mpo_jax.models.cnn import CNN
from mpo_jax.models.fast.operations import conv, max_pool
from mpo_jax.parallel import ordered_map

_STAGES = ("conv1", "conv2")
_CELL = 2 ** len(_STAGES)  # The pixels between two cells of the last feature map.
_SIGHT = 3 * _CELL - 2  # The pixels that one cell sees.


def applies(network: nn.Module, shape: tuple[int, ...], patch: Patch) -> bool:
    """The two parts of a wrapped patch are summed, which is exact if no cell sees both."""
    return type(network) is CNN and (not patch.wrap or shape[1] - patch.size >= _SIGHT - 1)


def scan(
    network: nn.Module, variables: Any, image: np.ndarray, fill: np.ndarray, patch: Patch
) -> np.ndarray:
    """(tops, lefts, categories): the softmax with the patch at each of its places."""
    tiles, slots = _tiles(patch.places(image.shape)[0])
    variables = jax.device_put(variables)
    shared = variables, *_unhidden(variables, image), fill
    # A tile is too small for XLA to share between cores, so each core takes whole bands of them.
    band = _band.lower(network, patch, *shared, tiles[0]).compile()
    return np.concatenate(list(ordered_map(lambda t: np.asarray(band(*shared, t)), tiles)))[slots]


@jax.jit
@jax.default_matmul_precision("highest")
def _unhidden(variables: Any, image: jax.Array) -> tuple[list[jax.Array], jax.Array]:
    """The image and each stage's map of it, and the first dense layer's sums."""
    maps, dense = [image], variables["params"]["hidden"]
    for name in _STAGES:
        maps.append(_stage(variables, maps[-1][None], name, "SAME")[0])
    return maps, maps[-1].reshape(-1) @ dense["kernel"] + dense["bias"]


@functools.partial(jax.jit, static_argnums=(0, 1))
@jax.default_matmul_precision("highest")
def _band(
    network: CNN,
    patch: Patch,
    variables: Any,
    maps: list[jax.Array],
    sums: jax.Array,
    fill: jax.Array,
    tops: jax.Array,
) -> jax.Array:
    """(tops, lefts, categories): the softmax along one row of tiles."""
    width, (_, lefts) = maps[0].shape[1], patch.places(maps[0].shape)
    # What crosses the seam is a second patch, which starts left of the image.
    over_seam = np.flatnonzero(lefts + patch.size > width)
    tiles, slots = _tiles(np.concatenate([lefts, lefts[over_seam] - width]))
    changes = lax.map(lambda t: _change(variables, maps, fill, patch.size, tops, t), tiles)
    changes = changes.swapaxes(0, 1).reshape(len(tops), tiles.size, -1)[:, slots]
    changes = changes[:, : len(lefts)].at[:, over_seam].add(changes[:, len(lefts) :])

    def with_sums(method: Any, args: tuple, kwargs: dict, context: Any) -> Any:
        return sums + changes if context.module.name == "hidden" else method(*args, **kwargs)

    with nn.intercept_methods(with_sums):  # The layers before it go unused, so never run.
        return jax.nn.softmax(network.apply(variables, maps[0][None]))  # type: ignore[arg-type]


def _stage(variables: Any, x: jax.Array, name: str, padding: str) -> jax.Array:
    """One convolution, its ReLU and its pooling."""
    layer = variables["params"]["features"][name]
    return nn.relu(max_pool(conv(x, layer["kernel"], padding)) + layer["bias"])


def _tiles(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Groups places along one axis by the first cell that they reach.

    Returns (tiles, most in a tile) places, padded with repeats, and each place's flat index there.
    """
    cells = _tile_start(places)
    groups = [places[cells == cell] for cell in np.unique(cells)]
    tiles = np.stack([np.resize(group, max(map(len, groups))) for group in groups])
    return tiles, (places[:, None] == tiles.ravel()).argmax(axis=1)


def _tile_start(places: Any) -> Any:
    """The first pixel of their tile. It is odd, and still odd when halved."""
    return (places + 1) // _CELL * _CELL - 1


def _change(
    variables: Any,
    maps: list[jax.Array],
    fill: jax.Array,
    size: int,
    tops: jax.Array,
    lefts: jax.Array,
) -> jax.Array:
    """(tops, lefts, units): how each place of one tile changes the first dense layer's sums."""
    corner, side = _tile_start(jnp.stack([tops[0], lefts[0]])), size + _CELL - 1
    old, inside = _window(maps[0], corner, side)
    below = corner[0] + jnp.arange(side) - tops[:, None]
    beside = corner[1] + jnp.arange(side) - lefts[:, None]
    in_rows, in_columns = ((offset >= 0) & (offset < size) for offset in (below, beside))
    hidden = (in_rows[:, None, :, None] & in_columns[:, None]).reshape(-1, side, side, 1)
    new = jnp.where(hidden & inside, fill, old)
    for name, before, after in zip(_STAGES, maps, maps[1:], strict=False):
        # The changed square, in as much of the unchanged map as the cells that it reaches see.
        reach = (side + 3) // 2
        around, _ = _window(before, corner - 2, 2 * reach + 2)
        around = jnp.broadcast_to(around, (len(new), *around.shape))
        new = _stage(variables, lax.dynamic_update_slice(around, new, (0, 2, 2, 0)), name, "VALID")
        corner, side = corner // 2, reach
        old, inside = _window(after, corner, side)
        new = jnp.where(inside, new, 0)
    weights = variables["params"]["hidden"]["kernel"].reshape(*maps[-1].shape, -1)
    reached = _nearest(weights, corner, side).reshape(old.size, -1)
    return ((new - old).reshape(len(new), -1) @ reached).reshape(len(tops), len(lefts), -1)


def _window(image: jax.Array, corner: jax.Array, side: int) -> tuple[jax.Array, jax.Array]:
    """A square of an (H, W, C) image, 0 beyond its edges, and (side, side, 1) what lies inside."""
    at = corner[:, None] + jnp.arange(side)
    in_rows, in_columns = (at >= 0) & (at < np.array(image.shape[:2])[:, None])
    inside = (in_rows[:, None] & in_columns)[..., None]
    return jnp.where(inside, _nearest(image, corner, side), 0), inside


def _nearest(image: jax.Array, corner: jax.Array, side: int) -> jax.Array:
    """A square of an (H, W, ...) array, with its edges repeated beyond them."""
    rows, columns = jnp.maximum(corner[:, None] + jnp.arange(side), 0)
    return image.at[rows[:, None], columns].get(mode="clip")
