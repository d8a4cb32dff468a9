import itertools

import numpy as np
import pytest

from mpo_jax.evaluation.filtering import Filter, Vote, fit_gain
from mpo_jax.evaluation.voting import vote


def test_the_filter_equals_a_sum_over_all_paths():
    scans, switch, weight = np.random.default_rng(0).dirichlet(np.ones(3), 5), 0.1, 0.7
    mass, sums = np.zeros(3), np.zeros((3, 3))
    for path in itertools.product(range(3), repeat=5):
        moves = [1 - switch if a == b else switch / 2 for a, b in itertools.pairwise(path)]
        likelihood = np.prod(moves) * np.prod((scans[range(5), path] + 1e-3) ** weight)
        stay = len(list(itertools.takewhile(path[-1].__eq__, reversed(path))))
        mass[path[-1]] += likelihood
        sums[path[-1]] += likelihood * scans[-stay:].sum(axis=0)
    *_, pooled = map(smoother := Filter(switch, weight), scans)
    belief = mass / mass.sum()
    np.testing.assert_allclose(smoother.belief, belief)
    np.testing.assert_allclose(pooled.mean, belief @ (sums / sums.sum(axis=1, keepdims=True)))
    assert pooled.scans == pytest.approx(sums.sum() / mass.sum())


def test_standing_still_does_not_make_it_certain():
    *_, pooled = map(Filter(), np.tile([0.6, 0.4], (2000, 1)))
    np.testing.assert_allclose(pooled.probabilities(1.0), [0.6, 0.4])


def test_certain_scans_do_not_lock_it():
    pooled = list(map(Filter(), np.repeat(np.eye(2), [500, 5], axis=0)))
    assert [each.category for each in pooled[500::4]] == [0, 1]


def test_a_vote_is_the_majority_and_has_the_top_probability():
    scans = np.random.default_rng(1).dirichlet(np.ones(4), 100)
    pooled = list(map(Vote(5), scans))
    assert [each.category for each in pooled] == vote(scans.argmax(1), np.zeros(100), 5).tolist()
    for each in pooled:
        shares = each.probabilities(2.0)
        assert shares[each.category] == shares.max()
        assert shares.sum() == pytest.approx(1)


def test_a_vote_reports_the_mean_of_its_window_however_long_the_drive():
    scans = np.random.default_rng(2).dirichlet([30, 1, 1], 5000)
    *_, last = map(Vote(7), scans)
    np.testing.assert_allclose(last.mean, scans[-7:].mean(axis=0), atol=1e-12)
    assert last.scans == 7
    np.testing.assert_array_equal([each.mean for each in map(Vote(1), scans[:9])], scans[:9])


def drives(seed, shared, count=150, length=12):
    """Exactly calibrated scans, a share of whose noise is common to their drive."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2, count).repeat(length)
    noise = shared**0.5 * rng.normal(size=count).repeat(length)
    noise += (1 - shared) ** 0.5 * rng.normal(size=len(labels))
    second = 1 / (1 + np.exp(-2 * (2 * labels - 1 + noise)))
    return np.column_stack([1 - second, second]), labels, np.arange(count).repeat(length)


@pytest.mark.parametrize(("shared", "low", "high"), [(1.0, 0.7, 1.25), (0.7, 1.3, 1.6)])
def test_the_gain_calibrates_held_out_drives(shared, low, high):
    gain = fit_gain(*drives(0, shared))
    assert low < gain < high
    scans, labels, _ = drives(1, shared, count=400)
    pooled = [each for drive in np.split(scans, 400) for each in map(Filter(), drive)]
    shares = np.array([each.probabilities(gain) for each in pooled])
    assert shares.max(1).mean() == pytest.approx(np.mean(shares.argmax(1) == labels), abs=0.03)


def test_few_drives_move_the_gain_little():
    assert fit_gain(np.full((3, 2), 0.5), np.zeros(3, int), np.arange(3)) == 1
    assert 1 < fit_gain(np.tile([0.9, 0.1], (99, 1)), np.zeros(99, int), np.zeros(99)) < 1.2
