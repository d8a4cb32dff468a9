"""Cross-validation of an RBF SVM over C and gamma, on distances that are computed once."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence

import joblib
import numpy as np
import sklearn
from scipy.ndimage import generic_filter
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from mpo_jax.models.svm import duel_winners, squared_distances

C_VALUES = 2.0 ** np.arange(0, 19)
GAMMAS = 2.0 ** np.arange(-20, 1)

FOLDS = 3

# The whole grid is scored on so many scans, and its best points again on more.
GRID_SCANS = 600
FINALISTS = 8
FINALIST_SCANS = 3000

Progress = Callable[[int, int], None]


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
    features: np.ndarray, labels: np.ndarray, folds: np.ndarray, progress: Progress | None = None
) -> Choice:
    """Finds the C and gamma with the best cross-validated CCR."""
    done, total = 0, C_VALUES.size * GAMMAS.size + FINALISTS * (len(labels) > GRID_SCANS)

    def advance(points: int) -> None:
        nonlocal done
        done += points
        if progress:
            progress(done, total)

    scans = few = subsample(labels, folds, GRID_SCANS)
    validation = CrossValidation(features[few], labels[few], folds[few])
    ccr = validation.ccr(np.ones((len(C_VALUES), len(GAMMAS)), bool), advance)
    # Few scans leave many ties. The middle of a plateau is safer than its edge.
    surroundings = generic_filter(ccr, np.mean, size=3, mode="nearest")
    ranked = np.lexsort((-surroundings.ravel(), -ccr.ravel()))
    if len(labels) > GRID_SCANS:
        ranked = ranked[:FINALISTS]
        scans = subsample(labels, folds, FINALIST_SCANS)
        validation = CrossValidation(features[scans], labels[scans], folds[scans])
        ccr = validation.ccr(np.isin(np.arange(ccr.size), ranked).reshape(ccr.shape), advance)
    row, column = np.unravel_index(ranked[np.argmax(ccr.flat[ranked])], ccr.shape)
    c, gamma = float(C_VALUES[row]), float(GAMMAS[column])
    decisions = validation.decisions([c], gamma)[0]
    return Choice(c, gamma, float(ccr[row, column]), scans, decisions, len(few))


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

    def ccr(self, wanted: np.ndarray, advance: Callable[[int], None]) -> np.ndarray:
        """The CCR in percent at the wanted points of the (C, gamma) grid, and NaN elsewhere.

        `advance` is called with the number of points that have just been scored.
        """

        def column_ccr(column: int) -> list[float]:
            return [
                100 * np.mean(duel_winners(decisions, self._categories) == self._labels)
                for decisions in self.decisions(C_VALUES[wanted[:, column]], GAMMAS[column])
            ]

        ccr = np.full(wanted.shape, np.nan)
        columns = np.flatnonzero(wanted.any(axis=0))
        # libsvm releases the GIL, so threads can share the distances.
        pool = joblib.Parallel(n_jobs=-1, backend="threading", return_as="generator")
        with threadpool_limits(1, "blas"):
            results = pool(joblib.delayed(column_ccr)(column) for column in columns)
            for column, values in zip(columns, results, strict=True):
                ccr[wanted[:, column], column] = values
                advance(len(values))
        return ccr
