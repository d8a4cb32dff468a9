"""Convolution and pooling, equal to XLA's own, in the forms that are fastest on each back end.

All images are (batch, rows, columns, channels).
"""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jax.ad_checkpoint import checkpoint_name

KEPT = "kept"  # Names what a gradient needs that is too costly to compute again.


def on_cpu() -> bool:
    """Whether to use the forms for a CPU, and not those for an accelerator."""
    return jax.default_backend() == "cpu"


def conv(x: jax.Array, kernel: jax.Array, wrap: bool = False) -> jax.Array:
    """A 3 x 3 convolution in the kernel's precision, padded with zeros or, sideways, wrapped."""
    x, sides = x.astype(kernel.dtype), 0 if wrap else 1
    if wrap:
        x = jnp.concatenate([x[:, :, -1:], x, x[:, :, :1]], axis=2)
    return _conv(x, kernel, sides) if on_cpu() else correlate(x, kernel, 1, sides)


def max_pool(x: jax.Array) -> jax.Array:
    """2 x 2 max pooling. An odd last row or column is dropped."""
    return _pool(x[:, : x.shape[1] // 2 * 2, : x.shape[2] // 2 * 2])


def correlate(x: jax.Array, kernel: jax.Array, ends: int, sides: int) -> jax.Array:
    """A convolution with so many rows of zeros at each end, and columns at each side."""
    padding, layout = ((ends, ends), (sides, sides)), ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, (1, 1), padding, dimension_numbers=layout)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _conv(x: jax.Array, kernel: jax.Array, sides: int) -> jax.Array:
    return correlate(x, kernel, 1, sides)


def _conv_backward(sides: int, saved: tuple[jax.Array, ...], grad: jax.Array) -> tuple:
    # Inside a loop, XLA's own kernel gradient misses the optimized CPU routine and runs 60 times
    # slower. Spelt as a forward convolution in the standard layout, it reaches that routine.
    x, kernel = saved
    padded = jnp.pad(x, ((0, 0), (1, 1), (sides, sides), (0, 0)))
    to_input = correlate(grad, kernel[::-1, ::-1].swapaxes(2, 3), 1, 2 - sides)
    to_kernel = correlate(padded.transpose(3, 1, 2, 0), grad.transpose(1, 2, 0, 3), 0, 0)
    return to_input, to_kernel.transpose(1, 2, 0, 3)


_conv.defvjp(lambda x, kernel, sides: (_conv(x, kernel, sides), (x, kernel)), _conv_backward)


def _corners(x: jax.Array) -> list[jax.Array]:
    n, rows, columns, channels = x.shape
    x = x.reshape(n, rows // 2, 2, columns // 2, 2, channels)
    return [x[:, :, i, :, j] for i in (0, 1) for j in (0, 1)]


@jax.custom_vjp
def _pool(x: jax.Array) -> jax.Array:
    a, b, c, d = _corners(x)
    return jnp.maximum(jnp.maximum(a, b), jnp.maximum(c, d))


def _pool_forward(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    # One byte that says which corner won replaces the slow gradient of `reduce_window`.
    top, winner = largest(*_corners(x))
    return checkpoint_name((top, winner.astype(jnp.uint8)), KEPT)


def unpool(winner: jax.Array, grad: jax.Array) -> jax.Array:
    """The gradient before pooling: that of each pooled pixel, at the corner that won."""
    n, rows, columns, channels = grad.shape
    corner = jnp.arange(4, dtype=jnp.uint8).reshape(2, 1, 2, 1)
    spread = jnp.where(winner[:, :, None, :, None] == corner, grad[:, :, None, :, None], 0)
    return spread.reshape(n, 2 * rows, 2 * columns, channels)


_pool.defvjp(_pool_forward, lambda winner, grad: (unpool(winner, grad),))


def windows(x: jax.Array) -> list[list[jax.Array]]:
    """[i][j] is pixel i, j of the 4 x 4 window that each pooled pixel of a convolution sees."""
    n, rows, columns, channels = x.shape
    padded = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    pairs = padded.reshape(n, rows // 2 + 1, 2, columns // 2 + 1, 2, channels)
    spans = (slice(0, -1), slice(0, -1), slice(1, None), slice(1, None))
    return [[pairs[:, spans[i], i % 2, spans[j], j % 2] for j in range(4)] for i in range(4)]


def largest(a: jax.Array, b: jax.Array, c: jax.Array, d: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The maximum of a pool's four corners, and the number of the first that has it."""
    upper, lower = jnp.maximum(a, b), jnp.maximum(c, d)
    winner = jnp.where(lower > upper, jnp.where(d > c, 3, 2), jnp.where(b > a, 1, 0))
    return jnp.maximum(upper, lower), winner


def where_won(winner: jax.Array, corner: jax.Array | int, grad: jax.Array) -> jax.Array:
    """`grad` where that corner won, and 0 elsewhere."""
    if on_cpu():  # There, XLA vectorises arithmetic better than a choice.
        return grad * jnp.maximum(1 - jnp.abs(winner.astype(grad.dtype) - corner), 0)
    return jnp.where(winner == corner, grad, 0)
