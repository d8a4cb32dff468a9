"""Each test drive as a strip of predictions."""

import collections
import dataclasses

import numpy as np

from mpo_jax.evaluation.voting import vote
from mpo_jax.report.record import Record


@dataclasses.dataclass(frozen=True)
class Strip:
    """One drive, or one set of scans that have no order.

    Attributes:
      fold: The fold that held it out.
      name: Its set's.
      label: Its true category.
      scans: How many it has.
      ccr: The percentage of them that is right.
      errors: For each wrong category, most frequent first, an SVG path through its scans.
      voted_errors: The same after voting; None if the fold does not vote.
    """

    fold: int
    name: str
    label: int
    scans: int
    ccr: float
    errors: dict[int, str]
    voted_errors: dict[int, str] | None


def strips(record: Record) -> list[Strip]:
    """Every test drive, from the one with the lowest CCR."""
    votes = {fold["fold"]: fold.get("votes", 1) for fold in record.results["folds"]}
    found = []
    for fold, scans in record.drives():
        tested, first = record.tested[fold], scans[0]
        label, predicted = int(tested.labels[first]), tested.probabilities[scans].argmax(axis=1)
        voted = vote(predicted, tested.drives[scans], votes[fold]) if votes[fold] > 1 else None
        strip = Strip(
            fold=fold,
            name=record.about.sets[tested.sets[first]].name,
            label=label,
            scans=len(scans),
            ccr=100 * float(np.mean(predicted == label)),
            errors=error_paths(predicted, label),
            voted_errors=None if voted is None else error_paths(voted, label),
        )
        found.append(strip)
    return sorted(found, key=lambda strip: (strip.ccr, strip.label))


def error_paths(predicted: np.ndarray, label: int) -> dict[int, str]:
    """A line along y = 0 for each stretch of one wrong category; scan i spans x = i to i + 1."""
    starts = np.flatnonzero(np.diff(predicted, prepend=-1))
    lengths = np.diff(starts, append=len(predicted))
    lines = collections.defaultdict(list)
    for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
        lines[predicted[start]].append(f"M{start} 0h{length}")
    wrong = collections.Counter(predicted[predicted != label].tolist())
    return {category: "".join(lines[category]) for category, _ in wrong.most_common()}
