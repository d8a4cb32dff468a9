"""Sums a drive's smoothed answers up as stretches of one category."""

import dataclasses
from pathlib import Path

from mpo_jax.inference.batch import Drive, ScanResult
from mpo_jax.inference.stream import Update

REFUSED = "(refused)"  # Stands in for the category of a scan that has none.

Row = tuple[Drive, ScanResult, Update]


@dataclasses.dataclass
class Tally:
    """Consecutive scans of one drive that got the same answer.

    Attributes:
      path: The recording, or the folder of the frames.
      label: Their smoothed category, or `REFUSED`.
      first: The result of the first.
      last: That of the last.
      scans: How many there are.
    """

    path: Path
    label: str
    first: ScanResult
    last: ScanResult
    scans: int = 0
    _total: float = 0.0

    @classmethod
    def starting(cls, path: Path, result: ScanResult, update: Update) -> "Tally":
        """A stretch of one scan."""
        tally = cls(path, update.label or REFUSED, result, result)
        tally.take(result, update)
        return tally

    def take(self, result: ScanResult, update: Update) -> bool:
        """Adds the drive's next scan if it got the same answer. Returns whether it did."""
        if (update.label or REFUSED) != self.label:
            return False
        self.last, self.scans = result, self.scans + 1
        if update.probabilities is not None:
            self._total += float(update.probabilities.max())
        return True

    @property
    def probability(self) -> float | None:
        """The mean probability of the answer, if that is a category."""
        prediction = self.first.prediction
        is_category = prediction is not None and self.label in prediction.categories
        return self._total / self.scans if is_category else None
