"""Convolution and pooling, equal to XLA's own, in the forms that are fastest on each back end.

All images are (batch, rows, columns, channels).
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jax.ad_checkpoint import checkpoint_name

BATCH_AXIS = "batch"
LAYOUT = lax.ConvDimensionNumbers((0, 3, 1, 2), (3, 2, 0, 1), (0, 3, 1, 2))  # NHWC, HWIO, NHWC.
PLAIN = {  # The parameters of a convolution with no strides, dilation or groups.
    "window_strides": (1, 1),
    "lhs_dilation": (1, 1),
    "rhs_dilation": (1, 1),
    "dimension_numbers": LAYOUT,
    "feature_group_count": 1,
    "batch_group_count": 1,
}
KEPT = "kept"  # Names what a gradient needs that is too costly to compute again.

Conv = Callable[..., jax.Array]  # `conv`, or its like in another precision.


def on_cpu() -> bool:
    """Whether to use the forms for a CPU, and not those for an accelerator."""
    return jax.default_backend() == "cpu"


def conv(x: jax.Array, kernel: jax.Array, padding: str = "SAME") -> jax.Array:
    """A convolution with a (rows, columns, inputs, outputs) kernel."""
    return lax.conv_general_dilated(x, kernel, (1, 1), padding, dimension_numbers=LAYOUT)


def max_pool(x: jax.Array) -> jax.Array:
    """2 x 2 max pooling. An odd last row or column is dropped."""
    return _pool(x[:, : x.shape[1] // 2 * 2, : x.shape[2] // 2 * 2])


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
    winner = jnp.where(lower > upper, 2 + jnp.int32(d > c), jnp.int32(b > a))
    return jnp.maximum(upper, lower), winner


def packed(top: jax.Array, winner: jax.Array) -> jax.Array:
    """What `largest` gives as one integer, with the winner in the float32 maximum's last two bits.

    A CPU's loop has one result, so for two it would compute the corners twice.
    """
    return lax.optimization_barrier(lax.bitcast_convert_type(top, jnp.int32) & ~3 | winner)


def unpacked(both: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The inverse of `packed`."""
    return lax.bitcast_convert_type(both & ~3, jnp.float32), both & 3


def where_won(winner: jax.Array, corner: jax.Array | int, grad: jax.Array) -> jax.Array:
    """`grad` where that corner won, and 0 elsewhere."""
    if on_cpu():  # There, XLA vectorises arithmetic better than a choice.
        return grad * jnp.maximum(1 - jnp.abs(winner.astype(grad.dtype) - corner), 0)
    return jnp.where(winner == corner, grad, 0)
