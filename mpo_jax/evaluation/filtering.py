"""Smoothing a drive's predictions one scan at a time: a probabilistic filter, or a vote.

Neighbouring scans err together, so a product of their probabilities is far too confident. Both
smoothers report the mean of the probabilities since the place began, which repeating a scan does
not change, and sharpen it by a gain that is fitted on validation drives.
"""

import collections
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mpo_jax.errors import check_at_least
from mpo_jax.evaluation.calibration import calibrate
from mpo_jax.evaluation.voting import majority, split_drives

# Chosen on simulated tours at 10 Hz; see benchmarks/changing_places.py.
SWITCH = 1e-2
WEIGHT = 0.3

_FLOOR = 1e-3  # However sure one scan is, it cannot rule a category out.
# A validation drive never changes place, which is where smoothing errs most. A higher gain would
# suit it, and be overconfident on a real route.
_GAINS = np.geomspace(0.5, 1.6, 17)
_DRIVES_TO_TRUST = 3  # With this many validation drives, a fitted gain counts by half.


class Pooled(NamedTuple):
    """A smoother's answer: its category, the (categories,) mean, and how many scans that has."""

    category: int
    mean: np.ndarray
    scans: float

    def probabilities(self, gain: float) -> np.ndarray:
        """The calibrated mean. One scan keeps its own probabilities."""
        return _sharpen(self.mean, np.array(self.scans), gain)


Smoother = Callable[[np.ndarray], Pooled]


class Filter:
    """The forward pass of a hidden Markov model whose state is the category.

    Args:
      switch: The probability that the category changes between two scans.
      weight: The power to which each scan's probabilities are raised, as evidence.
    """

    def __init__(self, switch: float = SWITCH, weight: float = WEIGHT) -> None:
        self._switch, self._weight = switch, weight
        self.belief: np.ndarray | None = None
        # Row k: the expected sum of the probabilities since the last change, if this place is k.
        self._sums = np.zeros((1, 1))

    def __call__(self, probabilities: np.ndarray) -> Pooled:
        """Takes the next scan's (categories,) probabilities."""
        belief = np.full(len(probabilities), 1 / len(probabilities))
        belief = belief if self.belief is None else self.belief
        stayed = (1 - self._switch) * belief
        prior = stayed + self._switch * (1 - belief) / (len(belief) - 1)
        posterior = prior * (probabilities + _FLOOR) ** self._weight
        self.belief = posterior / posterior.sum()
        self._sums = (stayed / prior)[:, None] * self._sums + probabilities
        scans = self._sums.sum(axis=1)
        mean = (self.belief / scans) @ self._sums
        return Pooled(int(mean.argmax()), mean, float(self.belief @ scans))


class Vote:
    """The `majority` of the last `n` scans."""

    def __init__(self, n: int) -> None:
        check_at_least("the number of votes", n, 1)
        self._n, self._seen = n, 0
        self._recent: collections.deque[np.ndarray] = collections.deque()

    def __call__(self, probabilities: np.ndarray) -> Pooled:
        """Takes the next scan's (categories,) probabilities."""
        if not self._seen:
            # Running totals by category, so that a scan costs the same whatever `n` is.
            self._sums, self._votes, self._latest = np.zeros((3, len(probabilities)))
        if len(self._recent) == self._n:
            self._count(self._recent.popleft(), -1)
        self._seen += 1
        self._recent.append(newest := np.array(probabilities, float))
        self._count(newest, 1)
        self._latest[newest.argmax()] = self._seen
        winner = int(majority(self._votes, self._latest))
        mean = self._sums.clip(0) / len(self._recent)
        # Where the votes and the mean disagree, neither candidate is the more probable.
        rivals = mean >= mean[winner]
        mean[rivals] = mean[rivals].mean()
        return Pooled(winner, mean, len(self._recent))

    def _count(self, probabilities: np.ndarray, sign: int) -> None:
        self._sums += sign * probabilities
        self._votes[probabilities.argmax()] += sign


def fit_gain(probabilities: np.ndarray, labels: np.ndarray, drives: np.ndarray) -> float:
    """The gain with the least cross-entropy, drawn towards 1 if there are few drives.

    Args:
      probabilities: (N, categories) of held-out scans, in the order of driving.
      labels: (N,) true categories.
      drives: (N,) numbers that change wherever a drive starts.
    """
    losses = []
    for indices in split_drives(drives):
        if len(indices) > 1:
            pooled = map(Filter(), probabilities[indices])
            _, means, scans = map(np.array, zip(*pooled, strict=True))
            sharpened = np.array([_sharpen(means, scans, gain) for gain in _GAINS])
            shares = sharpened[:, np.arange(len(indices)), labels[indices]]
            losses.append(-np.log(shares + _FLOOR).mean(axis=1))
    if not losses:
        return 1.0
    best = _GAINS[np.argmin(np.sum(losses, axis=0))]
    return float(best ** (len(losses) / (len(losses) + _DRIVES_TO_TRUST)))


def _sharpen(means: np.ndarray, scans: np.ndarray, gain: float) -> np.ndarray:
    power = gain - (gain - 1) / scans
    return calibrate(power[..., None] * np.log(np.maximum(means, 1e-300)), 1.0)
