"""Turns a source's scans into examples."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jax

from mpo_jax.data.examples import Histogram, histogram_example, panorama_example
from mpo_jax.data.source import Job, Source
from mpo_jax.errors import InputError
from mpo_jax.geometry.fitness import UnfitScan, check_sweep
from mpo_jax.geometry.projection import to_panorama
from mpo_jax.geometry.view import View, common_view
from mpo_jax.scans.scan import Scan

Example = dict[str, Any]

_SETS_SURVEYED = 64


def settle_view(view: View, source: Source, check: bool) -> View:
    """Gives scans from unnamed sensors one angular grid and one range scale."""
    if view.sensor or (view.elevations and view.max_range):
        return view
    step = -(-len(source.sets) // _SETS_SURVEYED)
    firsts = (_first_fit(source, index, view, check) for index in range(0, len(source.sets), step))
    return common_view(view, firsts)


def _first_fit(source: Source, index: int, view: View, check: bool) -> Scan:
    cause = ""
    for job in source.jobs(index):
        for scan in job.scans():
            try:
                if check:
                    check_sweep(scan, view.mount)
                return scan
            except UnfitScan as error:
                if not job.is_sweep:
                    raise
                cause = str(error)
    raise _empty_set(source, index, cause)


def _empty_set(source: Source, index: int, cause: str) -> InputError:
    name = f"{source.categories[source.sets[index].category]}/{source.sets[index].name}"
    return InputError(f"set {name} has no usable scan: {cause or 'check its start and end'}")


class Encoded(NamedTuple):
    """What has come of one job.

    Attributes:
      drive: The job's.
      examples: One for each scan, still without its label and place.
      unfit: Why the job's sweep was left out, if it was.
    """

    drive: int
    examples: list[Example]
    unfit: str = ""


@dataclasses.dataclass(frozen=True)
class Encoder:
    """Makes the examples of a job. It holds only settings, so it is cheap to send to a worker.

    Attributes:
      view: The projection.
      histogram: The descriptor to store in place of the panorama, if any.
      check: Whether to refuse a scan that is not one upright, full turn.
    """

    view: View
    histogram: Histogram | None
    check: bool

    def __call__(self, job: Job) -> Encoded:
        try:
            # One scan is too little work for an accelerator, and any machine has a CPU.
            with jax.default_device("cpu"):
                return Encoded(job.drive, [self._example(scan) for scan in job.scans()])
        except UnfitScan as error:
            if not job.is_sweep:
                raise
            return Encoded(job.drive, [], str(error))

    def keyed(self, work: tuple[int, Job]) -> tuple[int, Encoded]:
        """The same for a job that travels with the index of its set."""
        return work[0], self(work[1])

    def _example(self, scan: Scan) -> Example:
        if self.check:
            check_sweep(scan, self.view.mount)
        pano = to_panorama(scan, self.view)
        if not pano.mask.any():
            raise UnfitScan(f"{scan.source}: has no return within the field of view and the range")
        if self.histogram is None:
            example = panorama_example(pano)
        else:
            example = histogram_example(pano, self.histogram.counts(pano, scan.source))
        return {**example, "source": scan.source.encode(errors="backslashreplace").decode()}


@dataclasses.dataclass
class Tally:
    """How many scans of a set were stored, and how many of its sweeps were left out."""

    scans: int = 0
    skipped: int = 0


def labelled(
    source: Source, index: int, results: Iterable[Encoded], tally: Tally
) -> Iterator[Example]:
    """The examples of a set from the results of its jobs, which are counted in `tally`."""
    scan_set, cause = source.sets[index], ""
    positions: collections.Counter[int] = collections.Counter()
    for drive, examples, unfit in results:
        tally.skipped += bool(unfit)
        cause = unfit or cause
        for example in examples:
            place = {"set": scan_set.split, "drive": drive, "position": positions[drive]}
            positions[drive] += 1
            tally.scans += 1
            yield {**example, "label": scan_set.category, **place}
    if not tally.scans:
        raise _empty_set(source, index, cause)
