import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mpo_jax.models.cnn import CNN, Features
from mpo_jax.models.fast import operations
from mpo_jax.models.layers import each_image


def plain_features(params, x):
    for name in ("conv1", "conv2"):
        x = nn.Conv(32, (3, 3)).apply({"params": params[name]}, x)
        x = nn.max_pool(nn.relu(x), (2, 2), (2, 2))
    return x


def plain_scores(params, x):
    """Table I in its own order, from Flax's layers."""
    x = plain_features(params["features"], x)
    x = nn.relu(nn.Dense(128).apply({"params": params["hidden"]}, x.reshape(len(x), -1)))
    return nn.Dense(6).apply({"params": params["scores"]}, x)


def test_has_the_parameters_of_table_i():
    shapes = jax.eval_shape(CNN(6).init, jax.random.key(0), jnp.zeros((1, 32, 384, 1)))
    by_hand = (9 * 32 + 32) + (9 * 32 * 32 + 32) + (8 * 96 * 32 * 128 + 128) + (128 * 6 + 6)
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == by_hand


def assert_same_gradients(ours, plain, params, x):
    def gradients(function):
        loss = jax.value_and_grad(lambda p, x: jnp.sin(3 * function(p, x)).sum(), (0, 1))
        with jax.default_matmul_precision("highest"):
            return jax.tree.leaves(jax.jit(loss)(params, x))

    for got, wanted in zip(gradients(ours), gradients(plain), strict=True):
        assert np.abs(wanted).max() > 0
        np.testing.assert_allclose(got, wanted, atol=1e-5 * np.abs(wanted).max())


def images_with_sky(shape):
    x = np.random.default_rng(0).random(shape, np.float32)
    x[:, :8, :12] = 0  # Where all four pixels of a pool tie.
    return x


@pytest.mark.parametrize("cpu_forms", [True, False])
@pytest.mark.parametrize("shape", [(1, 12, 16, 1), (3, 12, 16, 1), (2, 8, 16, 2), (2, 9, 14, 1)])
def test_scores_and_gradients_equal_the_plain_form(monkeypatch, cpu_forms, shape):
    monkeypatch.setattr(operations, "on_cpu", lambda: cpu_forms)
    x = images_with_sky(shape)
    params = jax.jit(CNN(6, "torch").init)(jax.random.key(0), x)["params"]
    assert_same_gradients(lambda p, x: CNN(6).apply({"params": p}, x), plain_scores, params, x)


@pytest.mark.parametrize("shape", [(3, 16, 24, 1), (2, 10, 16, 2)])
def test_the_forms_for_training_equal_the_plain_one(shape):
    class Training(nn.Module):
        @nn.compact
        def __call__(self, x):
            return each_image(Features("torch", work="train", name="features"), x, recompute=True)

    x = images_with_sky(shape)
    params = jax.jit(Features("torch").init)(jax.random.key(0), x)["params"]
    assert_same_gradients(
        lambda p, x: Training().apply({"params": {"features": p}}, x), plain_features, params, x
    )


def test_a_wrapped_convolution_equals_flaxs_circular_one():
    rng = np.random.default_rng(0)
    x, kernel = rng.random((2, 4, 6, 3), np.float32), rng.random((3, 3, 3, 5), np.float32) - 0.5

    def plain(x, kernel):
        tall = jnp.pad(x, ((0, 0), (1, 1), (0, 0), (0, 0)))
        layer = nn.Conv(5, (3, 3), padding="CIRCULAR", use_bias=False)
        return layer.apply({"params": {"kernel": kernel}}, tall)[:, 1:-1]

    with jax.default_matmul_precision("highest"):
        ours, theirs = (
            jax.jit(jax.value_and_grad(lambda x, k, f=f: jnp.sin(f(x, k)).sum(), (0, 1)))(x, kernel)
            for f in (lambda x, k: operations.conv(x, k, wrap=True), plain)
        )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), ours, theirs)


def test_torch_initialisation_is_uniform_within_one_over_the_root_of_the_fan_in():
    params = jax.jit(CNN(6, "torch").init)(jax.random.key(0), jnp.zeros((1, 8, 16, 1)))["params"]
    for layer, fan_in in ((params["features"]["conv2"], 288), (params["hidden"], 256)):
        for weights in layer.values():
            assert 0.8 < np.abs(weights).max() * fan_in**0.5 <= 1
        assert np.std(layer["kernel"]) == pytest.approx((3 * fan_in) ** -0.5, rel=0.03)
