"""The network for any cloud: one tower reads it from the side, and one from above."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from mpo_jax.geometry.panorama import OVERHEAD_SCALE
from mpo_jax.geometry.points.grid import REACH
from mpo_jax.models.layers import conv, feature_map


class Polar(nn.Module):
    """(N, 64, 128, 3) images from `Panorama.both_views` to (N, categories) logits.

    In training each tower gives logits of its own, (2, N, categories), and so learns alone. Where
    real clouds mislead one view, the other can then still be right.

    Attributes:
      categories: How many there are.
      dropout: The share of each tower's pooled features that a training step drops.
      width: The channels of the first layers. Later ones have two and three times as many.
    """

    categories: int
    dropout: float = 0.2
    width: int = 32

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        embeddings = []
        for x in jnp.split(feature_map(self, PolarFeatures(self.width, name="features")(x)), 2, 1):  # noqa: B020
            x = jnp.concatenate([x.mean(axis=2), x.max(axis=2)], axis=-1).reshape(len(x), -1)
            x = nn.Dropout(self.dropout, deterministic=not train)(nn.LayerNorm()(x))
            embeddings.append(nn.relu(nn.Dense(3 * self.width)(x)))
        side, above = embeddings
        if train:
            side, above = jnp.stack([2 * side, 0 * side]), jnp.stack([0 * above, 2 * above])
        last = nn.Dense(self.categories, kernel_init=nn.initializers.zeros, name="logits")
        return last(jnp.concatenate([side, above], axis=-1))


class PolarFeatures(nn.Module):
    """Both towers' maps, one over the other as in the input: (N, 8, 16, 3 x width)."""

    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        side, above = jnp.split(x, 2, axis=1)
        side = Tower(self.width, name="side")(_side_planes(side))
        return jnp.concatenate([side, Tower(self.width, name="above")(_planes_above(above))], 1)


class Tower(nn.Module):
    """Convolutions round the circle, down to an eighth of the rows and columns."""

    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = jnp.concatenate(_corners(x), axis=-1)
        # Each row has its own height or distance, which a convolution could not tell.
        rows = self.param("rows", nn.initializers.zeros, (x.shape[1], 1, self.width))
        first = nn.Dense(self.width, use_bias=False, kernel_init=nn.initializers.he_normal())
        x = nn.relu(conv(nn.relu(first(x) + rows), self.width, wrap=True))
        for width in (2 * self.width, 3 * self.width):
            x = nn.relu(conv(sum(_corners(x)) / 4, width, wrap=True))  # type: ignore[arg-type]
            x = nn.relu(x + conv(x, width, wrap=True) / 2)
        return x


def _side_planes(image: jax.Array) -> jax.Array:
    """The distance, how rough it is along the row, and how far it steps from the row above."""
    depth, hit, observed = jnp.unstack(image, axis=-1)
    metres = jnp.maximum(depth * REACH, 0.3)
    log = jnp.log(metres)
    bend = jnp.roll(log, 1, axis=2) + jnp.roll(log, -1, axis=2) - 2 * log
    rough = jnp.roll(hit, 1, axis=2) * jnp.roll(hit, -1, axis=2) * jnp.tanh(10 * jnp.abs(bend))
    step = jnp.roll(hit, 1, axis=1) * jnp.tanh(2 * jnp.abs(metres - jnp.roll(metres, 1, axis=1)))
    return jnp.stack([observed, hit, *(hit * p for p in (log / 1.5 - 1.5, rough, step))], axis=-1)


def _planes_above(image: jax.Array) -> jax.Array:
    """The lowest point on the scale of a kerb and of a crown, the highest, and what is between."""
    lowest, highest, filled = jnp.unstack(image * OVERHEAD_SCALE, axis=-1)
    planes = (lowest / 0.4, lowest / 3, highest / 3, filled / 4)
    # Not `nn.soft_sign`, whose custom gradient in JAX 0.12 would part the two towers on a CPU.
    squashed = (2 * (p / (jnp.abs(p) + 1)) for p in planes)
    return jnp.stack([jnp.minimum(filled, 1), *squashed], axis=-1)


def _corners(x: jax.Array) -> list[jax.Array]:
    """The four pixels of each 2 x 2 block."""
    blocks = x.reshape(len(x), x.shape[1] // 2, 2, x.shape[2] // 2, 2, -1)
    return [blocks[:, :, row, :, column] for row in (0, 1) for column in (0, 1)]
