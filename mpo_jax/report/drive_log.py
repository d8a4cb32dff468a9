"""What the drive page keeps of any number of sweeps, in bounded memory."""

import collections
import dataclasses
import itertools
import math

import numpy as np

from mpo_jax.inference.batch import Drive, ScanResult
from mpo_jax.inference.stream import Update
from mpo_jax.inference.stretches import REFUSED
from mpo_jax.report.sketches import Sketch

MAX_STEPS = 5000  # An hour at 10 Hz has one for every 0.8 s.
MAX_SKETCHES = 1200  # And one of these for every 3.2 s.
MAX_SKETCH_BYTES = 22_000_000
_MAX_FEATURES = 512  # A longer embedding, such as a histogram, is folded to this length.


@dataclasses.dataclass(slots=True)
class Step:
    """A few consecutive scans of one drive: the least that the page can select.

    Attributes:
      drive: Which they are from.
      number: How many scans of all drives came before.
      index: The input that the first is from.
      start: The first one's seconds into its recording, if it is from one.
      last: Those of the last.
      labels: How many got each smoothed answer.
      confidence: The sum of their highest smoothed probabilities.
      embedding: The sum of their embeddings, each of length 1; 0 if all were refused.
      position: The first that any has.
      fix: The same for longitude and latitude.
    """

    drive: Drive
    number: int
    index: int
    start: float | None
    last: float | None
    labels: collections.Counter[str]
    confidence: float
    embedding: np.ndarray | float
    position: tuple[float, ...] | None
    fix: tuple[float, ...] | None

    def absorb(self, following: "Step") -> None:
        """Grows by the step that follows it."""
        self.last = following.last
        self.labels.update(following.labels)
        self.confidence += following.confidence
        self.embedding = self.embedding + following.embedding
        self.position, self.fix = self.position or following.position, self.fix or following.fix


class DriveLog:
    """Whenever it has too many steps or sketches, it makes do with half as many from then on.

    Attributes:
      steps: Those of all drives, end to end.
      step_size: How many scans a step has, unless it is the last of its drive.
      sketches: Each with the number of its scan.
    """

    def __init__(self, files: int = 0) -> None:
        """Knowing how many scan `files` will come saves drawing those that would be dropped."""
        self.steps: list[Step] = []
        self.step_size = 1
        self.sketches: list[tuple[int, Sketch]] = []
        self._sketch_stride = max(1, math.ceil(files / MAX_SKETCHES))
        self._scans = self._asked = self._sketch_bytes = 0

    def wants_sketch(self) -> bool:
        """Whether to draw the next scan. Ask once for each, which may be a while before `add`."""
        self._asked += 1
        return (self._asked - 1) % self._sketch_stride == 0

    def add(self, drive: Drive, result: ScanResult, update: Update) -> None:
        """Takes the next scan, whose `extra` is its sketch or None."""
        if drive.is_recording and result.elapsed is None:
            return  # It is the error that ended the reading.
        step = Step(
            drive,
            self._scans,
            result.index,
            result.elapsed,
            result.elapsed,
            collections.Counter([update.label or REFUSED]),
            0.0 if update.probabilities is None else float(update.probabilities.max()),
            0.0 if result.prediction is None else _direction(result.prediction.embedding),
            result.position,
            result.fix,
        )
        self._append(step)
        if len(self.steps) > MAX_STEPS:
            steps, self.steps, self.step_size = self.steps, [], 2 * self.step_size
            for step in steps:
                self._append(step)
        if result.extra:
            self.sketches.append((self._scans, result.extra))
            self._sketch_bytes += _size(result.extra)
        if len(self.sketches) > MAX_SKETCHES or self._sketch_bytes > MAX_SKETCH_BYTES:
            self.sketches, self._sketch_stride = self.sketches[::2], 2 * self._sketch_stride
            self._sketch_bytes = sum(_size(sketch) for _, sketch in self.sketches)
        self._scans += 1

    def drives(self) -> list[list[Step]]:
        """The steps of each drive."""
        return [list(own) for _, own in itertools.groupby(self.steps, lambda step: step.drive)]

    def _append(self, step: Step) -> None:
        last = self.steps[-1] if self.steps else None
        if last and last.drive == step.drive and step.number - last.number < self.step_size:
            last.absorb(step)
        else:
            self.steps.append(step)


def _direction(embedding: np.ndarray) -> np.ndarray:
    if len(embedding) > _MAX_FEATURES:
        places = np.arange(len(embedding)) % _MAX_FEATURES
        embedding = np.bincount(places, embedding).astype(np.float32)
    return embedding / (math.sqrt(embedding @ embedding) or 1.0)


def _size(sketch: Sketch) -> int:
    return len(sketch.panorama) + len(sketch.overhead)
