"""One sweep after another in, the smoothed category out."""

import dataclasses
import logging
import math
from typing import TYPE_CHECKING

import numpy as np

from mpo_jax.categories import UNKNOWN
from mpo_jax.errors import InputError
from mpo_jax.evaluation.filtering import Filter, Smoother, Vote
from mpo_jax.geometry.errors import UnfitScan
from mpo_jax.scans.read import as_scan
from mpo_jax.scans.scan import Scan

if TYPE_CHECKING:
    from mpo_jax.inference.model import Model

MAX_GAP = 5.0  # Seconds.
_UNKNOWN_SHARE = 0.8  # As sure as a typical sweep is of its category.
_DEFAULT_STEP = 0.1  # Seconds between sweeps that come without a time.


@dataclasses.dataclass(frozen=True, eq=False)
class Update:
    """What a stream makes of one sweep. A refused sweep has no label and no probabilities.

    Attributes:
      label: The smoothed category, or "unknown".
      probabilities: (categories,) smoothed and calibrated, in the order of the model's.
      unsmoothed: The category of this sweep alone.
      refusal: Why the sweep does not fit the model, with a remedy.
    """

    label: str | None = None
    probabilities: np.ndarray | None = None
    unsmoothed: str | None = None
    refusal: str | None = None

    def __repr__(self) -> str:
        if self.probabilities is None:
            return f"Update(refusal={self.refusal!r})"
        return f"Update({self.label!r}, probability={self.probabilities.max():.3f})"


class Stream:
    """Follows one sensor through time. `Model.stream` makes one, and explains the arguments."""

    def __init__(
        self, model: "Model", votes: int | None = None, max_gap: float = MAX_GAP, check: bool = True
    ) -> None:
        if not max_gap > 0:
            raise InputError(f"max_gap must be a positive number of seconds, not {max_gap}")
        self._model, self._votes, self._max_gap, self._check = model, votes, max_gap, check
        self._now = self._accepted = 0.0
        self._refusing = False
        self.reset()

    def reset(self) -> None:
        """Forgets all earlier sweeps."""
        self._smoother: Smoother = Filter() if self._votes is None else Vote(self._votes)

    def update(self, sweep: Scan | np.ndarray, time: float | None = None) -> Update:
        """Takes a `Scan` or an (N, 3) or (N, 4) array; `time` is in seconds, on any one clock.

        An unfit sweep leaves the state alone. The first of a run of them is also logged.
        """
        scan = as_scan(sweep)
        time = scan.time if time is None else time
        try:
            own = self._model.predict_panorama(self._model.project(scan, self._check), scan.source)
        except UnfitScan as error:
            if not self._refusing:
                logging.getLogger("mpo_jax").warning("no category for %s", error)
            self._refusing = True
            return self.refuse(str(error), time)
        self._refusing = False
        return self.accept(own.probabilities, time, own.label == UNKNOWN)

    def accept(
        self, probabilities: np.ndarray, time: float | None = None, unknown: bool = False
    ) -> Update:
        """Takes a sweep's own (categories,) probabilities and verdict, as an export gives them."""
        self._tick(time)
        if abs(self._now - self._accepted) > self._max_gap:
            self.reset()
        self._accepted = self._now
        names = self._model.categories
        if self._model.novelty:  # "unknown" is smoothed as one more category.
            share = _UNKNOWN_SHARE if unknown else 0.0
            names, probabilities = (*names, UNKNOWN), np.append(probabilities * (1 - share), share)
        pooled = self._smoother(probabilities)
        smoothed = pooled.probabilities(self._model.gain)
        if self._model.novelty:
            smoothed = smoothed[:-1] / smoothed[:-1].sum()
        return Update(names[pooled.category], smoothed, names[int(probabilities.argmax())])

    def refuse(self, cause: str, time: float | None = None) -> Update:
        """Lets a sweep's time pass without its evidence."""
        self._tick(time)
        return Update(refusal=cause)

    def _tick(self, time: float | None) -> None:
        self._now = time if time is not None and math.isfinite(time) else self._now + _DEFAULT_STEP
