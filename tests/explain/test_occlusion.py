import jax
import numpy as np
import pytest
from scipy.special import softmax

from mpo_jax.errors import InputError
from mpo_jax.explain import incremental
from mpo_jax.explain.budget import is_heavy, plan_maps, quick_patch
from mpo_jax.explain.maps import log_odds
from mpo_jax.explain.occlusion import full_scan, occlusion
from mpo_jax.explain.patch import Patch
from mpo_jax.models.cnn import CNN
from mpo_jax.models.vgg import VGG11
from tests.networks import random_weights

NETWORK = CNN(3)


def one_by_one(variables, image, fill, patch):
    """Paints the patch on a copy of the image for each place."""
    height, width, _ = image.shape
    tops = range(0, height - patch.size + 1, patch.stride)
    lefts = range(0, width if patch.wrap else width - patch.size + 1, patch.stride)
    images = np.tile(image, (len(tops), len(lefts), 1, 1, 1))
    for i, top in enumerate(tops):
        for j, left in enumerate(lefts):
            for column in range(left, left + patch.size):
                images[i, j, top : top + patch.size, column % width] = fill
    with jax.default_matmul_precision("highest"):
        scores = jax.jit(NETWORK.apply)(variables, images.reshape(-1, *image.shape))
    return softmax(scores, axis=-1).reshape(len(tops), len(lefts), -1)


@pytest.mark.parametrize(
    ("shape", "patch", "is_incremental"),
    [
        ((16, 32, 1), Patch(), True),
        ((15, 27, 2), Patch(5, 1, wrap=True), True),  # Pooling drops a row and a column, twice.
        ((13, 22, 1), Patch(1, 3), True),
        ((18, 41, 1), Patch(10, 7, wrap=True), True),
        ((6, 15, 1), Patch(6, 1, wrap=True), True),  # The two parts come as close as they may.
        ((8, 12, 2), Patch(7, 2, wrap=True), False),
    ],
)
def test_equals_painting_each_place(shape, patch, is_incremental):
    rng = np.random.default_rng(0)
    image, fill = rng.random(shape, np.float32), rng.random(shape[2], np.float32)
    variables = random_weights(NETWORK, shape)
    expected = one_by_one(variables, image, fill, patch)
    assert np.ptp(expected, axis=(0, 1)).max() > 0.01
    assert incremental.applies(NETWORK, shape, patch) == is_incremental
    np.testing.assert_allclose(
        occlusion(NETWORK, variables, image, fill, patch), expected, atol=1e-5
    )


def test_the_two_forms_agree_at_the_papers_size():
    image = np.random.default_rng(0).random((32, 384, 1), np.float32)
    inputs = NETWORK, random_weights(NETWORK, image.shape), image, np.float32([0.1])
    scores = occlusion(*inputs, Patch())
    assert scores.shape == (25, 377, 3)
    np.testing.assert_allclose(scores[::7, ::7], full_scan(*inputs, Patch(8, 7)), atol=1e-5)


@pytest.mark.parametrize("scan", ["full", "incremental"])
def test_memory_is_bounded_at_dense_size(scan):
    image, fill = np.zeros((192, 576, 1), np.float32), np.zeros(1, np.float32)
    variables = jax.eval_shape(NETWORK.init, jax.random.key(0), image[None])
    if scan == "full":
        program = full_scan.lower(NETWORK, variables, image, fill, Patch())
    else:
        unhidden = incremental._unhidden.eval_shape(variables, image)
        program = incremental._band.lower(
            NETWORK, Patch(), variables, *unhidden, fill, np.arange(4)
        )
    # All 105,265 hidden images at once would take 47 GB.
    assert program.compile().memory_analysis().temp_size_in_bytes < 300e6


def test_spread_averages_the_places_that_hide_a_pixel():
    values = np.float32([[1, 2, 6]])
    np.testing.assert_allclose(Patch(2).spread(values, (2, 4)), [[1, 1.5, 4, 6]] * 2)
    np.testing.assert_allclose(Patch(2, wrap=True).spread(values, (2, 3)), [[3.5, 1.5, 4]] * 2)
    np.testing.assert_allclose(Patch(1, 2).spread(values, (1, 5)), [[1, np.nan, 2, np.nan, 6]])


def test_log_odds_still_move_where_the_softmax_has_reached_one():
    scores = softmax(np.float32([[40, 0], [30, 0], [0, 200]]), axis=1)
    assert scores[0, 0] == scores[1, 0] == 1
    np.testing.assert_allclose(log_odds(scores, 0)[:2], [40, 30], rtol=1e-6)
    assert np.isfinite(log_odds(scores, 0)).all()


def test_quick_patches():
    assert quick_patch(NETWORK, (32, 384)) == Patch(8, 1)
    assert quick_patch(NETWORK, (192, 576)) == Patch(8, 2)
    assert quick_patch(NETWORK, (4, 16)) == Patch(4, 1)
    assert quick_patch(VGG11(3), (32, 384)) == Patch(8, 8)
    assert quick_patch(VGG11(3), (32, 384), size=4).size == 4
    for shape in (32, 384), (192, 576):
        patch = quick_patch(VGG11(3), shape)
        tops, lefts = patch.places(shape)
        assert len(tops) * len(lefts) <= 256
        assert patch.stride <= patch.size


@pytest.mark.parametrize(
    ("network", "shape", "plan", "heavy"),
    [
        (NETWORK, (32, 384, 1), (Patch(8, 2), 6, 6), False),
        (NETWORK, (192, 576, 1), (Patch(8, 8), 6, 6), False),
        (NETWORK, (4, 8, 1), (Patch(2, 2), 6, 6), False),
        # A pass takes 3 to 4 GFLOP, so one map of 48 places takes about half of the work.
        (VGG11(3), (32, 384, 1), (Patch(16, 16), 2, 6), True),
        (VGG11(3), (192, 576, 1), (Patch(96, 96), 0, 2), True),
    ],
)
def test_six_scans_share_the_work_of_one_map(network, shape, plan, heavy):
    variables = jax.eval_shape(network.init, jax.random.key(0), np.zeros((1, *shape), "f"))
    assert plan_maps(network, variables, shape, 6) == plan
    assert is_heavy(network, variables, shape) == heavy


@pytest.mark.parametrize(
    ("size", "stride", "cause"),
    [(0, 1, "patch must be"), (8, -1, "stride must be"), (2.5, 1, "whole"), (33, 1, "not fit")],
)
def test_impossible_patches_are_refused(size, stride, cause):
    with pytest.raises(InputError, match=cause):
        Patch(size, stride).places((32, 384))
