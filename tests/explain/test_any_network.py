"""A user's plain Flax module gets each map that it can give."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mpo_jax.explain import gradients
from mpo_jax.explain.maps import all_maps
from mpo_jax.explain.patch import Patch
from mpo_jax.models.layers import feature_map
from tests.networks import Perceptron, Residual, Transformer, random_weights

IMAGE = np.random.default_rng(0).random((8, 16, 1), np.float32)


@pytest.mark.parametrize(
    ("network", "left_out"),
    [(Transformer(3), {"guided_backprop"}), (Perceptron(3), {"guided_backprop", "grad_cam"})],
)
def test_a_map_that_cannot_be_given_is_left_out(network, left_out):
    variables = random_weights(network, IMAGE.shape)
    maps = all_maps(network, variables, IMAGE, 0, np.zeros(1), Patch(4, 4))
    assert set(maps.left_out) == left_out
    assert "has no ReLU" in maps.left_out["guided_backprop"]
    for name in {"importance", "saliency", "grad_cam"} - left_out:
        assert maps.arrays[name].shape == (8, 16)
        assert np.ptp(maps.arrays[name]) > 0


def test_grad_cam_finds_the_last_map():
    """After a mean and one dense layer, it is the class activation map of Zhou et al. (2016)."""
    network = Residual(3)
    variables = random_weights(network, IMAGE.shape)
    with jax.default_matmul_precision("highest"):
        _, sown = jax.jit(lambda x: network.apply(variables, x, False, mutable=True))(IMAGE[None])
    (last,) = np.array(sown["intermediates"]["map"][0])
    maps = last @ variables["params"]["last"]["kernel"] / last[..., 0].size
    label = int(maps.max(axis=(0, 1)).argmax())
    expected = jax.image.resize(np.maximum(maps[..., label], 0), (8, 16), "bilinear")
    assert np.ptp(expected) > 0.01
    found = gradients.grad_cam(network, variables, IMAGE, label)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_marked_map_takes_the_last_ones_place():
    class Marked(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            return nn.Conv(2, (1, 1))(feature_map(self, 2 * x)).mean(axis=(1, 2))

    layer = {"kernel": np.float32([[[[3, 1]]]]), "bias": np.float32([-5, 0])}
    found = gradients.grad_cam(Marked(), {"params": {"Conv_0": layer}}, IMAGE, 0)
    np.testing.assert_allclose(found, 2 * IMAGE[..., 0] * 3 / IMAGE.size, rtol=1e-5)


class Layers(nn.Module):
    activation: object

    @nn.compact
    def __call__(self, x, train):
        x = self.activation(nn.Dense(32)(x.reshape(len(x), -1)))
        x = self.activation(nn.Dense(32)(x))
        return nn.Dense(2)(x)


@pytest.mark.parametrize(
    "relu", [nn.relu, lambda x: jnp.maximum(0, x), jax.checkpoint(lambda x: x.clip(0))]
)
def test_guided_backprop_finds_a_relu_however_it_is_written(relu):
    variables = random_weights(Layers(relu), IMAGE.shape)
    (w1, b1), (w2, b2), (w3, _) = ((p["kernel"], p["bias"]) for p in variables["params"].values())
    first = np.maximum(IMAGE.ravel() @ w1 + b1, 0)
    second = np.maximum(first @ w2 + b2, 0)
    expected = w1 @ ((first > 0) * np.maximum(w2 @ ((second > 0) * np.maximum(w3[:, 1], 0)), 0))
    assert abs(expected).max() > 0.01
    found = gradients.guided_backprop(Layers(relu), variables, IMAGE, 1)
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-6)


def in_a_scan(x):
    return nn.relu(jax.lax.fori_loop(0, 2, lambda _, x: nn.relu(x) - 0.1, x))


def in_an_open_loop(x):
    return jax.lax.while_loop(lambda x: x.max() > 0.1, lambda x: x / 2, x)


@pytest.mark.parametrize(
    ("activation", "method", "cause"),
    [
        (nn.softplus, gradients.guided_backprop, "has no ReLU"),
        (in_a_scan, gradients.guided_backprop, "inside a loop"),
        (in_an_open_loop, gradients.saliency, "no saliency, as JAX cannot differentiate"),
    ],
)
def test_no_map_is_given_in_part(activation, method, cause):
    network = Layers(activation)
    with pytest.raises(gradients.Unavailable, match=cause):
        method(network, random_weights(network, IMAGE.shape), IMAGE, 0)
