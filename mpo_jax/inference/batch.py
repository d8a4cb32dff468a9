"""Classifies files, folders and recordings on every core, holding only a few scans at a time."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import jax
import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.geometry.fitness import PartialSweep
from mpo_jax.geometry.view import View
from mpo_jax.inference.loading import load
from mpo_jax.inference.model import Model
from mpo_jax.inference.stream import Stream, Update
from mpo_jax.parallel import map_jobs
from mpo_jax.scans.read import is_recording, read_scans
from mpo_jax.scans.scan import Scan

# MPO keeps several drives in one folder, and tells them apart by these parts of a name.
_DRIVE = re.compile(r"(?<![a-z])(?:class|set)[ _-]?\d+", re.IGNORECASE)


@dataclasses.dataclass(frozen=True, eq=False)
class Outcome:
    """What became of one scan, or of a file that could not be read.

    Attributes:
      path: Its file or recording.
      source: Its name in messages.
      time: Its Unix time, if it is a sweep of a recording.
      returns: How many it has, if it was read.
      update: Its category or its refusal.
      skipped: Whether it is the partial first or last sweep of a recording, which is no fault.
    """

    path: Path
    source: str
    time: float | None = None
    returns: int | None = None
    update: Update = dataclasses.field(default_factory=Update)
    skipped: bool = False


@dataclasses.dataclass(frozen=True)
class _Job:
    """A whole file to read, one sweep of a recording, or the error that ended a recording."""

    index: int
    path: Path
    sweep: Scan | InputError | None = None
    at_an_end: bool = False


_Result = tuple[int, Outcome, np.ndarray | None]


@dataclasses.dataclass(frozen=True)
class _Judge:
    """Does any job, on a thread or in a worker process."""

    model: Model
    folder: Path
    topic: str | None
    check: bool

    def __call__(self, job: _Job) -> list[_Result]:
        scans = _scans(job.path, self.topic) if job.sweep is None else [job.sweep]
        return [(job.index, *self._judge(job, scan)) for scan in scans]

    def __reduce__(self) -> tuple[object, ...]:
        """A process loads the weights once, and does not get them with every batch."""
        return _loaded_judge, (self.folder, self.model.view, self.topic, self.check)

    def _judge(self, job: _Job, scan: Scan | InputError) -> tuple[Outcome, np.ndarray | None]:
        if isinstance(scan, InputError):
            return Outcome(job.path, str(job.path), update=Update(refusal=str(scan))), None
        outcome = Outcome(job.path, scan.source, scan.time, len(scan.xyz))
        try:
            return outcome, self.model.probabilities(scan, self.check)
        except InputError as error:
            skipped = job.at_an_end and isinstance(error, PartialSweep)
            refused = Update(refusal=str(error))
            return dataclasses.replace(outcome, update=refused, skipped=skipped), None


@functools.cache
def _loaded_judge(folder: Path, view: View, topic: str | None, check: bool) -> _Judge:
    return _Judge(dataclasses.replace(load(folder), view=view), folder, topic, check)


def classify(
    model: Model,
    folder: Path,
    paths: Sequence[Path],
    *,
    topic: str | None = None,
    votes: int | None = None,
    filter_files: bool = False,
    check: bool = True,
) -> Iterator[Outcome]:
    """The outcome of every scan, in order. Smoothing never passes from one drive to the next.

    Args:
      model: The model, whose view may be for another sensor.
      folder: The fold's folder that it was loaded from.
      paths: Scan files and recordings.
      topic: The topic of recordings that have several.
      votes: How many scans of a recording or a folder vote. By default, recordings go through
        the filter and each scan file stands alone.
      filter_files: Whether the files of a folder go through the filter too.
      check: Whether to refuse scans that do not fit the model.
    """
    recordings = [is_recording(path) for path in paths]

    def drive(result: _Result) -> object:
        index, path = result[0], paths[result[0]]
        return index if recordings[index] else (path.absolute().parent, _DRIVE.findall(path.name))

    jobs = (
        job
        for index, path in enumerate(paths)
        for job in (_sweeps(index, path, topic) if recordings[index] else [_Job(index, path)])
    )
    files = [path for path, recording in zip(paths, recordings, strict=True) if not recording]
    # Sweeps are read here, and worker processes would leave a GPU idle, so both stay on threads.
    size = None if any(recordings) or jax.default_backend() != "cpu" else len(files)
    largest = max(map(_size, files), default=0)
    judge = _Judge(model, folder, topic, check)
    results = itertools.chain.from_iterable(map_jobs(judge, jobs, size, largest))
    for key, members in itertools.groupby(results, drive):
        smooth = isinstance(key, int) or filter_files
        yield from _follow(Stream(model, 1 if votes is None and not smooth else votes), members)


def _follow(stream: Stream, results: Iterable[_Result]) -> Iterator[Outcome]:
    """Smooths one drive. If it has nothing but partial sweeps, they are refused, not skipped."""
    held: list[Outcome] = []
    others = False
    for _, outcome, probabilities in results:
        if outcome.skipped:
            held.append(outcome)
            continue
        yield from held
        held, others = [], True
        if probabilities is None:
            update = stream.refuse(outcome.update.refusal or "", outcome.time)
        else:
            update = stream.accept(probabilities, outcome.time)
        yield dataclasses.replace(outcome, update=update)
    yield from (dataclasses.replace(outcome, skipped=others) for outcome in held)


def _scans(path: Path, topic: str | None) -> Iterator[Scan | InputError]:
    """The file's scans, and last the error that stopped the reading, if any."""
    count = 0
    try:
        for count, scan in enumerate(read_scans(path, topic=topic), 1):  # noqa: B007
            yield scan
    except InputError as error:
        yield error
    else:
        if not count:
            yield InputError(f"{path}: holds no scans")


def _sweeps(index: int, path: Path, topic: str | None) -> Iterator[_Job]:
    pairs = itertools.pairwise(itertools.chain(_scans(path, topic), [None]))
    for number, (sweep, following) in enumerate(pairs):
        yield _Job(index, path, sweep, number == 0 or not isinstance(following, Scan))


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except (OSError, ValueError):  # Reading it will name the cause.
        return 0
