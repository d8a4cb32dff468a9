"""The fast forms against Flax's own layers."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mpo_jax.models.cnn import CNN
from mpo_jax.models.embedding import logits_and_embedding
from mpo_jax.models.fast import operations
from mpo_jax.models.fast.forward import forward
from mpo_jax.models.pano import Pano
from mpo_jax.models.vgg import VGG11
from tests.networks import USERS_NETWORKS, Residual, random_weights

PANO = Pano(6, tuple(np.linspace(10, -30, 16)), 100.0, width=4)
TRAINING = {"rngs": {"dropout": jax.random.key(0)}, "mutable": ["batch_stats"]}


def images_with_sky(shape):
    x = np.random.default_rng(0).random(shape, np.float32)
    x[:, :8, :12] = 0  # Where all four pixels of a pool tie.
    return x


def assert_equals_plain_flax(network, shape, train):
    x = images_with_sky(shape)
    variables = random_weights(network, shape[1:])

    def gradients(apply):
        def loss(params, x):
            logits, _ = apply(network, variables | {"params": params}, x, train, **TRAINING)
            return jnp.sin(3 * logits).sum(), logits

        with jax.default_matmul_precision("highest"):
            return jax.jit(jax.grad(loss, (0, 1), has_aux=True))(variables["params"], x)

    fast, plain = (jax.tree.leaves(gradients(apply)) for apply in (forward, type(network).apply))
    for got, wanted in zip(fast, plain, strict=True):
        scale = np.abs(wanted).max()
        if network == Residual(6):  # A bias before a normalisation has no gradient.
            scale = max(scale, 1)
        assert scale > 0
        np.testing.assert_allclose(got, wanted, atol=1e-5 * scale)


@pytest.mark.parametrize("cpu_forms", [True, False])
@pytest.mark.parametrize("shape", [(1, 12, 16, 1), (3, 12, 16, 1), (2, 8, 16, 2), (2, 9, 14, 1)])
def test_logits_and_gradients_equal_the_plain_form(monkeypatch, cpu_forms, shape):
    monkeypatch.setattr(operations, "on_cpu", lambda: cpu_forms)
    assert_equals_plain_flax(CNN(6), shape, train=False)


@pytest.mark.parametrize(
    ("network", "shape"),
    [(CNN(6), (3, 16, 24, 1)), (CNN(6), (2, 10, 16, 2)), (Residual(6), (2, 9, 22, 2))],
)
def test_the_forms_for_training_equal_the_plain_one(network, shape):
    assert_equals_plain_flax(network, shape, train=True)


def test_pano_gives_a_batch_its_plain_logits():
    x = images_with_sky((2, 16, 32, 1))
    variables = random_weights(PANO, x.shape[1:])
    with jax.default_matmul_precision("highest"):
        fast = jax.jit(lambda x: forward(PANO, variables, x))(x)
        np.testing.assert_allclose(fast, jax.jit(PANO.apply)(variables, x), atol=1e-5)


@pytest.mark.parametrize(
    "between", [lambda x: -x, lambda x: x + np.arange(12.0)[:, None], lambda x: x - x.mean(), abs]
)
def test_a_pool_is_not_moved_past_what_would_change_it(between):
    class Stage(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            return nn.max_pool(between(nn.Conv(2, (3, 3))(x)), (2, 2), (2, 2))

    x, variables = images_with_sky((1, 10, 12, 1)), random_weights(Stage(), (10, 12, 1))
    with jax.default_matmul_precision("highest"):
        both = jax.jit(lambda x: [f(Stage(), variables, x, False) for f in (forward, Stage.apply)])
        np.testing.assert_allclose(*both(x), atol=1e-5)


def training_program(network, dtype="float32"):
    x = images_with_sky((2, 16, 32, 1))
    variables = random_weights(network, x.shape[1:])
    params = jax.tree.map(lambda weight: jnp.asarray(weight, dtype), variables["params"])

    def loss(params):
        return forward(network, variables | {"params": params}, x, True, **TRAINING)[0].sum()

    return jax.jit(jax.grad(loss)).lower(params).as_text()


def test_table_i_trains_with_no_plain_convolution_or_pool_left(monkeypatch):
    monkeypatch.setattr(operations, "on_cpu", lambda: True)
    program = training_program(CNN(6))
    assert "stablehlo.while" in program
    assert "stablehlo.convolution" not in program
    assert "select_and_scatter" not in program


@pytest.mark.parametrize("network", [PANO, Residual(6)])
def test_convolutions_keep_the_standard_layout_and_their_weights_precision(monkeypatch, network):
    monkeypatch.setattr(operations, "on_cpu", lambda: True)
    lines = training_program(network, "bfloat16").splitlines()
    convolutions = [line for line in lines if "stablehlo.convolution" in line]
    assert len(convolutions) >= 8
    for line in convolutions:
        assert "[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]" in line
        assert "xf32>" not in line


@pytest.mark.parametrize(
    ("network", "last_layers"),
    [
        *((kind(3), ["last"]) for kind in USERS_NETWORKS),
        (CNN(3, width=2), ["scores"]),
        (VGG11(3, width=1), ["Dense_1", "Dense_3"]),
    ],
)
def test_the_embedding_is_what_enters_the_last_layer(network, last_layers):
    x, entered = images_with_sky((2, 16, 16, 2)), []
    variables = random_weights(network, x.shape[1:])

    def record(method, args, kwargs, context):
        if context.module.name in last_layers and context.method_name == "__call__":
            entered.append(args[0].reshape(2, -1, args[0].shape[-1]).mean(axis=1))
        return method(*args, **kwargs)

    def plain():
        with nn.intercept_methods(record):
            return network.apply(variables, x, False), jnp.concatenate(entered, axis=1)

    with jax.default_matmul_precision("highest"):
        found = jax.jit(logits_and_embedding, static_argnums=0)(network, variables, x)
        for got, wanted in zip(found, jax.jit(plain)(), strict=True):
            assert got.shape == wanted.shape
            np.testing.assert_allclose(got, wanted, atol=1e-5)
