"""The VGG11 of Nakashima et al. (Advanced Robotics, 2018)."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from mpo_jax.models.layers import conv, feature_map

_STAGES = ((1,), (2,), (4, 4), (8, 8), (8, 8))  # Each convolution's channels, in widths.


class VGG11(nn.Module):
    """(N, H, W, C) panoramas to (N, categories) logits, from one network for each channel.

    The softmax of the logits is the mean of the networks' own. In training, the logits are
    (C, N, categories), so that each network learns alone.

    Attributes:
      categories: How many there are.
      wrap: Whether the convolutions are circular.
      row_pooling: Whether the maximum along each row replaces the fifth pooling.
      dropout: The share of hidden units that each training step drops.
      width: The channels of the first convolution. The other layers scale with it.
    """

    categories: int
    wrap: bool = True
    row_pooling: bool = True
    dropout: float = 0.5
    width: int = 64

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        maps = [self._features(x[..., c : c + 1], train) for c in range(x.shape[-1])]
        joined = feature_map(self, jnp.concatenate(maps, axis=-1))
        logits = jnp.stack([self._head(m, train) for m in jnp.split(joined, len(maps), axis=-1)])
        if train:
            return logits
        return logits[0] if len(logits) == 1 else nn.logsumexp(nn.log_softmax(logits), axis=0)

    def _features(self, x: jax.Array, train: bool) -> jax.Array:
        for stage, factors in enumerate(_STAGES):
            x = nn.max_pool(x, (2, 2), strides=(2, 2)) if stage else x
            for factor in factors:
                x = self._norm_relu(conv(x, factor * self.width, self.wrap, use_bias=False), train)
        return x

    def _head(self, x: jax.Array, train: bool) -> jax.Array:
        x = x.max(axis=2) if self.row_pooling else nn.max_pool(x, (2, 2), strides=(2, 2))
        x = nn.Dense(8 * self.width, use_bias=False)(x.reshape(len(x), -1))
        x = nn.Dropout(self.dropout, deterministic=not train)(self._norm_relu(x, train))
        return nn.Dense(self.categories, use_bias=False)(x)

    def _norm_relu(self, x: jax.Array, train: bool) -> jax.Array:
        return nn.relu(nn.BatchNorm(not train, momentum=0.9, dtype=x.dtype)(x))
