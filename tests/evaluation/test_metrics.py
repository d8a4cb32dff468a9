import numpy as np
import pytest

from mpo_jax.evaluation import published
from mpo_jax.evaluation.metrics import ccr, confusion_counts, row_percent


def test_ccr_weighs_scans_and_not_categories():
    counts = confusion_counts(np.array([0, 0, 0, 0, 1]), np.array([0, 0, 0, 2, 0]), 3)
    assert counts.tolist() == [[3, 0, 1], [1, 0, 0], [0, 0, 0]]
    assert ccr(counts) == 60
    assert row_percent(counts).tolist() == [[75, 0, 25], [100, 0, 0], [0, 0, 0]]


def test_published_tables_add_up():
    assert [sum(counts) for counts in published.SCAN_COUNTS.values()] == [34_200, 650]
    assert sum(map(sum, published.LTP_SCANS_BY_PLACE.values())) == 143
    for matrix in published.CONFUSION.values():
        assert np.sum(matrix, axis=1) == pytest.approx(100, abs=0.12)
