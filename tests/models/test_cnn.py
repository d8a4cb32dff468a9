import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mpo_jax.models.cnn import CNN
from tests.networks import random_weights


def table_i(params, x):
    """In NumPy, with each sum written out."""
    for name in "conv1", "conv2":
        layer, (n, rows, columns, _) = params["features"][name], x.shape
        x = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
        taps = np.ndindex(3, 3)
        x = sum(x[:, i : i + rows, j : j + columns] @ layer["kernel"][i, j] for i, j in taps)
        x = np.maximum(x + layer["bias"], 0).reshape(n, rows // 2, 2, columns // 2, 2, -1)
        x = x.max(axis=(2, 4))
    x = x.reshape(len(x), -1) @ params["hidden"]["kernel"] + params["hidden"]["bias"]
    return np.maximum(x, 0) @ params["scores"]["kernel"] + params["scores"]["bias"]


def test_has_the_parameters_of_table_i():
    shapes = jax.eval_shape(CNN(6).init, jax.random.key(0), jnp.zeros((1, 32, 384, 1)))
    by_hand = (9 * 32 + 32) + (9 * 32 * 32 + 32) + (8 * 96 * 32 * 128 + 128) + (128 * 6 + 6)
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == by_hand


def test_computes_table_i():
    x = np.random.default_rng(0).random((2, 8, 12, 2), np.float32)
    variables = random_weights(CNN(6), x.shape[1:])
    with jax.default_matmul_precision("highest"):
        logits = jax.jit(CNN(6).apply)(variables, x)
    np.testing.assert_allclose(logits, table_i(variables["params"], x), atol=1e-5)


def test_torch_initialisation_is_uniform_within_one_over_the_root_of_the_fan_in():
    params = jax.jit(CNN(6, "torch").init)(jax.random.key(0), jnp.zeros((1, 8, 16, 1)))["params"]
    for layer, fan_in in ((params["features"]["conv2"], 288), (params["hidden"], 256)):
        for weights in layer.values():
            assert 0.8 < np.abs(weights).max() * fan_in**0.5 <= 1
        assert np.std(layer["kernel"]) == pytest.approx((3 * fan_in) ** -0.5, rel=0.03)
