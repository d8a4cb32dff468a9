"""What the networks need beyond Flax's own layers. Images are (batch, rows, columns, channels)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name

FEATURE_MAP = "feature_map"


def feature_map(network: nn.Module, x: jax.Array) -> jax.Array:
    """Returns `x`, marked as the (N, h, w, channels) map that Grad-CAM reads.

    Without a mark, it reads the network's last map.
    """
    return checkpoint_name(x, FEATURE_MAP)


def wrap_columns(x: jax.Array) -> jax.Array:
    """Adds to each side the column from the other, as the two meet behind the sensor."""
    return jnp.concatenate([x[:, :, -1:], x, x[:, :, :1]], axis=2)


def conv(x: jax.Array, features: int, wrap: bool, use_bias: bool = True) -> jax.Array:
    """A new 3 x 3 convolution, initialised for a ReLU. With `wrap`, the columns form a circle."""
    padding, init = (1, 0 if wrap else 1), nn.initializers.he_normal()
    layer = nn.Conv(features, (3, 3), padding=padding, use_bias=use_bias, kernel_init=init)
    return layer(wrap_columns(x) if wrap else x)
