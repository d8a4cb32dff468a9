import jax
import numpy as np
import pytest


@pytest.fixture(scope="session")
def random_weights():
    """Weights for a network and an image shape. Unlike Flax's own, no bias is zero."""

    def make(network, shape, seed=0):
        rng = np.random.default_rng(seed)

        def draw(path, leaf):
            if path[-1].key in ("var", "scale"):
                return rng.uniform(0.5, 1.5, leaf.shape).astype(np.float32)
            spread = (2 / np.prod(leaf.shape[:-1])) ** 0.5 if leaf.ndim > 1 else 0.2
            return rng.normal(0, spread, leaf.shape).astype(np.float32)

        image = np.zeros((1, *shape), np.float32)
        return jax.tree.map_with_path(draw, jax.eval_shape(network.init, jax.random.key(0), image))

    return make
