import numpy as np
import pytest

from mpo_jax.evaluation.segments import find_starts, group_stretches, variation


def drive(places, lengths):
    """Noise that lasts ten sweeps, about centres that lie four times its variance apart."""
    rng = np.random.default_rng(0)
    white = rng.normal(size=(sum(lengths) + 9, 32))
    noise = np.lib.stride_tricks.sliding_window_view(white, 10, axis=0).sum(axis=2) / 10**0.5
    return np.repeat(8 * np.eye(32)[places], lengths, axis=0) + noise


@pytest.mark.parametrize("scale", [1e-3, 50])
def test_cuts_and_groups_follow_the_places_at_any_scale(scale):
    embeddings = scale * drive([0, 1, 0, 2, 1], [200, 80, 150, 300, 100])
    variance = variation(embeddings, 10)
    assert variance == pytest.approx(32 * scale**2, rel=0.15)
    starts = find_starts(embeddings, 10, variance, 50)
    np.testing.assert_allclose(starts, [0, 200, 280, 430, 730], atol=2)
    assert group_stretches(embeddings, starts, variance) == [0, 1, 0, 2, 1]
    assert len(find_starts(embeddings, 10, variance, 3)) == 3


@pytest.mark.parametrize("embeddings", [drive([0], [1000]), np.ones((9, 4)), np.zeros((1, 4))])
def test_one_place_is_not_cut(embeddings):
    assert find_starts(embeddings, 10, variation(embeddings, 10), 50) == [0]
