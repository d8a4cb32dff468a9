"""Temperature scaling, which makes probabilities match how often a model is right."""

import numpy as np
from numpy.typing import ArrayLike

MIN_TEMPERATURE, MAX_TEMPERATURE = 0.25, 100.0

# A few easy scans must not sharpen every later prediction, so the lowest temperature allowed falls
# from 1 as their number grows. With this many, it is half way to MIN_TEMPERATURE.
_SCANS_TO_SHARPEN = 30

# Stands in for the logarithm of a probability that was rounded to 0.
_LOG_FLOOR = -700.0


def calibrate(logits: ArrayLike, temperature: float) -> np.ndarray:
    """softmax(logits / temperature), for (..., categories) logits or log-probabilities."""
    weights = np.exp(_below_top(logits) / temperature)
    return weights / weights.sum(axis=-1, keepdims=True)


def fit_temperature(logits: ArrayLike, labels: ArrayLike) -> float:
    """The temperature with the least cross-entropy on held-out scans; 1 if there are none.

    N scans cannot justify more confidence than (N + 1) / (N + 2), so that is the target for the
    true category, as in Platt scaling. The answer is then finite even if all of them are right.

    Args:
      logits: (N, categories) logits or log-probabilities.
      labels: (N,) true categories.
    """
    if not np.size(labels):
        return 1.0
    logits = _below_top(logits)
    scans, categories = logits.shape
    targets = np.full(logits.shape, 1 / (scans + 2) / max(categories - 1, 1))
    targets[np.arange(scans), np.asarray(labels)] = (scans + 1) / (scans + 2)
    # The loss is convex in 1 / temperature, so bisect on the sign of its slope.
    trust = scans / (scans + _SCANS_TO_SHARPEN)
    low, high = 1 - trust * (1 - MIN_TEMPERATURE), MAX_TEMPERATURE
    for _ in range(30):
        middle = (low * high) ** 0.5
        too_sharp = np.sum((calibrate(logits, middle) - targets) * logits) >= 0
        low, high = (middle, high) if too_sharp else (low, middle)
    return high


def _below_top(logits: ArrayLike) -> np.ndarray:
    logits = np.asarray(logits, np.float64)
    return np.maximum(logits - logits.max(axis=-1, keepdims=True), _LOG_FLOOR)
