"""The fast forms against Flax's own layers."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from mpo_jax.models.cnn import CNN
from mpo_jax.models.embedding import logits_and_embedding
from mpo_jax.models.fast import operations, winograd
from mpo_jax.models.fast.by_image import PIECE
from mpo_jax.models.fast.forward import forward
from mpo_jax.models.pano import Pano
from mpo_jax.models.polar import Polar
from mpo_jax.models.vgg import VGG11
from tests.networks import USERS_NETWORKS, AllConvolutions, Residual, random_weights

PANO = Pano(6, tuple(np.linspace(10, -30, 16)), 100.0, width=4)
TRAINING = {"rngs": {"dropout": jax.random.key(0)}, "mutable": ["batch_stats"]}
by_image = functools.partial(forward, by_image=True)


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr("mpo_jax.models.fast.by_image._PRODUCTS_A_PIECE", 1)


def images_with_sky(shape):
    x = np.random.default_rng(0).random(shape, np.float32)
    x[:, :8, :12] = 0  # Where all four pixels of a pool tie.
    return x


def assert_equals_plain_flax(network, shape, train, fast=forward):
    x = images_with_sky(shape)
    variables = random_weights(network, shape[1:])

    def gradients(apply):
        def loss(params, x):
            logits, _ = apply(network, variables | {"params": params}, x, train, **TRAINING)
            return jnp.sin(3 * logits).sum(), logits

        with jax.default_matmul_precision("highest"):
            # Training takes no gradient of the images, which tied pixels would leave open.
            wanted = 0 if train else (0, 1)
            return jax.jit(jax.grad(loss, wanted, has_aux=True))(variables["params"], x)

    ours, plain = (jax.tree.leaves(gradients(apply)) for apply in (fast, type(network).apply))
    for got, wanted in zip(ours, plain, strict=True):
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
    [
        (CNN(6), (3, 16, 24, 1)),
        (CNN(6, width=4), (35, 12, 16, 1)),  # The last piece is smaller.
        (CNN(6), (2, 10, 16, 2)),
        (Residual(6), (2, 9, 22, 2)),
        (PANO, (2, 16, 32, 1)),
        (AllConvolutions(6), (3, 10, 14, 1)),
    ],
)
def test_the_forms_for_training_equal_the_plain_one(network, shape):
    assert_equals_plain_flax(network, shape, train=True, fast=by_image)


def test_winograds_form_gives_a_batch_the_plain_gradients():
    rng = np.random.default_rng(0)
    x, kernel = (rng.standard_normal(shape, np.float32) for shape in [(2, 4, 12, 3), (3, 3, 3, 5)])

    def plain(x, kernel):
        return nn.max_pool(operations.conv(x, kernel), (2, 2), (2, 2))

    def gradients(form):
        return jax.jit(jax.grad(lambda *both: jnp.sin(form(*both)).sum(), (0, 1)))(x, kernel)

    with jax.default_matmul_precision("highest"):
        fast = functools.partial(winograd.conv_pool, operations.conv)
        for got, wanted in zip(gradients(fast), gradients(plain), strict=True):
            np.testing.assert_allclose(got, wanted, atol=3e-4)


BETWEEN_CONVOLUTIONS = {
    "centred": lambda x: x - x.mean(axis=0),
    "normalised": lambda x: (x - x.mean(axis=(0, 1, 2))) / x.std(),
    "summed to a column": lambda x: x + x.sum(axis=(0, 2, 3))[:, None, None, None],
    "reversed": lambda x: x[::-1],
    "rolled": lambda x: jnp.roll(x, 1, axis=0),
    "running sum": lambda x: x.cumsum(axis=0),
    "images for rows": lambda x: x.swapaxes(0, 1),
    "sums for images": lambda x: x + x.sum(axis=0)[..., None],
    "stacked": lambda x: jnp.stack(list(x)[::-1]),
    "product": lambda x: jnp.tensordot(x, np.tri(4, dtype="f"), (0, 0)),
    "pooled": lambda x: lax.reduce_window(x, 0.0, lax.add, (3, 1, 1, 1), (1,) * 4, "SAME"),
    "shifted": lambda x: lax.pad(x, 0.0, [(1, -1, 0)] + [(0, 0, 0)] * 3),
    "weighed by image": lambda x: x * np.arange(4.0, dtype="f")[:, None, None, None],
    "spread": lambda x: x * jnp.broadcast_to(jnp.arange(4.0), x.shape),
    "chosen": lambda x: jnp.where(x > 0, x, 0.5) + nn.softplus(x[:, ::-1]),
}


@pytest.mark.parametrize("name", BETWEEN_CONVOLUTIONS)
def test_images_that_a_network_mixes_stay_mixed(name):
    """Every axis has the length of the batch, so no shape tells them apart."""

    class Mixing(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            return nn.Conv(4, (1, 3))(BETWEEN_CONVOLUTIONS[name](nn.Conv(4, (3, 1))(x)))

    x = np.random.default_rng(0).random((4, 4, 4, 4), np.float32)
    variables = random_weights(Mixing(), x.shape[1:], images=4)
    with jax.default_matmul_precision("highest"):
        both = jax.jit(
            lambda x: [f(Mixing(), variables, x, True) for f in (by_image, Mixing.apply)]
        )
        np.testing.assert_allclose(*both(x), atol=1e-5)


@jax.custom_jvp
def relu(x):
    """A ReLU by name and by value, whose gradient leaks."""
    return jnp.maximum(x, 0)


relu.defjvps(lambda change, result, x: change * jnp.where(x > 0, 1, 0.3))


def with_ones_as_factor_and_kernel(x):
    ones, cut = jnp.ones((3, 3, 3, 3)), nn.Conv(3, (8, 10), padding="VALID")(x)
    return operations.conv(cut * ones, ones) / 50


UNUSUAL_LAYERS = {
    "own gradient": lambda x: relu(nn.Conv(2, (3, 3))(x)),
    "own gradient, pooled": lambda x: nn.max_pool(relu(nn.Conv(2, (3, 3))(x)), (2, 2), (2, 2)),
    "one image for all": lambda x: nn.Conv(2, (3, 3))(jnp.full(x.shape, x.mean())),
    "complex": lambda x: abs(nn.Conv(2, (3, 3))(x * (1 + 2j))),
    "a constant in two roles": with_ones_as_factor_and_kernel,
}


@pytest.mark.parametrize("name", UNUSUAL_LAYERS)
def test_unusual_layers_keep_their_plain_gradients(name):
    class Unusual(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            return UNUSUAL_LAYERS[name](x).mean(axis=(1, 2))

    assert_equals_plain_flax(Unusual(), (3, 10, 12, 1), train=True, fast=by_image)


@pytest.mark.parametrize("stride", [1, 2])
def test_a_convolution_may_sum_in_a_wider_type_than_its_inputs(stride):
    class Widening(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            wide = functools.partial(lax.conv_general_dilated, preferred_element_type="float32")
            return nn.Conv(1, (1, 1), stride, dtype="bfloat16", conv_general_dilated=wide)(x)

    x, variables = np.ones((3, 4, 4, 1), np.float32), random_weights(Widening(), (4, 4, 1))
    grads = jax.jit(jax.grad(lambda v: by_image(Widening(), v, x, True).sum()))(variables)
    assert grads["params"]["Conv_0"]["kernel"].item() == 3 * 16 / stride**2


@pytest.mark.parametrize(
    ("network", "shape", "parts"),
    [
        (CNN(6), (16, 32, 1), 1),
        (PANO, (16, 32, 1), 1),
        (Polar(6, width=2), (64, 128, 3), 1),
        (VGG11(6, width=1), (16, 32, 1), 9),  # Each batch normalisation ends one.
    ],
)
def test_all_convolutions_run_in_sixteen_pieces(monkeypatch, network, shape, parts):
    monkeypatch.setattr(operations, "on_cpu", lambda: True)
    variables, x = random_weights(network, shape), jnp.zeros((64, *shape))
    steps = jax.make_jaxpr(lambda x: by_image(network, variables, x, True, **TRAINING))(x).eqns
    assert [step.params.get("name") for step in steps].count(PIECE) == 16 * parts
    assert "conv_general_dilated" not in {step.primitive.name for step in steps}


def test_pano_gives_a_batch_its_plain_logits():
    x = images_with_sky((2, 16, 32, 1))
    variables = random_weights(PANO, x.shape[1:])
    with jax.default_matmul_precision("highest"):
        fast = jax.jit(lambda x: by_image(PANO, variables, x))(x)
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


@pytest.mark.parametrize(("columns", "pieces"), [(384, 16), (12, 7), (4, 2)])
def test_little_work_is_cut_into_fewer_pieces(monkeypatch, columns, pieces):
    """Each column of a batch costs 64 x 32 x 9 x (32 + 32 x 32 / 4) = 5.3 million products."""
    monkeypatch.undo()
    monkeypatch.setattr(operations, "on_cpu", lambda: True)
    variables, x = random_weights(CNN(6), (32, columns, 1)), jnp.zeros((64, 32, columns, 1))
    steps = jax.make_jaxpr(lambda x: by_image(CNN(6), variables, x))(x).eqns
    assert [step.params.get("name") for step in steps].count(PIECE) == pieces


def training_program(network, dtype="float32"):
    x = images_with_sky((2, 16, 32, 1))
    variables = random_weights(network, x.shape[1:])
    params = jax.tree.map(lambda weight: jnp.asarray(weight, dtype), variables["params"])

    def loss(params):
        return by_image(network, variables | {"params": params}, x, True, **TRAINING)[0].sum()

    return jax.jit(jax.grad(loss)).lower(params).as_text()


def test_table_i_trains_with_no_plain_convolution_or_pool_left(monkeypatch):
    monkeypatch.setattr(operations, "on_cpu", lambda: True)
    program = training_program(CNN(6))
    assert "stablehlo.while" in program
    convolutions = [line for line in program.splitlines() if "stablehlo.convolution" in line]
    assert len(convolutions) >= 18
    assert not any("tensor<3x3x" in line for line in convolutions)
    assert "select_and_scatter" not in program


@pytest.mark.parametrize("network", [PANO, Residual(6)])
def test_convolutions_keep_the_standard_layout_and_their_weights_precision(monkeypatch, network):
    monkeypatch.setattr(operations, "on_cpu", lambda: True)
    lines = training_program(network, "bfloat16").splitlines()
    convolutions = [line for line in lines if "stablehlo.convolution" in line]
    assert len(convolutions) >= 6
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


@pytest.mark.parametrize("seed", range(12))
def test_a_convolution_of_any_size_strides_and_padding_keeps_its_gradients(seed):
    rng = np.random.default_rng(seed)
    size, strides = rng.integers(1, (6, 4), (2, 2)).T.tolist()
    padding = rng.integers(-1, 5, (2, 2)).tolist()

    class One(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            return nn.Conv(3, size, strides, [tuple(ends) for ends in padding])(x)

    x = rng.standard_normal((2, *rng.integers(7, 12, 2), 2), np.float32)
    network, variables = One(), random_weights(One(), x.shape[1:])

    def gradients(apply):
        loss = jax.grad(lambda v, x: jnp.sin(apply(network, v, x, True)).sum(), (0, 1))
        return jax.tree.leaves(jax.jit(loss)(variables, x))

    with jax.default_matmul_precision("highest"):
        for got, wanted in zip(gradients(forward), gradients(One.apply), strict=True):
            np.testing.assert_allclose(got, wanted, atol=2e-4)
