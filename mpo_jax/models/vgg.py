"""The VGG11 of Nakashima et al. (Advanced Robotics, 2018)."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from mpo_jax.models.cnn import Activation
from mpo_jax.models.fast.operations import max_pool
from mpo_jax.models.layers import Conv, feature_map

_STAGES = ((64,), (128,), (256, 256), (512, 512), (512, 512))


class VGG11(nn.Module):
    """(N, H, W, C) panoramas to (N, categories) scores, from one network for each channel.

    The softmax of the scores is the mean of the networks' own. In training, the scores are
    (C, N, categories), so that each network learns alone.

    Attributes:
      categories: How many there are.
      wrap: Whether the convolutions are circular.
      row_pooling: Whether the maximum along each row replaces the fifth pooling.
      relu: The activation.
    """

    categories: int
    wrap: bool = True
    row_pooling: bool = True
    relu: Activation = nn.relu

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        maps = [self._features(x[..., c : c + 1], train) for c in range(x.shape[-1])]
        joined = feature_map(self, jnp.concatenate(maps, axis=-1))
        scores = jnp.stack([self._head(m, train) for m in jnp.split(joined, len(maps), axis=-1)])
        if train:
            return scores
        return scores[0] if len(scores) == 1 else nn.logsumexp(nn.log_softmax(scores), axis=0)

    def _features(self, x: jax.Array, train: bool) -> jax.Array:
        for stage, widths in enumerate(_STAGES):
            x = max_pool(x) if stage else x
            for width in widths:
                x = self._norm_relu(Conv(width, self.wrap)(x), train)
        return x

    def _head(self, x: jax.Array, train: bool) -> jax.Array:
        x = x.max(axis=2) if self.row_pooling else max_pool(x)
        x = self._norm_relu(nn.Dense(512, use_bias=False)(x.reshape(len(x), -1)), train)
        x = nn.Dropout(0.5, deterministic=not train)(x)
        return nn.Dense(self.categories, use_bias=False)(x)

    def _norm_relu(self, x: jax.Array, train: bool) -> jax.Array:
        return self.relu(nn.BatchNorm(not train, momentum=0.9, dtype=x.dtype)(x))
