"""Fits the classifier of Jung et al. (2014): SVD, scaling to 0..1, and an RBF SVM."""

from typing import Any

import numpy as np
from sklearn.svm import SVC

from mpo_jax.errors import InputError
from mpo_jax.evaluation.calibration import fit_temperature
from mpo_jax.models.svm import (
    Histograms,
    Svm,
    Transform,
    category_margins,
    frequency_blocks,
    reduce,
)
from mpo_jax.progress import SILENT, Progress
from mpo_jax.training.svm_search import pair_weights, search, set_folds, subsample
from mpo_jax.training.svm_svd import mean_frequencies, principal_axes

# libsvm's time grows with the square of the scans. All of Sparse MPO is within this.
MAX_FIT_SCANS = 40_000


def fit_svm(
    histograms: Histograms,
    labels: np.ndarray,
    sets: np.ndarray,
    indices: np.ndarray,
    *,
    categories: int,
    dimensions: int | None,
    seed: int,
    progress: Progress = SILENT,
) -> tuple[Svm, dict[str, Any]]:
    """Fits every step on `indices` alone, with C and gamma from cross-validation over whole sets.

    Args:
      histograms: (N, bins) counts of the whole dataset. They are not copied.
      labels: (N,) categories from 0.
      sets: (N,) each scan's set within its category.
      indices: The training scans' indices. They must cover two sets of each category.
      categories: How many there are.
      dimensions: How many the SVD keeps, at most; None for no SVD.
      seed: Seeds the SVD.
      progress: Told how the search goes.

    Returns:
      The model, and a summary for JSON in which CCR and variance are in percent.
    """
    indices = np.asarray(indices)
    labels, sets = np.asarray(labels)[indices], np.asarray(sets)[indices]
    _check(labels, sets, categories, dimensions)

    folds = set_folds(labels, sets)
    chosen = subsample(labels, folds, MAX_FIT_SCANS)
    labels, folds = labels[chosen], folds[chosen]
    transform, features, variance = fit_features(histograms, indices[chosen], dimensions, seed)
    choice = search(features, labels, folds, progress)
    svc = SVC(C=choice.c, gamma=choice.gamma, cache_size=500).fit(features, labels)
    weights, biases = pair_weights(svc)
    held_out_margins = category_margins(choice.decisions, categories)
    svm = Svm(
        **vars(transform),
        support=features[svc.support_],
        weights=weights,
        biases=biases,
        gamma=choice.gamma,
        temperature=fit_temperature(held_out_margins, labels[choice.scans]),
        categories=categories,
    )
    return svm, {
        "C": choice.c,
        "gamma": choice.gamma,
        "cv_ccr": choice.ccr,
        "cv_folds": int(folds.max()) + 1,
        "dimensions": features.shape[1],
        "dimensions_asked": dimensions,
        "variance_kept": 100 * variance,
        "train_scans": len(indices),
        "grid_scans": choice.grid_scans,
        "finalist_scans": len(choice.scans),
        "fit_scans": len(chosen),
        "support_vectors": len(weights),
    }


def fit_features(
    histograms: Histograms, indices: np.ndarray, dimensions: int | None, seed: int
) -> tuple[Transform, np.ndarray, float]:
    """The SVD and scaling of those scans, their features, and the share of the variance kept."""
    mean = mean_frequencies(histograms, indices)
    axes, variance = np.empty((len(mean), 0), np.float32), 1.0
    if dimensions is not None:
        axes, variance = principal_axes(histograms, indices, mean, dimensions, seed)
    reduced = np.concatenate([reduce(b, mean, axes) for b in frequency_blocks(histograms, indices)])
    transform = Transform(mean, axes, reduced.min(axis=0), np.ptp(reduced, axis=0))
    return transform, transform.scale(reduced), variance


def _check(labels: np.ndarray, sets: np.ndarray, categories: int, dimensions: int | None) -> None:
    if dimensions is not None and dimensions < 1:
        raise InputError(f"the SVD must keep at least 1 dimension, not {dimensions}")
    if categories < 2:
        raise InputError(f"an SVM needs at least 2 categories, not {categories}")
    for label in range(categories):
        if (found := len(np.unique(sets[labels == label]))) < 2:
            raise InputError(
                "choosing C and gamma needs 2 training sets of each category, "
                f"and category {label} has {found}; add sets"
            )
