"""Majority voting over the last predictions of a drive."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from mpo_jax.errors import InputError


def majority(votes: np.ndarray, latest: np.ndarray) -> np.ndarray:
    """The category with the most votes; a tie goes to the one that was predicted most recently.

    Args:
      votes: (..., categories) counts.
      latest: (..., categories) the position of each category's last vote.
    """
    return np.argmax(votes * (latest.max() + 1) + latest, axis=-1)


def vote(predictions: ArrayLike, drives: ArrayLike, n: int) -> np.ndarray:
    """The `majority` of each scan's last `n` predictions, its own included.

    Args:
      predictions: (N,) categories, in the order of driving.
      drives: (N,) names or numbers. A drive starts wherever they change, and no vote reaches
        back past its start.
      n: How many predictions vote.
    """
    if n < 1:
        raise InputError(f"the number of votes must be at least 1, not {n}")
    return _voter(predictions, drives)(n)


def ccr_by_votes(
    predictions: ArrayLike, labels: ArrayLike, drives: ArrayLike, max_votes: int
) -> np.ndarray:
    """The CCR in percent with 1, 2, ... `max_votes` votes: (max_votes,)."""
    voted = _voter(predictions, drives)
    return np.array([100 * np.mean(voted(n) == labels) for n in range(1, max_votes + 1)])


def best_votes(curve: ArrayLike) -> int:
    """The fewest votes that reach the best CCR of a curve from `ccr_by_votes`."""
    return int(np.argmax(curve)) + 1


def split_drives(drives: np.ndarray) -> list[np.ndarray]:
    """The indices of each drive, from (N,) numbers that change wherever one starts."""
    return np.split(np.arange(len(drives)), np.flatnonzero(np.diff(drives)) + 1)


def _voter(predictions: ArrayLike, drives: ArrayLike) -> Callable[[int], np.ndarray]:
    """Does the work that all numbers of votes share, and returns n -> the winners."""
    predictions, drives = np.asarray(predictions), np.asarray(drives)
    if not len(predictions):
        return lambda _: predictions
    categories = np.unique(predictions)
    index = np.arange(len(predictions))
    chosen = predictions[:, None] == categories
    starts = np.maximum.accumulate(np.where(drives != np.roll(drives, 1), index, 0))
    totals = np.pad(np.cumsum(chosen, axis=0), ((1, 0), (0, 0)))
    latest = np.maximum.accumulate(np.where(chosen, index[:, None], 0), axis=0)

    def winners(n: int) -> np.ndarray:
        first = np.maximum(starts, index + 1 - min(n, len(index)))
        return categories[majority(totals[1:] - totals[first], latest)]

    return winners
