"""An experiment's dataset: its TFDS builder, and its arrays."""

import dataclasses
import functools
from collections.abc import Hashable

import numpy as np

from mpo_jax.data.dataset import Dataset, Description
from mpo_jax.evaluation.overlap import fingerprints
from mpo_jax.geometry.coverage import Coverage, measure_coverage
from mpo_jax.geometry.view import View
from mpo_jax.jobs.config import Experiment
from mpo_jax.progress import SILENT, Progress
from tfds_builders import BUILDERS
from tfds_builders.arrays import read_dataset
from tfds_builders.base import ScanBuilder
from tfds_builders.beam import beam_config


def find_dataset(
    experiment: Experiment, progress: Progress = SILENT, earlier: Description | None = None
) -> ScanBuilder:
    """Its builder. If no scan has changed since a run's `earlier` dataset, it goes on with that."""
    data = experiment.data
    histogram = experiment.model.histogram(data.channels)
    return BUILDERS[data.dataset](
        config=data, histogram=histogram, progress=progress, earlier=earlier
    )


def prepare(
    builder: ScanBuilder, progress: Progress = SILENT, beam: str | None = None
) -> Description:
    """Prepares the dataset unless that is done, and says what it holds.

    With `beam`, which holds pipeline options such as "--runner=FlinkRunner", Beam does the work.
    """
    builder.download_and_prepare(download_config=None if beam is None else beam_config(beam))
    about = builder.about
    scans = "simulated scans" if about.simulated else "scans"
    progress.note(
        f"{about.name}: {sum(about.scan_counts()):,} {scans} in "
        f"{len(about.sets)} sets of {len(about.categories)} categories."
    )
    if about.skipped:
        progress.note(f"{about.skipped:,} partial or unfit sweeps were left out.")
    if comparison := about.table_ii():
        progress.note(comparison)
    return about


class LoadedData:
    """A dataset with what a model keeps of its training scans, measured once for all folds."""

    def __init__(self, dataset: Dataset, needs_reflectance: bool) -> None:
        self.dataset, self.fingerprints = dataset, fingerprints(dataset.depth)
        scale = View.from_dict(dataset.about.view).range_scale
        _, starts, counts = np.unique(dataset.sets, return_index=True, return_counts=True)
        self._spans = [slice(start, start + n) for start, n in zip(starts, counts, strict=True)]
        self._counts = counts
        self._coverages = [
            measure_coverage(dataset.depth[span], scale, needs_reflectance) for span in self._spans
        ]

    def coverage(self, sets: list[int]) -> Coverage:
        """The extremes of these sets' panoramas."""
        own = [self._coverages[index] for index in sets]
        return dataclasses.replace(
            own[0],
            fewest_rows=min(each.fewest_rows for each in own),
            nearest=min(each.nearest for each in own),
            farthest=max(each.farthest for each in own),
        )

    def mean_pixel(self, sets: list[int]) -> np.ndarray:
        """(channels,) of these sets' images. What lies outside the sensor's view counts as 0."""
        if View.from_dict(self.dataset.about.view).projection == "points":
            return np.zeros(3, np.float32)  # Its two views have no mean in common.
        return (self._summed_means[sets].sum(axis=0) / self._counts[sets].sum()).astype(np.float32)

    @functools.cached_property
    def _summed_means(self) -> np.ndarray:
        planes = np.moveaxis(self.dataset.inputs, -1, 1)
        means = np.array(
            [[np.maximum(plane, 0).mean() for plane in scan] for scan in planes], float
        )
        return np.array([means[span].sum(axis=0) for span in self._spans])


class DatasetCache:
    """Lets several runs share each listing of scans, and the arrays that were loaded last."""

    def __init__(self) -> None:
        self._builders: dict[Hashable, ScanBuilder] = {}
        self._loaded: dict[Hashable, LoadedData] = {}

    def builder(
        self,
        experiment: Experiment,
        progress: Progress = SILENT,
        earlier: Description | None = None,
    ) -> ScanBuilder:
        """As `find_dataset`."""
        key = experiment.data, experiment.model.histogram(experiment.data.channels)
        known = self._builders.get(key)
        if known is None or (earlier and earlier.name != known.dataset_name):
            self._builders[key] = find_dataset(experiment, progress, earlier)
        return self._builders[key]

    def load(self, experiment: Experiment, progress: Progress = SILENT) -> LoadedData:
        """The prepared dataset, as the experiment's model reads it."""
        builder, channels = self.builder(experiment, progress), experiment.data.channels
        inputs, histogram = experiment.model.inputs(channels), experiment.model.histogram(channels)
        if (key := (builder.dataset_name, inputs, histogram)) not in self._loaded:
            self._loaded.clear()  # Two datasets may not fit in memory.
            dataset = read_dataset(builder, inputs, progress=progress)
            self._loaded[key] = LoadedData(dataset, "reflectance" in channels)
        return self._loaded[key]
