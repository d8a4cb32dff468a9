import itertools

import jax
import numpy as np
import pytest

from mpo_jax.geometry.view import make_view
from mpo_jax.models.pano import surface_planes
from mpo_jax.models.registry import ModelSettings
from tests.networks import random_weights


def network(name="pano", shape=(32, 384), **settings):
    return ModelSettings(name, **settings).network(6, make_view("hdl32e", shape))


def cost(name):
    image = jax.ShapeDtypeStruct((1, 32, 384, 1), np.float32)
    variables = jax.eval_shape(network(name).init, jax.random.key(0), image)
    lowered = jax.jit(network(name).apply).lower(variables, image)
    flops = (lowered.cost_analysis() or lowered.compile().cost_analysis())["flops"]
    return sum(leaf.size for leaf in jax.tree.leaves(variables["params"])), flops


def test_is_small_beside_the_published_networks():
    (parameters, flops), (cnn_parameters, _), (_, vgg_flops) = map(cost, ("pano", "cnn", "vgg11"))
    assert parameters < cnn_parameters / 10
    assert flops < vgg_flops / 25


def test_vgg11_has_the_published_parameters():
    widths = (1, 64, 128, 256, 256, 512, 512, 512, 512)
    convolutions = sum(9 * a * b + 2 * b for a, b in itertools.pairwise(widths))
    assert cost("vgg11")[0] == convolutions + (2 * 512 * 512 + 2 * 512) + 512 * 6


@pytest.mark.parametrize("name", ["cnn", "pano", "vgg11"])
def test_width_and_dropout_are_fields(name):
    x = np.random.default_rng(0).random((8, 32, 32, 1), np.float32)
    narrow = network(name, (32, 32)).clone(width=2)
    variables = random_weights(narrow, x.shape[1:])
    kernels = [leaf for leaf in jax.tree.leaves(variables) if leaf.ndim == 4]
    assert kernels[0].shape[-1] == 2
    assert max(kernel.shape[-1] for kernel in kernels) == {"cnn": 2, "pano": 4, "vgg11": 16}[name]

    def draws_numbers(module):
        options = {"rngs": {"dropout": jax.random.key(0)}, "mutable": ["batch_stats"]}
        program = jax.make_jaxpr(lambda x: module.apply(variables, x, True, **options))(x)
        return "random_bits" in str(program)

    assert draws_numbers(narrow)
    assert not draws_numbers(narrow.clone(dropout=0))


def test_vgg11_averages_the_softmax_of_a_network_for_each_channel():
    x = np.random.default_rng(0).random((1, 32, 32, 2), np.float32)
    vgg = network("vgg11", (32, 32))
    shapes = jax.eval_shape(vgg.init, jax.random.key(0), x)
    rng = np.random.default_rng(0)
    variables = {
        "params": jax.tree.map(lambda s: rng.random(s.shape, "f") * 0.2 - 0.1, shapes["params"]),
        "batch_stats": jax.tree.map(lambda s: np.full(s.shape, 0.01, "f"), shapes["batch_stats"]),
    }
    scores, kept = jax.jit(lambda v: vgg.apply(v, x, capture_intermediates=True))(variables)
    each = [jax.nn.softmax(kept["intermediates"][f"Dense_{n}"]["__call__"][0]) for n in (1, 3)]
    assert np.abs(each[0] - each[1]).max() > 1e-3
    np.testing.assert_allclose(jax.nn.softmax(scores), (each[0] + each[1]) / 2, atol=1e-6)


@pytest.mark.parametrize(
    ("without", "ignores"), [((), True), (("wrap",), False), (("pooling",), False)]
)
def test_ignores_a_turn_by_its_stride(without, ignores):
    x = np.random.default_rng(0).uniform(-0.1, 0.5, (1, 16, 64, 1)).astype("f")
    pano = network(shape=(16, 64), without=without)
    turned = np.concatenate([x, np.roll(x, 24, axis=2)])
    scores = jax.jit(pano.apply)(random_weights(pano, x.shape[1:]), turned)
    assert np.allclose(scores[0], scores[1], atol=1e-3) == ignores


@pytest.mark.parametrize("mounted", [0.6, 2.4])
def test_planes_of_flat_ground_inside_a_round_wall(mounted):
    elevations = np.radians(np.linspace(10, -30, 21))
    to_wall = 9 / np.cos(elevations)
    to_ground = np.where(elevations < 0, mounted / np.abs(np.sin(elevations) + 1e-12), np.inf)
    metres = np.tile(np.minimum(to_wall, to_ground)[None, :, None], (1, 1, 8)).astype("f")
    metres[0, 0, 3] = 0

    planes = np.array(surface_planes(metres, elevations))[:, 0]
    _, height, _, upright, rough = planes[..., 0]
    above_ground = np.maximum(9 * np.tan(elevations) + mounted, 0)
    np.testing.assert_allclose(height, np.tanh(above_ground / 1.5), atol=2e-3)
    assert upright[0] == pytest.approx(1, abs=0.02)
    assert upright[-2] == pytest.approx(-1, abs=0.02)
    np.testing.assert_allclose(rough, 0, atol=1e-4)
    assert not planes[:, 0, 3].any()
