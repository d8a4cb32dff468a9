import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mpo_jax.evaluation.novelty import Novelty, fit_novelty

CENTRES = np.array([[0.0, 0, 0], [20, 0, 0], [0, 0, 3]])  # The last is for "unknown".
MIXING = np.array([[2.0, 1, 0], [0, 1, 0], [0, 0.5, 1]])


def draw(labels, seed):
    return CENTRES[labels] + np.random.default_rng(seed).normal(size=(len(labels), 3)) @ MIXING


LABELS = np.arange(4000) % 2
TRAIN, HELD_OUT, NEW = (draw(LABELS, seed) for seed in range(3))


def test_the_distance_is_mahalanobis_to_the_nearest_category():
    means = np.array([TRAIN[label::2].mean(axis=0) for label in (0, 1)])
    covariance = np.cov((TRAIN - means[LABELS]).T, bias=True)
    covariance += 0.01 * np.trace(covariance) / 3 * np.eye(3)
    expected = cdist(NEW, means, "mahalanobis", VI=np.linalg.inv(covariance)).min(axis=1) ** 2
    found = fit_novelty(TRAIN, LABELS, HELD_OUT, 100).distance(NEW)
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


def test_one_known_place_in_fifty_is_unknown_and_fewer_after_few_drives():
    sure, unsure = (fit_novelty(TRAIN, LABELS, HELD_OUT, drives) for drives in (10**6, 10))
    assert sure.is_unknown(NEW).mean() == pytest.approx(0.02, abs=0.008)
    assert unsure.limit == pytest.approx(2 * sure.limit, rel=1e-4)
    assert unsure.is_unknown(np.array([[10.0, 0, 0], [0, 9, 0], [19, 0, 0]])).tolist() == [1, 1, 0]


def test_what_was_trained_as_unknown_wins_where_it_is_nearer():
    junk = np.full(500, -1)
    plain = fit_novelty(TRAIN, LABELS, HELD_OUT, 5)
    taught = fit_novelty(np.vstack([TRAIN, draw(junk, 3)]), np.r_[LABELS, junk], HELD_OUT, 5)
    places = np.array([[0, 0, 1.0], [0, 0, 2.0]])
    assert plain.is_unknown(places).tolist() == [False, False]
    assert taught.is_unknown(places).tolist() == [False, True]
    assert jax.jit(taught.is_unknown)(places).tolist() == [False, True]
    assert taught.limit == pytest.approx(plain.limit)


def test_features_that_never_vary_do_no_harm():
    train, held_out = (np.pad(x, ((0, 0), (0, 2))) for x in (TRAIN[:4], HELD_OUT[:4]))
    novelty = fit_novelty(train, LABELS[:4], held_out, 2)
    assert np.isfinite(novelty.limit) and not novelty.is_unknown(train).any()


def test_it_is_taken_out_of_a_models_arrays():
    novelty = fit_novelty(TRAIN, LABELS, HELD_OUT, 5)
    arrays = novelty.to_arrays() | {"mean": 0}
    np.testing.assert_equal(vars(Novelty.take_from(arrays)), vars(novelty))
    assert arrays == {"mean": 0}
    assert Novelty.take_from(arrays) is None
