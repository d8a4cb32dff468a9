"""The figures of a model on labelled scans, where it may also answer "unknown" or refuse."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mpo_jax.evaluation.metrics import ccr, confusion_counts, row_percent

OTHER_ANSWERS = ("unknown", "refused")
CONFIDENT = 0.9  # The probability from which a wrong answer is a confident one.


def score_answers(
    labels: np.ndarray,
    answers: np.ndarray,
    probabilities: np.ndarray,
    sets: np.ndarray,
    categories: Sequence[str],
    known: int,
) -> dict[str, Any]:
    """The CCR, the confusion matrix, and the kinds of error. Shares are in percent of all scans.

    Args:
      labels: (N,) true categories, as indices into `categories`.
      answers: (N,) indices into `categories` followed by `OTHER_ANSWERS`.
      probabilities: (N,) of those answers.
      sets: (N,) numbers. Each set counts alike in the mean over sets.
      categories: The model's, and then those that it lacks.
      known: How many of them are the model's.
    """
    count = len(categories)
    counts = confusion_counts(labels, answers, count + len(OTHER_ANSWERS))[:count]
    right = labels == answers
    confident = ~right & (answers < count) & (probabilities >= CONFIDENT)

    def by_set(chosen: np.ndarray) -> float:
        return float(100 * np.mean([right[sets == s].mean() for s in np.unique(sets[chosen])]))

    is_known = labels < known
    return {
        "ccr": ccr(counts),
        "ccr_by_set": by_set(np.ones_like(right)),
        "ccr_known": ccr(counts[:known]) if is_known.any() else None,
        "ccr_known_by_set": by_set(is_known) if is_known.any() else None,
        "confidently_wrong": float(100 * confident.mean()),
        "scans": len(labels),
        **dict(zip(OTHER_ANSWERS, counts[:, count:].sum(axis=0).tolist(), strict=True)),
        "categories": list(categories),
        "missing_categories": list(categories[known:]),
        "answers": [*categories, *OTHER_ANSWERS],
        "confusion": row_percent(counts).tolist(),
        "confusion_counts": counts.tolist(),
    }
