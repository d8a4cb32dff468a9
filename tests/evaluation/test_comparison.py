import numpy as np
import pytest

from mpo_jax.evaluation import published
from mpo_jax.evaluation.comparison import paired_difference, standings


def test_the_interval_is_nadeau_and_bengios():
    ours, theirs = dict(enumerate([91, 93, 92, 94, 95])), dict.fromkeys(range(5), 90)
    # The differences have a mean of 3 and a variance of 2.5, and t(4) is 2.776.
    reach = 2.776 * np.sqrt(2.5 * (1 / 5 + 1 / 3))
    found = paired_difference(ours, theirs)
    assert found.interval == pytest.approx((3 - reach, 3 + reach), abs=1e-3)
    assert not found.is_clear  # The plain paired test would give 1.04 to 4.96.
    reach = 2.776 * np.sqrt(2.5 * (1 / 5 + 1 / 8))
    second = standings([ours, theirs], test_share=1 / 8)[1]
    assert second.difference.interval == pytest.approx((-3 - reach, -3 + reach), abs=1e-3)


def test_a_published_figure_is_only_for_the_same_channels():
    assert published.result_for("mpo_sparse", "lbp", ["depth"]).ccr_mean == 92.00
    assert published.result_for("mpo_sparse", "lbp", ["depth", "reflectance"]) is None
    assert published.result_for(None, "lbp", ["depth"]) is None
