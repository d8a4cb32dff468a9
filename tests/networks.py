"""Networks as a user writes them: plain Flax, with no default for `train`."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


def random_weights(network, shape, seed=0, images=1):
    """Weights for a network and an image shape. Unlike Flax's own, no bias is zero."""
    rng = np.random.default_rng(seed)

    def draw(path, leaf):
        if path[-1].key in ("var", "scale"):
            return rng.uniform(0.5, 1.5, leaf.shape).astype(np.float32)
        spread = (2 / np.prod(leaf.shape[:-1])) ** 0.5 if leaf.ndim > 1 else 0.2
        return rng.normal(0, spread, leaf.shape).astype(np.float32)

    image = np.zeros((images, *shape), np.float32)
    shapes = jax.eval_shape(lambda: network.init(jax.random.key(0), image, False))
    return jax.tree.map_with_path(draw, shapes)


class Residual(nn.Module):
    categories: int

    @nn.compact
    def __call__(self, x, train):
        x = nn.Conv(4, (3, 5), strides=(1, 2), padding="CIRCULAR")(x)
        x = nn.max_pool(nn.relu(nn.BatchNorm(not train)(x)), (3, 3), (2, 2), "SAME")
        y = nn.Conv(4, (3, 3), kernel_dilation=2, feature_group_count=2)(x)
        y = nn.GroupNorm(2)(y)
        y *= nn.sigmoid(nn.Conv(4, (1, 1))(y.mean(axis=(1, 2), keepdims=True)))
        x = nn.avg_pool(jnp.maximum(x + y, 0), (2, 2), (2, 2))
        self.sow("intermediates", "map", x)
        return nn.Dense(self.categories, name="last")(x.mean(axis=(1, 2)))


class Transformer(nn.Module):
    categories: int

    @nn.compact
    def __call__(self, x, train):
        x = nn.Conv(8, (4, 4), strides=4)(x).reshape(len(x), -1, 8)
        token = self.param("token", nn.initializers.zeros, (1, 1, 8))
        x = jnp.concatenate([jnp.tile(token, (len(x), 1, 1)), x], axis=1)
        x += nn.MultiHeadDotProductAttention(2)(nn.LayerNorm()(x))
        x += nn.Dense(8)(nn.gelu(nn.Dense(16)(nn.RMSNorm()(x))))
        return nn.Dense(self.categories, name="last")(x[:, 0])


class Perceptron(nn.Module):
    categories: int

    @nn.compact
    def __call__(self, x, train):
        x = nn.tanh(nn.Dense(5)(jnp.maximum(x, 0).reshape(len(x), -1)))
        return nn.Dense(self.categories, name="last")(nn.Dropout(0.1, deterministic=not train)(x))


class AllConvolutions(nn.Module):
    categories: int

    @nn.compact
    def __call__(self, x, train):
        x = nn.relu(nn.max_pool(nn.Conv(4, (3, 3))(x), (2, 2), (2, 2)))
        x = nn.remat(nn.Conv)(4, (3, 3))(x)
        x = nn.silu(nn.ConvTranspose(3, (3, 3), strides=(1, 2))(x))
        return nn.Conv(self.categories, (1, 1), name="last")(x).mean(axis=(1, 2))


USERS_NETWORKS = (Residual, Transformer, Perceptron, AllConvolutions)
