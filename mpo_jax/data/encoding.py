"""Turns a source's scans into examples, on every core."""

import collections
import dataclasses
from collections.abc import Iterator
from typing import Any

import jax

from mpo_jax.data.examples import Histogram, histogram_example, panorama_example
from mpo_jax.data.source import Job, Source
from mpo_jax.errors import InputError
from mpo_jax.geometry.fitness import UnfitScan, check_sweep
from mpo_jax.geometry.projection import to_panorama
from mpo_jax.geometry.view import View, common_view
from mpo_jax.parallel import ordered_map
from mpo_jax.scans.scan import Scan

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


@dataclasses.dataclass
class Encoder:
    """Makes the examples of each split, and counts them.

    Attributes:
      source: The scans.
      view: Their projection.
      histogram: The descriptor to store in place of the panorama, if any.
      check: Whether to refuse a scan that is not one upright, full turn.
      scans: How many examples each set has given so far.
      skipped: Why each sweep that was left out was unfit, by set.
    """

    source: Source
    view: View
    histogram: Histogram | None
    check: bool
    scans: collections.Counter[int] = dataclasses.field(default_factory=collections.Counter)
    skipped: dict[int, list[str]] = dataclasses.field(default_factory=dict)

    def examples(self, split: int) -> Iterator[dict[str, Any]]:
        """The split's examples by category, each drive in order."""
        indices = [i for i, s in enumerate(self.source.sets) if s.split == split]
        jobs = ((index, job) for index in indices for job in self.source.jobs(index))
        positions: collections.Counter[tuple[int, int]] = collections.Counter()
        for index, job, examples in ordered_map(self._run, jobs):
            scan_set = self.source.sets[index]
            for example in examples:
                place = {"drive": job.drive, "position": positions[index, job.drive]}
                positions[index, job.drive] += 1
                self.scans[index] += 1
                yield {**example, "label": scan_set.category, "set": split, **place}
        for index in indices:
            if not self.scans[index]:
                raise _empty_set(self.source, index, self.skipped.get(index, [""])[-1])

    def _run(self, work: tuple[int, Job]) -> tuple[int, Job, list[dict[str, Any]]]:
        index, job = work
        examples = []
        for scan in job.scans():
            try:
                # One scan is too little work for an accelerator, and any machine has a CPU.
                with jax.default_device("cpu"):
                    examples.append(self._encode(scan))
            except UnfitScan as error:
                if not job.is_sweep:
                    raise
                self.skipped.setdefault(index, []).append(str(error))
        return index, job, examples

    def _encode(self, scan: Scan) -> dict[str, Any]:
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
