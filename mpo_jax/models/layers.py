"""Layers that compute what Flax's own do, faster.

All images are (batch, rows, columns, channels).
"""

from typing import Literal

import flax.linen as nn
import jax
from jax import lax
from jax.sharding import PartitionSpec

from mpo_jax.models.fast import operations, thin, winograd

BATCH_AXIS = "batch"
FEATURE_MAP = "feature_map"

# What a network is traced for: one image, as in an export; a batch's scores; or a training.
Work = Literal["one", "batch", "train"]


class ConvPool(nn.Module):
    """A 3 x 3 convolution with zero padding, then 2 x 2 max pooling.

    A bias and a ReLU commute with the maximum, so they follow it, on a quarter of the pixels.
    """

    features: int
    work: Work = "one"
    kernel_init: nn.initializers.Initializer = nn.linear.default_kernel_init
    bias_init: nn.initializers.Initializer = nn.initializers.zeros

    @nn.compact
    def __call__(self, x: jax.Array, padding: str = "SAME") -> jax.Array:
        """With "VALID" padding, `x` is a window of an image and brings its own border."""
        kernel = self.param("kernel", self.kernel_init, (3, 3, x.shape[-1], self.features))
        bias = self.param("bias", self.bias_init, (self.features,))
        if padding == "SAME":
            return conv_pool(x, kernel, self.work) + bias
        return operations.max_pool(operations.correlate(x, kernel, 0, 0)) + bias


def conv_pool(x: jax.Array, kernel: jax.Array, work: Work) -> jax.Array:
    """`max_pool(conv(x, kernel))`. Each faster form compiles longer, so needs work to pay off."""
    _, rows, columns, channels = x.shape
    if work != "one" and rows % 2 == columns % 2 == 0:
        if channels <= 2:
            return thin.conv_pool(x, kernel)
        if work == "train" and operations.on_cpu() and kernel.dtype == "float32":
            return winograd.conv_pool(x, kernel)
    return operations.max_pool(operations.conv(x, kernel))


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
        kernel = self.param("kernel", nn.initializers.he_normal(), shape)
        x = operations.conv(x, kernel, self.wrap)
        return x + self.param("bias", nn.initializers.zeros, shape[-1:]) if self.use_bias else x


def each_image(module: nn.Module, images: jax.Array, recompute: bool = False) -> jax.Array:
    """`module(images)`. A CPU takes one image at a time, so that activations stay in its cache.

    With `recompute`, it keeps only what is named `operations.KEPT` for the gradient. A thin first
    layer is computed again faster than it is stored.
    """
    if module.is_initializing() or len(images) == 1 or not operations.on_cpu():
        return module(images)
    unbound, variables = module.unbind()

    def one(variables: dict, image: jax.Array) -> jax.Array:
        return unbound.apply(variables, image[None])[0]  # type: ignore[index]

    if recompute:
        policy = jax.checkpoint_policies.save_only_these_names(operations.KEPT)
        one = jax.checkpoint(one, prevent_cse=False, policy=policy)

    def mapped(variables: dict, images: jax.Array) -> jax.Array:
        return lax.map(lambda image: one(variables, image), images)

    if jax.sharding.get_abstract_mesh().size > 1:  # Each device loops over its own images.
        shards = PartitionSpec(BATCH_AXIS)
        specs = (PartitionSpec(), shards)
        mapped = jax.shard_map(mapped, in_specs=specs, out_specs=shards, check_vma=False)
    return mapped(dict(variables), images)
