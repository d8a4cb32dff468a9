"""The network of Nakashima et al. (2017), Table I."""

import flax.linen as nn
import jax

from mpo_jax.models.initializers import initializers


class Features(nn.Module):
    """The first four rows of Table I: (N, H, W, C) panoramas to (N, H / 4, W / 4, width) maps."""

    width: int
    init_like: str

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for name in "conv1", "conv2":
            init = initializers(self.init_like, fan_in=9 * x.shape[-1])
            x = nn.relu(nn.Conv(self.width, (3, 3), name=name, **init)(x))
            x = nn.max_pool(x, (2, 2), strides=(2, 2))
        return x


class CNN(nn.Module):
    """(N, H, W, C) panoramas to (N, categories) logits.

    Attributes:
      categories: How many there are.
      init_like: Whose default initialisation to use: "flax" or "torch".
      dropout: The share of hidden units that each training step drops.
      width: The channels of each convolution. The hidden layer has four times as many units.
    """

    categories: int
    init_like: str = "flax"
    dropout: float = 0.5
    width: int = 32

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        x = Features(self.width, self.init_like, name="features")(x).reshape(len(x), -1)
        x = nn.Dense(4 * self.width, name="hidden", **initializers(self.init_like, x.shape[-1]))(x)
        x = nn.relu(nn.Dropout(self.dropout, deterministic=not train)(x))
        init = initializers(self.init_like, x.shape[-1])
        return nn.Dense(self.categories, name="scores", **init)(x)
