import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from mpo_jax.evaluation.calibration import calibrate, fit_temperature


@pytest.mark.parametrize("temperature", [0.5, 1, 3])
def test_recovers_the_temperature_that_drew_the_labels(temperature):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(5000, 4))
    labels = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    scores = log_softmax(logits * temperature, axis=1)
    assert fit_temperature(scores, labels) == pytest.approx(temperature, rel=0.05)
    np.testing.assert_allclose(calibrate(scores, temperature), softmax(logits, axis=1))


@pytest.mark.parametrize("scans", [1, 6, 300])
def test_all_correct_gives_the_confidence_that_so_many_scans_justify(scans):
    scores = np.tile([30.0, 0, 0], (scans, 1))
    temperature = fit_temperature(scores, np.zeros(scans, int))
    assert calibrate(scores, temperature)[0, 0] == pytest.approx((scans + 1) / (scans + 2))


def test_a_few_narrow_wins_hardly_sharpen():
    assert fit_temperature([[0.01, 0], [0, 0.01]], [0, 1]) > 0.9


def test_all_wrong_flattens_and_keeps_the_order():
    scores = [[2.0, 0.0]] * 5
    assert 0.5 < calibrate(scores, fit_temperature(scores, [1] * 5))[0, 0] < 0.51


def test_a_probability_of_zero_and_an_empty_set_are_harmless():
    assert np.isfinite(fit_temperature([[0, -np.inf], [0, -np.inf]], [0, 1]))
    assert fit_temperature(np.empty((0, 3)), []) == 1
