"""One sweep after another in, the smoothed category out."""

import dataclasses
import logging
import math
from typing import TYPE_CHECKING

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.evaluation.filtering import Filter, Smoother, Vote
from mpo_jax.geometry.errors import UnfitScan
from mpo_jax.scans.read import as_scan
from mpo_jax.scans.scan import Scan

if TYPE_CHECKING:
    from mpo_jax.inference.model import Model

MAX_GAP = 5.0  # Seconds.
_DEFAULT_STEP = 0.1  # Seconds between sweeps that come without a time.


@dataclasses.dataclass(frozen=True, eq=False)
class Update:
    """What a stream makes of one sweep. A refused sweep has no label and no probabilities.

    Attributes:
      label: The smoothed category.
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
            probabilities = self._model.probabilities(scan, self._check)
        except UnfitScan as error:
            if not self._refusing:
                logging.getLogger("mpo_jax").warning("no category for %s", error)
            self._refusing = True
            return self.refuse(str(error), time)
        self._refusing = False
        return self.accept(probabilities, time)

    def accept(self, probabilities: np.ndarray, time: float | None = None) -> Update:
        """Takes a sweep's own (categories,) probabilities, as from an exported model."""
        self._tick(time)
        if abs(self._now - self._accepted) > self._max_gap:
            self.reset()
        self._accepted = self._now
        pooled, names = self._smoother(probabilities), self._model.categories
        smoothed = pooled.probabilities(self._model.gain)
        return Update(names[pooled.category], smoothed, names[int(probabilities.argmax())])

    def refuse(self, cause: str, time: float | None = None) -> Update:
        """Lets a sweep's time pass without its evidence."""
        self._tick(time)
        return Update(refusal=cause)

    def _tick(self, time: float | None) -> None:
        self._now = time if time is not None and math.isfinite(time) else self._now + _DEFAULT_STEP
