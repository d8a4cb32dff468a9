"""Cross-validation of an RBF SVM over C and gamma, on distances that are computed once."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import joblib
import numpy as np
import sklearn
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from mpo_jax.models.svm import category_margins, squared_distances
from mpo_jax.progress import SILENT, Progress

C_VALUES = tuple(2.0**power for power in range(19))
GAMMAS = tuple(2.0**power for power in range(-20, 1))

FOLDS = 3

# The whole grid is scored on so many scans, and its best points again on more.
GRID_SCANS = 600
FINALISTS = 16
FINALIST_SCANS = 3000


class Score(NamedTuple):
    """How a point of the grid did on held-out scans.

    Few scans leave many points with the same CCR. Those ties go to the wider margin: the mean of
    the true category's margin, clipped to -1..1. The first point of the grid would be a poor
    choice, since it is right by a hair and follows the largest category once the counts differ.
    """

    c: float
    gamma: float
    ccr: float
    margin: float


@dataclasses.dataclass(frozen=True, eq=False)
class Choice:
    """The outcome of a search.

    Attributes:
      c, gamma: The best point.
      ccr: Its cross-validated CCR in percent, on `scans`.
      scans: Indices of the scans that the choice was made on.
      decisions: (len(scans), pairs) their held-out decision values.
      grid_scans: On how many scans the whole grid was scored.
    """

    c: float
    gamma: float
    ccr: float
    scans: np.ndarray
    decisions: np.ndarray
    grid_scans: int


def search(
    features: np.ndarray, labels: np.ndarray, folds: np.ndarray, progress: Progress = SILENT
) -> Choice:
    """Finds the C and gamma with the best cross-validated CCR."""
    finalists = FINALISTS if len(labels) > GRID_SCANS else 0
    with progress.task("C and gamma", len(C_VALUES) * len(GAMMAS) + finalists, "point") as advance:
        scans = few = subsample(labels, folds, GRID_SCANS)
        validation = CrossValidation(features[few], labels[few], folds[few])
        ranked = validation.rank(itertools.product(C_VALUES, GAMMAS), advance)
        if finalists:
            scans = subsample(labels, folds, FINALIST_SCANS)
            validation = CrossValidation(features[scans], labels[scans], folds[scans])
            ranked = validation.rank([(p.c, p.gamma) for p in ranked[:finalists]], advance)
    best = ranked[0]
    decisions = validation.decisions([best.c], best.gamma)[0]
    return Choice(best.c, best.gamma, best.ccr, scans, decisions, len(few))


def subsample(labels: np.ndarray, folds: np.ndarray, limit: int) -> np.ndarray:
    """Indices of about `limit` scans, evenly spaced within each category of each fold."""
    groups = labels * FOLDS + folds
    chosen = []
    for group in np.unique(groups):
        own = np.flatnonzero(groups == group)
        count = min(len(own), max(1, round(len(own) * limit / len(labels))))
        chosen.append(own[(2 * np.arange(count) + 1) * len(own) // (2 * count)])
    return np.sort(np.concatenate(chosen))


def set_folds(labels: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Each scan's fold: a category's sets are dealt out in turn, and each stays whole."""
    folds = np.empty(len(labels), int)
    for label in np.unique(labels):
        own = labels == label
        folds[own] = np.unique(sets[own], return_inverse=True)[1] % FOLDS
    return folds


def pair_weights(svc: SVC) -> tuple[np.ndarray, np.ndarray]:
    """Unpacks libsvm's coefficients into (support vectors, pairs) weights and (pairs,) biases."""
    edges = np.cumsum([0, *svc.n_support_])
    own = [slice(start, stop) for start, stop in itertools.pairwise(edges)]
    weights = np.zeros((edges[-1], len(svc.intercept_)))
    for pair, (i, j) in enumerate(itertools.combinations(range(len(own)), 2)):
        weights[own[i], pair] = svc.dual_coef_[j - 1, own[i]]
        weights[own[j], pair] = svc.dual_coef_[i, own[j]]
    sign = -1 if len(own) == 2 else 1  # scikit-learn turns a lone pair round.
    return sign * weights, sign * svc.intercept_


class CrossValidation:
    """Fits without each fold in turn, and predicts it. Every fit must see every category."""

    def __init__(self, features: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> None:
        self._labels = labels
        self._categories = int(labels.max()) + 1
        self._splits = []
        for fold in np.unique(folds):
            held_out = folds == fold
            distances = squared_distances(features, features[~held_out])
            self._splits.append((held_out, distances[~held_out], distances[held_out]))

    def decisions(self, c_values: Sequence[float], gamma: float) -> np.ndarray:
        """Every scan's held-out decision values, for ascending C: (len(c_values), N, pairs)."""
        pairs = self._categories * (self._categories - 1) // 2
        decisions = np.empty((len(c_values), len(self._labels), pairs))
        for held_out, train_distances, test_distances in self._splits:
            train, test = np.exp(-gamma * train_distances), np.exp(-gamma * test_distances)
            for step, c in enumerate(c_values):
                with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                    svc = SVC(C=c, kernel="precomputed").fit(train, self._labels[~held_out])
                weights, biases = pair_weights(svc)
                decisions[step:, held_out] = test[:, svc.support_] @ weights + biases
                # Once no coefficient is held back by C, every larger C has the same solution.
                if np.abs(weights).max() < c:
                    break
        return decisions

    def rank(
        self, points: Iterable[tuple[float, float]], advance: Callable[[int], object]
    ) -> list[Score]:
        """Scores (C, gamma) points, best first, and tells `advance` how many more are done."""
        columns = collections.defaultdict(list)
        for c, gamma in sorted(points):
            columns[gamma].append(c)
        scores = []
        # libsvm releases the GIL, so threads can share the distances.
        pool = joblib.Parallel(n_jobs=-1, backend="threading", return_as="generator")
        with threadpool_limits(1, "blas"):
            for column in pool(joblib.delayed(self._score)(c, g) for g, c in columns.items()):
                scores += column
                advance(len(column))
        return sorted(scores, key=lambda score: (-score.ccr, -score.margin, score.c))

    def _score(self, c_values: Sequence[float], gamma: float) -> list[Score]:
        scores = []
        for c, decisions in zip(c_values, self.decisions(c_values, gamma), strict=True):
            margins = category_margins(decisions, self._categories)
            ccr = 100 * np.mean(margins.argmax(axis=1) == self._labels)
            margin = margins[np.arange(len(margins)), self._labels].clip(-1, 1).mean()
            scores.append(Score(c, gamma, float(ccr), float(margin)))
        return scores
