"""Convolution and pooling by Winograd's F(4, 3) along the rows, for training on a CPU.

Four neighbours in a row are A' [(G k) * (B' d)] for their six inputs d (Lavin and Gray, 2016): 6
products in place of 12, and the same in both gradients. Each product is a 3 x 1 convolution. In
two dimensions there would be fewer still, but the sums round them would outgrow the cache.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.ad_checkpoint import checkpoint_name

from mpo_jax.models.fast.gradients import kernel_gradient
from mpo_jax.models.fast.operations import KEPT, Conv, largest, packed, unpacked, where_won

_A = np.array([*np.vander([0, 1, -1, 2, -2], 4, increasing=True), [0, 0, 0, 1]])
_B = np.array(
    [
        [4, 0, 0, 0, 0, 0],
        [0, -4, 4, -2, 2, 4],
        [-5, -4, -4, -1, -1, 0],
        [0, 1, -1, 2, -2, -5],
        [1, 1, 1, 1, 1, 0],
        [0, 0, 0, 0, 0, 1],
    ]
)
_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def conv_pool(conv: Conv, x: jax.Array, kernel: jax.Array) -> jax.Array:
    """`max_pool(conv(x, kernel))` of images with even rows, and columns in fours."""
    return _forward(conv, x, kernel)[0]


def _forward(conv: Conv, x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, tuple[Any, ...]]:
    n, rows, columns, _ = x.shape
    pairs = zip(_inputs(x), _kernels(kernel), strict=True)
    products = [conv(*pair, "VALID").reshape(n, rows // 2, 2, columns // 4, -1) for pair in pairs]
    upper, lower = (_times(_A.T, [product[:, :, i] for product in products]) for i in (0, 1))
    pools = [packed(*largest(*upper[j : j + 2], *lower[j : j + 2])) for j in (0, 2)]
    pools = checkpoint_name(pools, KEPT)
    tops, winners = zip(*map(unpacked, pools), strict=True)
    return jnp.concatenate(tops, 3).reshape(n, rows // 2, columns // 2, -1), (x, kernel, winners)


def _backward(conv: Conv, saved: tuple[Any, ...], grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel, winners = saved
    n, rows, columns, _ = x.shape
    grads = jnp.split(grad.reshape(n, rows // 2, columns // 4, -1), 2, axis=3)
    row = np.array([0, 2])[:, None, None]  # The number of each row's first corner.
    to_outputs = [
        where_won(winner[:, :, None], row + j, grad[:, :, None]).reshape(n, rows, columns // 4, -1)
        for winner, grad in zip(winners, lax.optimization_barrier(grads), strict=True)
        for j in (0, 1)
    ]
    to_products = lax.optimization_barrier(_times(_A, to_outputs))
    turned = _kernels(kernel[::-1].swapaxes(2, 3))
    to_inputs = [conv(*pair) for pair in zip(to_products, turned, strict=True)]
    to_kernels = [kernel_gradient(*pair) for pair in zip(_inputs(x), to_products, strict=True)]
    return _overlapped(to_inputs), jnp.concatenate(_times(_G.T, to_kernels), axis=1)


conv_pool.defvjp(_forward, _backward)


def _times(matrix: np.ndarray, vector: Sequence[Any]) -> list[jax.Array]:
    """A product with a vector of arrays, as sums that XLA fuses."""

    def combined(weights: list[float]) -> jax.Array:
        terms = (v if w == 1 else w * v for w, v in zip(weights, vector, strict=True) if w)
        return functools.reduce(operator.add, terms)

    return [combined(weights) for weights in matrix.tolist()]


def _inputs(x: jax.Array) -> list[jax.Array]:
    """B' d: six of (N, rows + 2, columns / 4, channels)."""
    n, rows, columns, channels = x.shape
    padded = lax.optimization_barrier(jnp.pad(x, ((0, 0), (1, 1), (1, 3), (0, 0))))
    fours = padded.reshape(n, rows + 2, -1, 4, channels)
    return _times(_B.T, [fours[:, :, j // 4 :][:, :, : columns // 4, j % 4] for j in range(6)])


def _kernels(kernel: jax.Array) -> list[jax.Array]:
    """G k: six of (3, 1, channels, features)."""
    return _times(_G, jnp.split(kernel, 3, axis=1))


def _overlapped(to_inputs: list[jax.Array]) -> jax.Array:
    """The transpose of `_inputs`, without the padding."""
    first, last = to_inputs[0], to_inputs[5]
    n, rows, _, channels = first.shape
    before = jnp.pad(last[:, :, :-1], ((0, 0), (0, 0), (1, 0), (0, 0)))
    after = jnp.pad(first[:, :, 1:], ((0, 0), (0, 0), (0, 1), (0, 0)))
    after, before = lax.optimization_barrier((after, before))
    weights = np.column_stack([[0, 0, 0, _B[0, 0]], _B[1:5], [_B[5, 5], 0, 0, 0]])
    parts = zip(weights.T.astype(np.float32), [after, *to_inputs, before], strict=True)
    total = sum(weight[:, None] * part[:, :, :, None] for weight, part in parts)
    return lax.optimization_barrier(total).reshape(n, rows, -1, channels)
