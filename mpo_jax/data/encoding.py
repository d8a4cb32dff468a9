"""Turns a source's scans into examples."""

import collections
import dataclasses
import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax

from mpo_jax.data.dataset import Description
from mpo_jax.data.digests import Digest, add_digests, digest, outline
from mpo_jax.data.examples import Histogram, histogram_example, panorama_example
from mpo_jax.data.settings import LOCATION, DataSettings
from mpo_jax.data.source import Job, Source
from mpo_jax.errors import InputError
from mpo_jax.geometry.beams.checks import check_units_and_turn
from mpo_jax.geometry.errors import UnfitScan
from mpo_jax.geometry.projection import common_view, to_panorama
from mpo_jax.geometry.view import View
from mpo_jax.parallel import ordered_map
from mpo_jax.scans.intensity import scan_scale, settle_scale
from mpo_jax.scans.scan import Scan
from mpo_jax.storage import fingerprint

Example = dict[str, Any]

_SETS_SURVEYED = 64
_SURVEY_BYTES = 30 << 20
_FEW = range(1, 50)  # Among more files, one that is parsed twice makes no difference.


def settle_view(source: Source, settings: DataSettings) -> View:
    """Gives all scans one intensity scale and, from unnamed sensors, one grid and range scale."""
    view = settings.view()
    if view.projection == "points":
        return view
    needs_grid = not (view.sensor or (view.elevations and view.max_range))
    if not (needs_grid or source.outline):  # The simulator's intensities are on a known scale.
        return view
    # Parsing a survey scan takes a second, and one has intensities enough.
    has_surveys = source.largest > _SURVEY_BYTES
    most = 1 if has_surveys and not needs_grid else _SETS_SURVEYED
    sampled = range(0, len(source.sets), -(-len(source.sets) // most))
    first_fit = functools.partial(_first_fit, source, view=view, check=settings.check)
    are_small_files = source.size and not has_surveys
    kept = []

    def sample() -> Iterator[Scan]:
        for scan in ordered_map(first_fit, sampled) if are_small_files else map(first_fit, sampled):
            # Only its scale is kept: 64 survey scans would fill the memory.
            if not scan.intensity_limits:
                kept.append(Scan(scan.xyz[:0].copy(), recording_scale=scan_scale(scan)))
            yield scan

    scans = sample()
    settled = common_view(view, scans) if needs_grid else view
    collections.deque(scans, maxlen=0)  # Reads those that the grid did not need.
    return dataclasses.replace(settled, intensity_scale=settle_scale(kept))


def holding_first(source: Source) -> Source:
    """Among a few survey scans, the one that `settle_view` reads is held for its own job."""
    if not (source.outline and source.largest > _SURVEY_BYTES and (source.size or 0) in _FEW):
        return source
    first, *others = source.jobs(0)
    held = functools.cache(lambda: list(itertools.islice(first.scans(), 1)))

    def scans() -> Iterator[Scan]:
        yield from held()
        # A scan is named after its file alone unless that has several.
        if not all(os.path.exists(scan.source) for scan in held()):  # noqa: PTH110 (never raises)
            yield from itertools.islice(first.scans(), 1, None)

    jobs = [Job(scans), *others]
    return dataclasses.replace(source, jobs=lambda i: source.jobs(i) if i else iter(jobs))


def _first_fit(source: Source, index: int, view: View, check: bool) -> Scan:
    cause = ""
    for job in source.jobs(index):
        for scan in job.scans():
            try:
                if check:
                    to_panorama(scan, view, check=True)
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
      digests: One for each scan that was read from a file.
      unfit: Why the job's sweep was left out, if it was.
    """

    drive: int
    examples: list[Example]
    digests: list[Digest]
    unfit: str = ""


@dataclasses.dataclass(frozen=True)
class Encoder:
    """Makes the examples of a job. It holds only settings, so it is cheap to send to a worker.

    Attributes:
      settings: The dataset's.
      view: The settled projection.
      histogram: The descriptor to store in place of the panorama, if any.
    """

    settings: DataSettings
    view: View
    histogram: Histogram | None

    def __call__(self, job: Job) -> Encoded:
        examples, digests = [], []
        try:
            # One scan is too little work for an accelerator, and any machine has a CPU.
            with jax.default_device("cpu"):
                for scan in job.scans():
                    if self.settings.dataset != "mpo_sim":
                        digests.append(digest(scan))
                    examples.append(self._example(scan))
        except UnfitScan as error:
            if not job.is_sweep:
                raise
            return Encoded(job.drive, [], digests, str(error))
        return Encoded(job.drive, examples, digests)

    def keyed(self, work: tuple[int, Job]) -> tuple[int, Encoded]:
        """The same for a job that travels with the index of its set."""
        return work[0], self(work[1])

    def _example(self, scan: Scan) -> Example:
        view = self.view
        if self.settings.dataset == "mpo_sim":
            # With data.rays, simulated scans have fewer beams than the sensor that they stand for.
            view = dataclasses.replace(view, adapt=True)
        elif self.settings.dataset != "scan_folder" and not self.settings.check:
            check_units_and_turn(scan)  # MPO's own scans must not depend on the finer checks.
        pano = to_panorama(scan, view, check=self.settings.check)
        if not pano.mask.any():
            raise UnfitScan(f"{scan.source}: has no return within the field of view and the range")
        if self.histogram is None:
            example = panorama_example(pano, view)
        else:
            example = histogram_example(pano, self.histogram.counts(pano, scan.source))
        return {**example, "source": scan.source.encode(errors="backslashreplace").decode()}


@dataclasses.dataclass
class Tally:
    """What has been stored of a set.

    Attributes:
      scans: How many.
      skipped: How many of its sweeps were left out.
      content: The fingerprint of all that was read.
      sources: Each stored scan's source, by `Digest.points`.
    """

    scans: int = 0
    skipped: int = 0
    content: int = 0
    sources: dict[str, str] = dataclasses.field(default_factory=dict)


def set_examples(
    source: Source, index: int, results: Iterable[Encoded], tally: Tally
) -> Iterator[Example]:
    """The examples of a set from the results of its jobs, which are counted in `tally`."""
    scan_set, cause = source.sets[index], ""
    positions: collections.Counter[int] = collections.Counter()
    for drive, examples, digests, unfit in results:
        tally.skipped += bool(unfit)
        tally.content = add_digests(tally.content, digests)
        tally.sources |= {d.points: e["source"] for d, e in zip(digests, examples, strict=False)}
        cause = unfit or cause
        for example in examples:
            place = {"set": scan_set.split, "drive": drive, "position": positions[drive]}
            positions[drive] += 1
            tally.scans += 1
            yield {**example, "label": scan_set.category, **place}
    if not tally.scans:
        raise _empty_set(source, index, cause)


def describe_dataset(
    name: str, source: Source, encoder: Encoder, tallies: Sequence[Tally]
) -> Description:
    """What has been stored. A scan that two sets hold, also as a copy, is refused."""
    seen: dict[str, str] = {}
    for tally in tallies:
        if copy := next((points for points in tally.sources if points in seen), None):
            raise InputError(
                f"{tally.sources[copy]}: is a copy of {seen[copy]} in another set, so it could be "
                "both trained on and tested; keep one"
            )
        seen |= tally.sources
    settings, counted = encoder.settings, zip(source.sets, tallies, strict=True)
    return Description(
        name=name,
        categories=source.categories,
        sets=tuple(dataclasses.replace(s, scans=tally.scans) for s, tally in counted),
        view=encoder.view.to_dict(),
        simulated=source.simulated,
        drives=settings.drives,
        location={key: getattr(settings, key) for key in LOCATION},
        skipped=sum(tally.skipped for tally in tallies),
        outline=outline(source, settings.view().to_dict()),
        content=fingerprint([tally.content for tally in tallies]),
    )
