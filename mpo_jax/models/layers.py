"""Layers that compute what Flax's own do, in the forms that are fastest on each back end.

All images are (batch, rows, columns, channels).
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import PartitionSpec

BATCH_AXIS = "batch"
FEATURE_MAP = "feature_map"


def on_cpu() -> bool:
    """Whether to use the CPU forms. On an accelerator, XLA's own are the faster."""
    return jax.default_backend() == "cpu"


class ConvPool(nn.Module):
    """A 3 x 3 convolution with zero padding, then 2 x 2 max pooling.

    A bias and a ReLU commute with the maximum, so they follow it, on a quarter of the pixels.
    """

    features: int
    kernel_init: nn.initializers.Initializer = nn.linear.default_kernel_init
    bias_init: nn.initializers.Initializer = nn.initializers.zeros

    @nn.compact
    def __call__(self, x: jax.Array, padding: str = "SAME") -> jax.Array:
        """With "VALID" padding, `x` is a window of an image and brings its own border."""
        kernel = self.param("kernel", self.kernel_init, (3, 3, x.shape[-1], self.features))
        bias = self.param("bias", self.bias_init, (self.features,))
        x = conv(x, kernel) if padding == "SAME" else _correlate(x, kernel, 0, 0)
        return max_pool(x) + bias


def feature_map(network: nn.Module, x: jax.Array) -> jax.Array:
    """Returns `x`, marked as the network's last (N, h, w, channels) map, which Grad-CAM reads."""
    if network.is_initializing():
        return x
    network.sow("intermediates", FEATURE_MAP, x)
    return network.perturb(FEATURE_MAP, x)


class Conv(nn.Module):
    """A 3 x 3 convolution, initialised for a ReLU. With `wrap`, its columns form a circle."""

    features: int
    wrap: bool
    use_bias: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = (3, 3, x.shape[-1], self.features)
        x = conv(x, self.param("kernel", nn.initializers.he_normal(), shape), self.wrap)
        return x + self.param("bias", nn.initializers.zeros, shape[-1:]) if self.use_bias else x


def each_image(module: nn.Module, images: jax.Array) -> jax.Array:
    """`module(images)`. A CPU takes one image at a time, so that activations stay in its cache."""
    if module.is_initializing() or len(images) == 1 or not on_cpu():
        return module(images)
    unbound, variables = module.unbind()

    def mapped(variables: dict, images: jax.Array) -> jax.Array:
        return lax.map(lambda image: unbound.apply(variables, image[None])[0], images)  # type: ignore[index]

    if jax.sharding.get_abstract_mesh().size > 1:  # Each device loops over its own images.
        shards = PartitionSpec(BATCH_AXIS)
        specs = (PartitionSpec(), shards)
        mapped = jax.shard_map(mapped, in_specs=specs, out_specs=shards, check_vma=False)
    return mapped(dict(variables), images)


def conv(x: jax.Array, kernel: jax.Array, wrap: bool = False) -> jax.Array:
    """A 3 x 3 convolution in the kernel's precision, padded with zeros or, sideways, wrapped."""
    x, sides = x.astype(kernel.dtype), 0 if wrap else 1
    if wrap:
        x = jnp.concatenate([x[:, :, -1:], x, x[:, :, :1]], axis=2)
    return _conv(x, kernel, sides) if on_cpu() else _correlate(x, kernel, 1, sides)


def max_pool(x: jax.Array) -> jax.Array:
    """2 x 2 max pooling. An odd last row or column is dropped."""
    return _pool(x[:, : x.shape[1] // 2 * 2, : x.shape[2] // 2 * 2])


def _correlate(x: jax.Array, kernel: jax.Array, ends: int, sides: int) -> jax.Array:
    """With so many rows of zeros at each end, and columns at each side."""
    padding, layout = ((ends, ends), (sides, sides)), ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, (1, 1), padding, dimension_numbers=layout)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _conv(x: jax.Array, kernel: jax.Array, sides: int) -> jax.Array:
    return _correlate(x, kernel, 1, sides)


def _conv_backward(sides: int, saved: tuple[jax.Array, ...], grad: jax.Array) -> tuple:
    # Inside a loop, XLA's own kernel gradient misses the optimized CPU routine and runs 60 times
    # slower. Spelt as a forward convolution in the standard layout, it reaches that routine.
    x, kernel = saved
    padded = jnp.pad(x, ((0, 0), (1, 1), (sides, sides), (0, 0)))
    to_input = _correlate(grad, kernel[::-1, ::-1].swapaxes(2, 3), 1, 2 - sides)
    to_kernel = _correlate(padded.transpose(3, 1, 2, 0), grad.transpose(1, 2, 0, 3), 0, 0)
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
    # The first of equals wins, as it does there.
    a, b, c, _ = _corners(x)
    top = _pool(x)
    winner = jnp.where(a == top, 0, jnp.where(b == top, 1, jnp.where(c == top, 2, 3)))
    return top, winner.astype(jnp.uint8)


def _pool_backward(winner: jax.Array, grad: jax.Array) -> tuple[jax.Array]:
    n, rows, columns, channels = grad.shape
    corner = jnp.arange(4, dtype=jnp.uint8).reshape(2, 1, 2, 1)
    spread = jnp.where(winner[:, :, None, :, None] == corner, grad[:, :, None, :, None], 0)
    return (spread.reshape(n, 2 * rows, 2 * columns, channels),)


_pool.defvjp(_pool_forward, _pool_backward)
