"""Convolution and pooling by Winograd's F(2 x 2, 3 x 3), for training on a CPU.

A pool's 2 x 2 pixels are A' [(G k G') * (B' d B)] A for its 4 x 4 window d (Lavin and Gray, 2016):
16 products in place of 36, and the same in both gradients. Each matrix is written as sums of
arrays, which XLA fuses, and each of the 16 products has arrays of its own, which fit the cache.
"""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.ad_checkpoint import checkpoint_name

from mpo_jax.models.fast.operations import KEPT, largest, where_won, windows

_A = np.array([[1, 0], [1, 1], [1, -1], [0, -1]])
_B = np.array([[1, 0, 0, 0], [0, 1, -1, 1], [-1, 1, 1, 0], [0, 0, 0, -1]])
_G = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])

Tile = list[tuple[jax.Array, ...]]  # A small matrix whose entries are arrays.


@jax.custom_vjp
def conv_pool(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """`max_pool(conv(x, kernel))` of (N, rows, columns, channels) images with even sides."""
    return _forward(x, kernel)[0]


def _forward(x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, tuple[jax.Array, ...]]:
    products = jax.tree.map(_times, _both_ways(_B.T, windows(x)), _both_ways(_G, kernel))
    upper, lower = _both_ways(_A.T, products)
    top, winner = largest(*upper, *lower)
    top, winner = checkpoint_name((top, winner.astype(top.dtype)), KEPT)
    return top, (x, kernel, winner)


def _backward(saved: tuple[jax.Array, ...], grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel, winner = saved
    to_windows = jax.tree.map(
        _times, _to_products(winner, grad), _both_ways(_G, kernel.swapaxes(2, 3))
    )
    to_kernel = jax.tree.map(
        lambda product, window: product @ window.reshape(-1, x.shape[3]),
        _to_products(_transposed(winner), _transposed(grad)),
        _both_ways(_B.T, windows(x)),
    )
    to_input = _overlapped(_both_ways(_B, to_windows))
    return to_input, jnp.array(_both_ways(_G.T, to_kernel)).swapaxes(2, 3)


conv_pool.defvjp(_forward, _backward)


def _both_ways(matrix: np.ndarray, tile: Any) -> Tile:
    """matrix @ tile @ matrix.T."""

    def combined(weights: list[float], line: Any) -> jax.Array:
        terms = (v if w == 1 else w * v for w, v in zip(weights, line, strict=True) if w)
        return functools.reduce(operator.add, terms)

    for _ in range(2):
        tile = [tuple(combined(weights, line) for line in tile) for weights in matrix.tolist()]
    return tile


def _times(pixels: jax.Array, matrix: jax.Array) -> jax.Array:
    return (pixels.reshape(-1, len(matrix)) @ matrix).reshape(*pixels.shape[:-1], -1)


def _to_products(winner: jax.Array, grad: jax.Array) -> Tile:
    return _both_ways(_A, [[where_won(winner, i + j, grad) for j in (0, 1)] for i in (0, 2)])


def _transposed(x: jax.Array) -> jax.Array:
    """(channels, pixels). XLA transposes several times faster within a product than alone."""
    return jnp.eye(x.shape[3]) @ x.reshape(-1, x.shape[3]).T


def _overlapped(tile: Tile) -> jax.Array:
    """The transpose of `windows`: each is added back, in place, where it came from."""
    n, rows, columns, channels = tile[0][0].shape
    padded = jnp.zeros((n, rows + 1, 2, columns + 1, 2, channels))
    for i, j in np.ndindex(4, 4):
        part, start = tile[i][j][:, :, None, :, None], (0, *divmod(i, 2), *divmod(j, 2), 0)
        total = lax.dynamic_slice(padded, start, part.shape) + part
        padded = lax.dynamic_update_slice(padded, total, start)
    return padded.reshape(n, 2 * rows + 2, 2 * columns + 2, channels)[:, 1:-1, 1:-1]
