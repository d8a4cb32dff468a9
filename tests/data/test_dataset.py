import numpy as np

from mpo_jax.data.dataset import SparseCounts


def test_sparse_counts_keep_large_gaps_and_counts():
    dense = np.zeros((5, 65537), np.uint32)
    dense[0, [0, 200, 400]] = 1, 255, 3  # The gaps fit a byte, and their sum does not.
    dense[1, 65536] = 9_000_000
    dense[3, [5, 65536]] = 65536, 256
    dense[4, 1::2] = np.arange(1, 32769)
    counts = SparseCounts(*dense.shape)
    for row, histogram in enumerate(dense):
        bins = np.flatnonzero(histogram)
        counts.put(row, np.diff(bins, prepend=0).astype(np.uint32), histogram[bins])
    np.testing.assert_array_equal(counts[[3, 0, 4, 2, 1, 0]], dense[[3, 0, 4, 2, 1, 0]])
