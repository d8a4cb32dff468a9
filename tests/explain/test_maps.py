"""Do the maps say what they claim to?"""

import jax
import numpy as np
import optax
import pytest

from mpo_jax.explain import gradients
from mpo_jax.explain.maps import all_maps
from mpo_jax.explain.patch import Patch
from mpo_jax.geometry.view import make_view
from mpo_jax.models.cnn import CNN
from mpo_jax.models.registry import ModelSettings
from tests.networks import random_weights

NETWORK, SHAPE, PATCH, FILL = CNN(3), (16, 32, 1), Patch(4), np.float32([0.1])
METHODS = ("importance", "guided_backprop", "saliency", "grad_cam")


def poles_and_rails(count, seed):
    """Noise with a pole (label 0), a rail (1) or nothing (2) somewhere in it."""
    rng = np.random.default_rng(seed)
    images, labels = 0.2 * rng.random((count, *SHAPE), np.float32), np.arange(count) % 3
    for image, label in zip(images, labels, strict=True):
        top, left = rng.integers(10), rng.integers(26)
        rows, columns = ((6, 2), (2, 6), (0, 0))[label]
        image[top : top + rows, left : left + columns] = 1
    return images, labels


@pytest.fixture(scope="module")
def trained():
    images, labels = poles_and_rails(600, seed=0)
    variables = jax.jit(NETWORK.init)(jax.random.key(0), images[:1])
    adam = optax.adam(2e-3)

    @jax.jit
    def step(variables, moments, images, labels):
        def loss(v):
            scores = NETWORK.apply(v, images)
            return optax.softmax_cross_entropy_with_integer_labels(scores, labels).mean()

        updates, moments = adam.update(jax.grad(loss)(variables), moments)
        return optax.apply_updates(variables, updates), moments

    state = variables, adam.init(variables)
    for rows in np.tile(np.arange(600), 3).reshape(-1, 24):
        state = step(*state, images[rows], labels[rows])
    return state[0]


@pytest.fixture(scope="module")
def cases(trained):
    """Unseen images that show something, with their labels and maps."""
    return [
        (image, label, all_maps(NETWORK, trained, image, label, FILL, PATCH).arrays)
        for image, label in zip(*poles_and_rails(18, seed=1), strict=True)
        if label < 2
    ]


@pytest.mark.parametrize("method", METHODS)
def test_hiding_the_top_ranked_pixels_lowers_the_score_faster_than_chance(trained, cases, method):
    rng, apply = np.random.default_rng(0), jax.jit(NETWORK.apply)
    ranked, chance = [], []
    for image, label, maps in cases:
        ranks = np.argsort(np.argsort(-maps[method], axis=None)).reshape(SHAPE)
        for order, curves in (ranks, ranked), (rng.permutation(ranks.ravel()), chance):
            images = [np.where(order.reshape(SHAPE) < n, FILL, image) for n in (0, 24, 48, 96)]
            curves.append(jax.nn.softmax(apply(trained, np.stack(images)))[:, label])
    ranked, chance = np.mean(ranked, axis=0), np.mean(chance, axis=0)
    assert ranked[0] > 0.9
    assert (ranked[1:] < chance[1:] - 0.2).all()


@pytest.mark.parametrize("method", METHODS)
def test_maps_change_when_the_weights_are_randomised(cases, method):
    variables, likeness = random_weights(NETWORK, SHAPE), []
    for image, label, maps in cases[:6]:
        a = maps[method]
        b = all_maps(NETWORK, variables, image, label, FILL, PATCH).arrays[method]
        likeness.append(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-12))
    # Guided backpropagation changes least: it follows an image's edges under any weights.
    assert np.mean(likeness) < (0.8 if method == "guided_backprop" else 0.7)


def test_gradient_matches_a_finite_difference(trained, cases):
    image, label, maps = cases[0]
    slope = np.asarray(gradients.gradient(NETWORK, trained, image, label))
    # In float64, a step can be so small that it crosses no ReLU's or pool's corner.
    step = 1e-7 * slope.astype(float) / np.linalg.norm(slope)
    with jax.enable_x64():
        logits = jax.jit(NETWORK.apply)(trained, np.stack([image - step, image + step]))
    low, high = np.array(logits)[:, label]
    assert (high - low) / 2e-7 == pytest.approx(np.linalg.norm(slope), rel=1e-3)
    tolerance = 0 if jax.default_backend() == "cpu" else 1e-5  # A GPU may add in another order.
    np.testing.assert_allclose(maps["saliency"], abs(slope[..., 0]), rtol=0, atol=tolerance)


