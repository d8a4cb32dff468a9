"""Tells a place of no known category by how far its embedding lies from every category's."""

import dataclasses
from typing import Any, Self

import numpy as np

_SHRINKAGE = 0.01  # Of the mean variance, added to each direction's.
_KNOWN_SHARE = 0.98  # Of the validation scans, which the limit lets pass.
# A few validation drives say little of how far the next lies. With this many, the limit doubles.
_DRIVES_TO_TRUST = 10
_WELL_INSIDE = 0.5  # Of the limit. The sweeps next to a scan that lies so near are known too.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Novelty:
    """The Mahalanobis distance to the nearest category, as in Lee et al. (NeurIPS 2018).

    Attributes:
      whitening: (D, D) takes embeddings to where each category has a spread of 1.
      centres: (K, D) there, of the categories. Teaching adds those of the user's places.
      rivals: (R, D) there, of what was trained as "unknown". R may be 0.
      limit: The greatest squared distance of a known place.
    """

    whitening: np.ndarray
    centres: np.ndarray
    rivals: np.ndarray
    limit: float

    def distance(self, embeddings: Any) -> Any:
        """(...) the squared distance of (..., D) NumPy or JAX arrays to the nearest category."""
        return _nearest(embeddings @ self.whitening, self.centres)

    def is_unknown(self, embeddings: Any) -> Any:
        """(...) whether each is past the limit, or nearer to a rival."""
        white = embeddings @ self.whitening
        distance = _nearest(white, self.centres)
        is_far = distance > self.limit
        return is_far | (_nearest(white, self.rivals) < distance) if len(self.rivals) else is_far

    @property
    def colouring(self) -> np.ndarray:
        """(D, D) the inverse of the whitening, which takes a centre back to an embedding."""
        return np.linalg.inv(self.whitening)

    def widened(self, covariance: np.ndarray) -> Self:
        """With this (D, D) covariance of embeddings added to that of every category."""
        colouring = self.colouring.astype(float)
        whitening = np.linalg.cholesky(np.linalg.inv(colouring.T @ colouring + covariance))
        centres, rivals = (white @ colouring @ whitening for white in (self.centres, self.rivals))
        single = [array.astype(np.float32) for array in (whitening, centres, rivals)]
        return type(self)(single[0], single[1], single[2], self.limit)

    def including(self, embeddings: np.ndarray, unknown: np.ndarray) -> Self:
        """With a centre or a rival at each of (N, D) that it needs to give these (N,) answers."""
        novelty, before = self, None
        while novelty is not before:  # A new rival may take what a centre had, and the reverse.
            before = novelty
            for embedding, wanted in zip(embeddings, unknown, strict=True):
                key, white = "rivals" if wanted else "centres", embedding @ self.whitening
                own = getattr(novelty, key)
                is_far = not wanted and novelty.distance(embedding) > _WELL_INSIDE * self.limit
                is_wrong = is_far or novelty.is_unknown(embedding) != wanted
                if is_wrong and not (own == white).all(axis=1).any():
                    change: dict[str, Any] = {key: np.vstack([own, white])}
                    novelty = dataclasses.replace(novelty, **change)
        return novelty

    def to_arrays(self) -> dict[str, np.ndarray]:
        """By the names that they have in model.npz."""
        return {f"novelty/{key}": np.asarray(value) for key, value in vars(self).items()}

    @classmethod
    def take_from(cls, arrays: dict[str, np.ndarray]) -> Self | None:
        """Removes what `to_arrays` gave from a model's arrays; None if it is not there."""
        if "novelty/limit" not in arrays:
            return None
        whitening, centres, rivals, limit = (
            arrays.pop(f"novelty/{field.name}") for field in dataclasses.fields(cls)
        )
        return cls(whitening, centres, rivals, float(limit))


def fit_novelty(
    embeddings: np.ndarray, labels: np.ndarray, held_out: np.ndarray, drives: int
) -> Novelty:
    """Fits one Gaussian to each category, all with the same covariance.

    Args:
      embeddings: (N, D) of training scans.
      labels: (N,) their categories; -1 for "unknown".
      held_out: (M, D) of validation scans of known categories, which set the limit.
      drives: How many separate drives or sites those are from.
    """
    names, members = np.unique(labels, return_inverse=True)
    means = np.array([embeddings[labels == name].mean(axis=0, dtype=float) for name in names])
    spread = (embeddings - means[members])[labels >= 0]
    covariance = spread.T @ spread / len(spread)
    covariance += np.eye(len(covariance)) * (_SHRINKAGE * covariance.diagonal().mean() + 1e-6)
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    white = (means @ whitening).astype(np.float32)
    novelty = Novelty(whitening.astype(np.float32), white[names >= 0], white[names < 0], np.inf)
    limit = np.quantile(novelty.distance(held_out), _KNOWN_SHARE) * (1 + _DRIVES_TO_TRUST / drives)
    return dataclasses.replace(novelty, limit=float(limit))


def _nearest(white: Any, centres: np.ndarray) -> Any:
    return ((white[..., None, :] - centres) ** 2).sum(-1).min(-1)
