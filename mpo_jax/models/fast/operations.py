"""Convolution and pooling, equal to XLA's own, in the forms that are fastest on each back end.

All images are (batch, rows, columns, channels).
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.ad_checkpoint import checkpoint_name

from mpo_jax.models.tracing import CONVOLUTION, Trace

BATCH_AXIS = "batch"
LAYOUT = lax.ConvDimensionNumbers((0, 3, 1, 2), (3, 2, 0, 1), (0, 3, 1, 2))  # NHWC, HWIO, NHWC.
KEPT = "kept"  # Names what a gradient needs that is too costly to compute again.


def on_cpu() -> bool:
    """Whether to use the forms for a CPU, and not those for an accelerator."""
    return jax.default_backend() == "cpu"


def conv(x: jax.Array, kernel: jax.Array, padding: str = "SAME") -> jax.Array:
    """A convolution with a (rows, columns, inputs, outputs) kernel."""
    return lax.conv_general_dilated(x, kernel, (1, 1), padding, dimension_numbers=LAYOUT)


def max_pool(x: jax.Array) -> jax.Array:
    """2 x 2 max pooling. An odd last row or column is dropped."""
    return _pool(x[:, : x.shape[1] // 2 * 2, : x.shape[2] // 2 * 2])


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def with_fast_gradient(plain: Callable[..., jax.Array], x: jax.Array, kernel: jax.Array) -> Any:
    """The convolution `plain(x, kernel)`, for a CPU.

    Inside a loop, XLA's own gradients miss the optimized routine and run 60 times slower. As
    convolutions in the standard layout, they reach it.
    """
    return plain(x, kernel)


def _conv_backward(plain: Callable[..., jax.Array], saved: tuple, grad: jax.Array) -> tuple:
    trace = Trace(jax.vjp(plain, *saved)[1], grad)
    convs = [op for op in trace.operations if op.primitive.name == CONVOLUTION]
    forms = {op.outvars[0]: functools.partial(_in_standard_layout, **op.params) for op in convs}
    return trace.run(grad, forms)[0]


def _in_standard_layout(x: jax.Array, kernel: jax.Array, **params: Any) -> jax.Array:
    given, space = params["dimension_numbers"], range(x.ndim - 2)
    image = (0, x.ndim - 1, *(axis + 1 for axis in space))
    standard = lax.ConvDimensionNumbers(image, (x.ndim - 1, x.ndim - 2, *space), image)
    x = jnp.moveaxis(x, given.lhs_spec, standard.lhs_spec)
    kernel = jnp.moveaxis(kernel, given.rhs_spec, standard.rhs_spec)
    result = lax.conv_general_dilated_p.bind(x, kernel, **params | {"dimension_numbers": standard})
    return jnp.moveaxis(result, standard.out_spec, given.out_spec)


with_fast_gradient.defvjp(lambda plain, *inputs: (plain(*inputs), inputs), _conv_backward)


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