def test_guided_backprop_passes_only_positive_gradients_through_every_relu(trained, cases):
    image, label, _ = cases[0]

    def by_sign(negative):
        """Weights that are all positive, except in one layer, and a bias that opens each ReLU."""

        def change(path, leaf):
            if path[-1].key == "bias":
                return np.full_like(leaf, 1e4 if path[-2].key == negative else 1)
            return abs(leaf) * (-1 if path[-2].key == negative else 1)

        return NETWORK, jax.tree.map_with_path(change, trained), image, label

    plain = gradients.gradient(*by_sign(None))[..., 0]
    np.testing.assert_allclose(gradients.guided_backprop(*by_sign(None)), plain, rtol=1e-5)
    for layer in "scores", "hidden", "conv2":
        assert gradients.gradient(*by_sign(layer)).min() < 0
        assert not gradients.guided_backprop(*by_sign(layer)).any()


@pytest.mark.parametrize("name", ["pano", "vgg11"])
@pytest.mark.slow
def test_every_other_network_gives_every_map(name):
    network = ModelSettings(name).network(3, make_view("hdl32e", (32, 32)))
    image = np.random.default_rng(0).random((32, 32, 1), np.float32)
    image[:4] = 0
    variables = random_weights(network, image.shape)
    scores = jax.jit(network.apply)(variables, image[None])[0]
    label = int(scores.argmax())
    maps = all_maps(network, variables, image, label, FILL, Patch(16, 16)).arrays
    for method in METHODS:
        assert maps[method].shape == (32, 32)
        assert np.ptp(maps[method]) > 0
    assert not np.allclose(abs(maps["guided_backprop"]), maps["saliency"])
    image[16:, :16] = FILL
    with jax.default_matmul_precision("highest"):
        hidden = jax.nn.softmax(jax.jit(network.apply)(variables, image[None]))[0, label]
    assert maps["occlusion"][1, 0] == pytest.approx(float(hidden), abs=1e-5)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_all_maps_equal_captums():
    attr, torch = pytest.importorskip("captum.attr"), pytest.importorskip("torch")
    from benchmarks.torch_cnn import from_flax

    image = np.random.default_rng(0).random((16, 28, 2), np.float32)
    image[:5, 10:] = 0  # Sky, where max pooling meets ties.
    variables, fill = random_weights(NETWORK, image.shape), np.float32([0.2, 0.6])
    peer = from_flax(variables, image.shape)
    x = torch.tensor(image).permute(2, 0, 1)[None].contiguous().requires_grad_()
    label = int(peer(x).argmax())
    maps = all_maps(NETWORK, variables, image, label, fill, Patch()).arrays

    def same(ours, theirs):
        theirs = theirs.detach().numpy()
        assert abs(theirs).max() > 1e-3
        np.testing.assert_allclose(ours, theirs, atol=1e-5)

    same(maps["saliency"], attr.Saliency(peer).attribute(x, label)[0].amax(0))
    same(maps["guided_backprop"], attr.GuidedBackprop(peer).attribute(x, label)[0].sum(0))
    cam = attr.LayerGradCam(peer, peer[5]).attribute(x, label, relu_attributions=True)
    same(maps["grad_cam"], attr.LayerAttribution.interpolate(cam, (16, 28), "bilinear")[0, 0])

    def falls(score):
        patch = torch.tensor(fill).reshape(1, 2, 1, 1).expand_as(x)
        return attr.Occlusion(score).attribute(x, (2, 8, 8), None, patch, None, None, 32)[0, 0]

    whole = 1 / (1 + np.exp(-maps["log_odds"]))
    aligned = Patch().spread(whole - maps["occlusion"], image.shape)
    same(aligned, falls(lambda x: peer(x).softmax(1)[:, label]))
    same(maps["importance"], falls(lambda x: peer(x).double().softmax(1)[:, label].logit()))
