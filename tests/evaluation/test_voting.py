import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpo_jax import InputError
from mpo_jax.evaluation.filtering import Vote
from mpo_jax.evaluation.voting import best_votes, ccr_by_votes, vote


def majority(predictions):
    return vote(predictions, [0] * len(predictions), len(predictions))[-1]


def test_a_tie_goes_to_the_most_recent_of_the_tied():
    assert majority([0, 1]) == 1
    assert majority([1, 0]) == 0
    assert majority([2, 1, 1, 2, 0]) == 2
    assert majority([1, 1, 0]) == 1


def test_votes_stay_within_a_drive():
    assert vote([1, 1, 1, 0, 0, 1], list("aaabba"), 5).tolist() == [1, 1, 1, 0, 0, 1]


@given(
    drives=st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=20), max_size=4),
    n=st.sampled_from([1, 2, 3, 4, 7, 10**30]),
)
def test_equals_a_plain_count(drives, n):
    windows = [drive[max(0, i + 1 - n) : i + 1] for drive in drives for i in range(len(drive))]
    expected = [max(reversed(window), key=window.count) for window in windows]
    names = [name for name, drive in enumerate(drives) for _ in drive]
    assert vote([p for drive in drives for p in drive], names, n).tolist() == expected
    streams = (map(Vote(n), np.eye(4)[drive]) for drive in drives)
    assert [pooled.category for stream in streams for pooled in stream] == expected


def test_the_curve_and_its_best_point():
    curve = ccr_by_votes([0, 0, 1, 0, 1], [0, 0, 0, 0, 1], [0, 0, 0, 0, 1], 4)
    np.testing.assert_allclose(curve, [80, 80, 100, 100])
    assert best_votes(curve) == 3


def test_no_votes_is_refused():
    with pytest.raises(InputError, match="at least 1"):
        vote([0], [0], 0)
