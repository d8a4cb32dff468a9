import numpy as np
import pytest

from mpo_jax.evaluation.novelty import Novelty

# A spread of 2 and 1 about (2, 0), and a rival at (2, 8).
NOVELTY = Novelty(np.diag([0.5, 1.0]), np.array([[1.0, 0]]), np.array([[1.0, 8]]), 30.0)


def test_widening_adds_to_the_covariance_and_leaves_the_centres_in_place():
    wider = NOVELTY.widened(np.array([[5.0, 0], [0, 3]]))
    assert wider.distance(np.array([8.0, 2])) == pytest.approx(6**2 / 9 + 2**2 / 4)
    np.testing.assert_allclose(wider.rivals @ wider.colouring, [[2, 8]], atol=1e-5)


def test_it_adds_only_the_centres_and_rivals_that_the_answers_need():
    # Known already; far; beside that; by the rival; and unknown beside the first.
    points = np.array([[2.0, -2], [40, 0], [41, 0], [2, 7], [2, -3]])
    unknown = np.array([False, False, False, False, True])
    novelty = NOVELTY.including(points, unknown)
    assert novelty.is_unknown(points).tolist() == unknown.tolist()
    assert (novelty.centres @ novelty.colouring).tolist() == [[2, 0], [40, 0], [2, 7], [2, -2]]
    assert novelty.is_unknown(np.array([-40.0, 0]))
    NOVELTY.including(points[[1, 1]], np.array([True, False]))  # A contradiction ends too.
