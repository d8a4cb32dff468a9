"""Classifies files, folders and recordings on every core, holding only a few scans at a time."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mpo_jax.categories import UNKNOWN
from mpo_jax.errors import InputError
from mpo_jax.geometry.errors import PartialSweep
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.inference.model import Model, Prediction
from mpo_jax.inference.stream import Stream, Update
from mpo_jax.inference.workers import map_scans
from mpo_jax.scans.files import is_recording
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.read import read_scans
from mpo_jax.scans.scan import Scan

# MPO keeps several drives in one folder, and tells them apart by these parts of a name.
_DRIVE = re.compile(r"(?<![a-z])(?:class|set)[ _-]?\d+", re.IGNORECASE)

Extra = Callable[[Model, Scan, Panorama], Any]


class Drive(NamedTuple):
    """A recording, or those files of a folder that have the same `parts` in their names."""

    path: Path
    is_recording: bool
    parts: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, slots=True)
class Input:
    """A scan file or a stretch of a recording, with the arguments of `read_scans`."""

    path: Path
    options: ReadOptions = dataclasses.field(default_factory=ReadOptions)
    start: float | None = None
    end: float | None = None
    stride: int = 1

    def drive(self) -> Drive:
        """The drive that it is from."""
        if is_recording(self.path):
            return Drive(self.path, True)
        return Drive(self.path.parent, False, tuple(_DRIVE.findall(self.path.name)))

    def scans(self) -> Iterator[Scan | InputError]:
        """Its scans, and last the error that stopped the reading, if any."""
        stretch: dict[str, Any] = {"start": self.start, "end": self.end, "stride": self.stride}
        scan = None
        try:
            for scan in read_scans(self.path, **stretch, **self.options.keywords()):
                yield scan
            if scan is None:
                raise InputError(f"{self.path}: holds no scans{self._stretch()}")
        except InputError as error:
            yield error

    def _stretch(self) -> str:
        ends = {"from": self.start, "to": self.end}
        return "".join(f" {word} {time} s" for word, time in ends.items() if time is not None)


@dataclasses.dataclass(frozen=True, eq=False)
class ScanResult:
    """What became of one scan, or of a file that could not be read.

    Attributes:
      index: Which input it is from.
      source: Its name in messages.
      time: Its Unix time, if it is a sweep of a recording.
      elapsed: Its seconds into that recording.
      returns: How many it has, if it was read.
      position: The sensor's x, y and z, if there are poses.
      fix: Its longitude and latitude, if there is GPS.
      prediction: For this scan alone; None if it was refused.
      refusal: The cause.
      skipped: Whether it is the partial first or last sweep of a recording, which is no fault.
      extra: What `classify`'s function made of it.
    """

    index: int
    source: str
    time: float | None = None
    elapsed: float | None = None
    returns: int | None = None
    position: tuple[float, float, float] | None = None
    fix: tuple[float, float] | None = None
    prediction: Prediction | None = None
    refusal: str | None = None
    skipped: bool = False
    extra: Any = None


@dataclasses.dataclass(frozen=True)
class _Job:
    """A whole file to read, one sweep of a recording, or the error that ended a recording."""

    index: int
    input: Input
    sweep: Scan | InputError | None = None
    at_an_end: bool = False
    wants_extra: bool = True


def classify(
    model: Model,
    inputs: Sequence[Input],
    *,
    check: bool = True,
    extra: Extra | None = None,
    wants_extra: Callable[[], bool] | None = None,
) -> Iterator[ScanResult]:
    """The result of every scan, in order.

    Args:
      model: The model, whose view may be for another sensor.
      inputs: Scan files and recordings.
      check: Whether to refuse scans that do not fit the model.
      extra: Called with the model, each classified scan and its panorama, on the core that made
        them. It returns whatever else the caller needs, such as a picture.
      wants_extra: Asked before each file or sweep, in order, whether to call `extra` on it.
    """
    recordings = [is_recording(each.path) for each in inputs]
    jobs = (
        job if wants_extra is None or wants_extra() else dataclasses.replace(job, wants_extra=False)
        for index, each in enumerate(inputs)
        for job in (_sweeps(index, each) if recordings[index] else [_Job(index, each)])
    )
    files = [each.path for each, timed in zip(inputs, recordings, strict=True) if not timed]
    work = functools.partial(_classify_job, model, check, extra)
    results = itertools.chain.from_iterable(map_scans(work, jobs, files, not any(recordings)))
    for _, members in itertools.groupby(results, lambda result: result.index):
        yield from _refuse_if_all_partial(members)


def smooth(
    model: Model,
    inputs: Sequence[Input],
    results: Iterable[ScanResult],
    votes: int | None = None,
    filter_files: bool = False,
) -> Iterator[tuple[ScanResult, Update]]:
    """Each result with its smoothed category. Smoothing never passes from one drive to the next.

    Args:
      model: The model that `classify` was given.
      inputs: Its inputs.
      results: What it yields.
      votes: How many scans of a recording or a folder vote. By default, recordings go through
        the filter and each scan file stands alone.
      filter_files: Whether the files of a folder go through the filter too.
    """

    @functools.lru_cache(1)
    def drive(index: int) -> object:
        own = inputs[index].drive()
        return index if own.is_recording else (own.path.absolute(), own.parts)

    for key, members in itertools.groupby(results, lambda result: drive(result.index)):
        is_alone = votes is None and not (isinstance(key, int) or filter_files)
        stream = Stream(model, 1 if is_alone else votes)
        for result in members:
            if result.prediction is None:
                yield result, stream.refuse(result.refusal or "", result.time)
            else:
                own = result.prediction
                yield result, stream.accept(own.probabilities, result.time, own.label == UNKNOWN)


def _sweeps(index: int, recording: Input) -> Iterator[_Job]:
    pairs = itertools.pairwise(itertools.chain(recording.scans(), [None]))
    for number, (sweep, following) in enumerate(pairs):
        yield _Job(index, recording, sweep, number == 0 or not isinstance(following, Scan))


def _classify_job(model: Model, check: bool, extra: Extra | None, job: _Job) -> list[ScanResult]:
    def result(scan: Scan | InputError) -> ScanResult:
        if isinstance(scan, InputError):
            return ScanResult(job.index, str(job.input.path), refusal=str(scan))
        fix = None
        if scan.longitude is not None and scan.latitude is not None:
            fix = scan.longitude, scan.latitude
        facts = job.index, scan.source, scan.time, scan.elapsed, len(scan.xyz), scan.position, fix
        try:
            pano = model.project(scan, check)
            prediction = model.predict_panorama(pano, scan.source)
        except InputError as error:
            skipped = job.at_an_end and isinstance(error, PartialSweep)
            return ScanResult(*facts, refusal=str(error), skipped=skipped)
        made = extra(model, scan, pano) if extra and job.wants_extra else None
        return ScanResult(*facts, prediction, extra=made)

    return [result(scan) for scan in (job.input.scans() if job.sweep is None else [job.sweep])]


def _refuse_if_all_partial(results: Iterator[ScanResult]) -> Iterator[ScanResult]:
    """A recording that has nothing but its partial ends is refused, not skipped."""
    first = list(itertools.islice(results, 3))
    if all(result.skipped for result in first):
        first = [dataclasses.replace(result, skipped=False) for result in first]
    return itertools.chain(first, results)
