"""A fitted one-against-one RBF SVM on histograms, in NumPy alone."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.evaluation.calibration import calibrate

FORMAT = 1

# (N, bins) counts: a NumPy array, or a dataset's `SparseCounts`.
Histograms = Any

_BLOCK_SCANS = 256


def frequency_blocks(histograms: Histograms, indices: np.ndarray) -> Iterator[np.ndarray]:
    """Yields those scans as dense float32 blocks, each histogram scaled to a sum of 1.

    Only one block is ever dense, and on it BLAS is several times as fast as a sparse product.
    """
    for start in range(0, len(indices), _BLOCK_SCANS):
        counts = histograms[indices[start : start + _BLOCK_SCANS]]
        block = counts.astype(np.float32, copy=False)  # Indexing has made a copy.
        totals = block.sum(axis=1, keepdims=True)
        block /= np.where(totals > 0, totals, 1)
        yield block


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(M, D), (N, D) -> (M, N) float64."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    distances = a @ (-2 * b.T)
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return np.maximum(distances, 0, out=distances)


def duel_winners(decisions: np.ndarray, categories: int) -> np.ndarray:
    """libsvm's prediction: the category that wins most pairs, and the first of them in a tie.

    Args:
      decisions: (N, pairs) for the pairs (0, 1), (0, 2), ... (1, 2), ...; positive for the first.
      categories: How many there are.
    """
    first, second = (np.eye(categories)[side] for side in np.triu_indices(categories, 1))
    return np.argmax((decisions > 0) @ (first - second) + second.sum(axis=0), axis=1)


def category_margins(decisions: np.ndarray, categories: int) -> np.ndarray:
    """Each category's margin in its hardest pair: (N, pairs) -> (N, categories).

    A category that wins all its pairs has the only positive margin. Where none does, libsvm's
    prediction is put just ahead of the rest.
    """
    first, second = np.triu_indices(categories, 1)
    pairs = np.full((len(decisions), categories, categories), np.inf)
    pairs[:, first, second], pairs[:, second, first] = decisions, -decisions
    margins, winners = pairs.min(axis=2), duel_winners(decisions, categories)
    margins[np.arange(len(margins)), winners] = margins.max(axis=1) + 1e-3
    return margins


def reduce(frequencies: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Coordinates along the SVD's axes, or the frequencies themselves if there are no axes."""
    return (frequencies - mean) @ axes if axes.size else frequencies


@dataclasses.dataclass(frozen=True, eq=False)
class Transform:
    """Histograms -> frequencies -> SVD -> features in 0..1.

    Attributes:
      mean: (bins,) mean frequencies of the training scans.
      axes: (bins, D) the SVD's axes; (bins, 0) without an SVD, and then D is `bins`.
      low: (D,) the least of each coordinate in training.
      span: (D,) its greatest less its least.
    """

    mean: np.ndarray
    axes: np.ndarray
    low: np.ndarray
    span: np.ndarray

    def blocks(self, histograms: Histograms, indices: np.ndarray) -> Iterator[np.ndarray]:
        """Yields the features of those scans, a block at a time."""
        for block in frequency_blocks(histograms, indices):
            yield self.scale(reduce(block, self.mean, self.axes))

    def scale(self, coordinates: np.ndarray) -> np.ndarray:
        """Scales to 0..1; a coordinate that never varied in training becomes 0.

        Values beyond the training range are clipped. Otherwise one bin that was almost empty in
        training could put a scan out of reach of every support vector.
        """
        return np.clip((coordinates - self.low) / np.where(self.span > 0, self.span, np.inf), 0, 1)


@dataclasses.dataclass(frozen=True, eq=False)
class Svm(Transform):
    """A `Transform`, then an RBF SVM for each pair of categories, then calibration.

    Attributes:
      support: (S, D) support vectors.
      weights: (S, pairs) their signed coefficients in each pair of categories.
      biases: (pairs,).
      gamma: The kernel is exp(-gamma * squared distance).
      temperature: Turns `category_margins` into probabilities.
      categories: How many there are.
    """

    support: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    gamma: float
    temperature: float
    categories: int

    def probabilities(
        self, histograms: Histograms, indices: np.ndarray | None = None
    ) -> np.ndarray:
        """(len(indices), categories) of those scans, or of all. The argmax is libsvm's answer."""
        if histograms.shape[1:] != self.mean.shape:
            raise InputError(
                f"this SVM takes histograms of shape (N, {len(self.mean)}), not {histograms.shape}"
            )
        indices = np.arange(histograms.shape[0]) if indices is None else indices
        blocks = map(self.classify, self.blocks(histograms, indices))
        return np.concatenate([np.empty((0, self.categories)), *blocks])

    def classify(self, features: np.ndarray) -> np.ndarray:
        """(N, categories) probabilities of (N, D) features."""
        kernel = np.exp(-self.gamma * squared_distances(features, self.support))
        margins = category_margins(kernel @ self.weights + self.biases, self.categories)
        return calibrate(margins, self.temperature)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Everything, as arrays that `np.savez` stores without pickle."""
        return {name: np.asarray(value) for name, value in {"format": FORMAT, **vars(self)}.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The inverse of `to_arrays`."""
        if "format" in arrays and arrays["format"] > FORMAT:
            raise InputError("this SVM was saved by a later release; update mpo-jax")
        names = [field.name for field in dataclasses.fields(cls)]
        if missing := [name for name in names if name not in arrays]:
            raise InputError(f"this is not a saved SVM: it lacks {', '.join(missing)}")
        values: dict[str, Any] = {name: arrays[name] for name in names}
        return cls(**{name: v if v.ndim else v.item() for name, v in values.items()})
