"""Convolution and pooling in one pass, for a first layer with one or two channels.

Libraries are slow on so few channels, and their result is the largest array of the network. As
plain sums, the convolution fuses with the pooling and never reaches memory.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from mpo_jax.models.fast import operations
from mpo_jax.models.fast.operations import (
    conv,
    largest,
    packed,
    unpacked,
    unpool,
    where_won,
    windows,
)

_CACHED = 3072  # Pooled pixels whose gradients fit a core's cache.


@jax.custom_vjp
def conv_pool(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """`max_pool(conv(x, kernel))` of (N, rows, columns, channels) images with even sides."""
    return _pooled(x, kernel)[0].astype(kernel.dtype)


def _pooled(x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, jax.Array]:
    pixels = [windows(x[..., k, None]) for k in range(x.shape[3])]
    taps = {tap: kernel[tap] for tap in np.ndindex(kernel.shape[:3])}
    corners: list[Any] = [
        sum(pixels[k][down + i][across + j] * weights for (i, j, k), weights in taps.items())
        for down, across in np.ndindex(2, 2)
    ]
    return largest(*corners)


def _forward(x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, tuple[jax.Array, ...]]:
    top, winner = _pooled(x, kernel)
    if operations.on_cpu():
        top, winner = unpacked(packed(top, winner))
    else:
        top, winner = lax.optimization_barrier((top.astype(kernel.dtype), winner.astype(jnp.uint8)))
    return top.astype(kernel.dtype), (x, kernel, winner)


def _backward(saved: tuple[jax.Array, ...], grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel, winner = saved
    channels, features = kernel.shape[2:]
    pixels = jnp.stack([p[..., k] for row in windows(x) for p in row for k in range(channels)])
    pixels = pixels.reshape(len(pixels), -1).astype(grad.dtype)

    sums = (_sums_in_blocks if operations.on_cpu() else _sums)(pixels, winner, grad)
    sums = sums.reshape(4, 4, channels, 2, 2, features)
    to_kernel = jnp.stack([sums[i : i + 3, j : j + 3, :, i, j] for i, j in np.ndindex(2, 2)]).sum(0)
    to_input = conv(unpool(winner, grad), kernel[::-1, ::-1].swapaxes(2, 3))
    return to_input.astype(x.dtype), to_kernel.astype(kernel.dtype)


def _sums(pixels: jax.Array, winner: jax.Array, grad: jax.Array) -> jax.Array:
    """(window's pixels, 4 corners x features): each pixel times the gradient where a corner won."""
    won = where_won(
        winner[..., None, :], jnp.arange(4, dtype=jnp.uint8)[:, None], grad[..., None, :]
    )
    return jnp.dot(pixels, won.reshape(pixels.shape[1], -1), preferred_element_type=jnp.float32)


def _sums_in_blocks(pixels: jax.Array, winner: jax.Array, grad: jax.Array) -> jax.Array:
    """`_sums` for a CPU, whose loops vectorise over one corner's pixels, but not over corners."""

    def sums(block: tuple[jax.Array, ...]) -> jax.Array:
        pixels, winner, grad = block
        return jnp.hstack([pixels @ where_won(winner, corner, grad) for corner in range(4)])

    rows, count = grad.shape[1], pixels.shape[1]
    blocks = next((n for n in range(1, rows) if rows % n == 0 and count <= n * _CACHED), rows)
    by_block = [x.reshape(blocks, -1, grad.shape[3]) for x in (winner, grad)]
    return lax.map(sums, (pixels.reshape(len(pixels), blocks, -1).swapaxes(0, 1), *by_block)).sum(0)


conv_pool.defvjp(_forward, _backward)
