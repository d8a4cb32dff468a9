"""The SVD of histograms that are too large to copy."""

import numpy as np
import scipy.linalg

from mpo_jax.models.svm import Histograms, frequency_blocks

_SPARE_AXES = 20
_POWER_PASSES = 3


def mean_frequencies(histograms: Histograms, indices: np.ndarray) -> np.ndarray:
    """(bins,) float32."""
    sums = (block.sum(axis=0, dtype=np.float64) for block in frequency_blocks(histograms, indices))
    return (sum(sums, np.zeros(histograms.shape[1])) / len(indices)).astype(np.float32)


def principal_axes(
    histograms: Histograms, indices: np.ndarray, mean: np.ndarray, dimensions: int, seed: int
) -> tuple[np.ndarray, float]:
    """The leading singular vectors of the centred frequencies, by randomized subspace iteration.

    scikit-learn's solvers would need the training scans as a floating-point copy, which is several
    gigabytes of 2D-LQP histograms. This reads them a block at a time.

    Returns:
      (bins, D) axes, and the share of the variance that they keep. D is less than `dimensions`
      where the data spans fewer.
    """
    rng = np.random.default_rng(seed)
    width = min(dimensions + _SPARE_AXES, len(indices), len(mean))
    basis = np.empty((len(mean), 0), np.float32)
    for step in range(1 + _POWER_PASSES):
        product = np.zeros((width, len(mean)), np.float32)
        for block in frequency_blocks(histograms, indices):
            block -= mean
            mix = block @ basis if step else rng.standard_normal((len(block), width), np.float32)
            product += mix.T @ block
        basis = scipy.linalg.qr(product.T, mode="economic", overwrite_a=True)[0]

    covariance, total = np.zeros((width, width)), 0.0
    for block in frequency_blocks(histograms, indices):
        block -= mean
        coordinates = (block @ basis).astype(np.float64)
        covariance += coordinates.T @ coordinates
        total += float(np.vecdot(block, block).sum(dtype=np.float64))
    rotation, variances, _ = np.linalg.svd(covariance, hermitian=True)
    # Below this an axis holds only rounding, which the scaling to 0..1 would magnify.
    noise = 1e-12 * (total + len(indices) * float(mean @ mean))
    kept = max(1, min(dimensions, len(indices) - 1, int(np.sum(variances > noise))))
    share = min(1.0, float(variances[:kept].sum()) / total) if total > noise else 1.0
    return basis @ rotation[:, :kept].astype(np.float32), share
