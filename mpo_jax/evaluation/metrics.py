"""The correct classification rate (CCR) and confusion matrices."""

import numpy as np
from numpy.typing import ArrayLike


def confusion_counts(labels: np.ndarray, predictions: np.ndarray, categories: int) -> np.ndarray:
    """(categories, categories) scans of each true category (rows) given each label (columns)."""
    cells = np.asarray(labels, np.int64) * categories + predictions
    return np.bincount(cells, minlength=categories**2).reshape(categories, categories)


def ccr(counts: ArrayLike) -> float:
    """Correct scans over all scans of a confusion matrix of counts, in percent."""
    matrix = np.asarray(counts, float)
    return float(100 * matrix.trace() / matrix.sum())


def row_percent(counts: ArrayLike) -> np.ndarray:
    """A confusion matrix whose rows add up to 100, or to 0 for a category with no scans."""
    counts = np.asarray(counts)
    return 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
