"""The network of Nakashima et al. (2017), Table I."""

from collections.abc import Callable

import flax.linen as nn
import jax

from mpo_jax.models.initializers import initializers
from mpo_jax.models.layers import ConvPool, Work, each_image, feature_map

Activation = Callable[[jax.Array], jax.Array]

STAGES = ("conv1", "conv2")


class Features(nn.Module):
    """The first four rows of Table I: (N, H, W, C) panoramas to (N, H / 4, W / 4, 32) maps."""

    init_like: str = "flax"
    relu: Activation = nn.relu
    work: Work = "one"

    def __call__(self, x: jax.Array) -> jax.Array:
        for name in STAGES:
            x = self.stage(x, name)
        return x

    @nn.compact
    def stage(self, x: jax.Array, name: str, padding: str = "SAME") -> jax.Array:
        """One convolution, its ReLU and its pooling."""
        layer = ConvPool(32, self.work, name=name, **initializers(self.init_like, 9 * x.shape[-1]))
        return self.relu(layer(x, padding))


class CNN(nn.Module):
    """(N, H, W, C) panoramas to (N, categories) scores before the softmax.

    Attributes:
      categories: How many there are.
      init_like: Whose default initialisation to use: "flax" or "torch".
      relu: The activation. Guided backpropagation swaps in one with another gradient.
    """

    categories: int
    init_like: str = "flax"
    relu: Activation = nn.relu

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        work: Work = "train" if train else "batch" if len(x) > 1 else "one"
        x = each_image(Features(self.init_like, self.relu, work, name="features"), x, train)
        x = feature_map(self, x).reshape(len(x), -1)
        x = nn.Dense(128, name="hidden", **initializers(self.init_like, x.shape[-1]))(x)
        return self.head(x, train)

    @nn.compact
    def head(self, x: jax.Array, train: bool = False) -> jax.Array:
        """The scores from the first dense layer's (..., 128) sums."""
        x = self.relu(nn.Dropout(0.5, deterministic=not train)(x))
        return nn.Dense(self.categories, name="scores", **initializers(self.init_like, 128))(x)
