import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mpo_jax.models import operations
from mpo_jax.models.cnn import CNN


def plain_scores(params, x):
    """Table I in its own order, from Flax's layers."""
    for name in ("conv1", "conv2"):
        x = nn.Conv(32, (3, 3)).apply({"params": params["features"][name]}, x)
        x = nn.max_pool(nn.relu(x), (2, 2), (2, 2))
    x = nn.relu(nn.Dense(128).apply({"params": params["hidden"]}, x.reshape(len(x), -1)))
    return nn.Dense(6).apply({"params": params["scores"]}, x)


def test_has_the_parameters_of_table_i():
    shapes = jax.eval_shape(CNN(6).init, jax.random.key(0), jnp.zeros((1, 32, 384, 1)))
    by_hand = (9 * 32 + 32) + (9 * 32 * 32 + 32) + (8 * 96 * 32 * 128 + 128) + (128 * 6 + 6)
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == by_hand


@pytest.mark.parametrize("cpu_forms", [True, False])
@pytest.mark.parametrize("shape", [(3, 8, 12, 1), (2, 8, 16, 2), (2, 9, 14, 1)])
def test_scores_and_gradients_equal_the_plain_form(monkeypatch, cpu_forms, shape):
    monkeypatch.setattr(operations, "on_cpu", lambda: cpu_forms)
    x = np.random.default_rng(0).random(shape, np.float32)
    x[:, :4, :8] = 0  # The sky, where all four pixels of a pool tie.
    params = jax.jit(CNN(6, "torch").init)(jax.random.key(0), x)["params"]

    def gradients(scores):
        loss = jax.value_and_grad(lambda p, x: jnp.sin(3 * scores(p, x)).sum(), (0, 1))
        with jax.default_matmul_precision("highest"):
            return jax.tree.leaves(jax.jit(loss)(params, x))

    ours = gradients(lambda p, x: CNN(6).apply({"params": p}, x))
    for got, wanted in zip(ours, gradients(plain_scores), strict=True):
        assert np.abs(wanted).max() > 0
        np.testing.assert_allclose(got, wanted, atol=1e-5 * np.abs(wanted).max())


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
