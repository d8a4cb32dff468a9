"""What a model keeps of its training scans, measured set by set so that all folds share it."""

import dataclasses

import numpy as np

from mpo_jax.data.dataset import Dataset
from mpo_jax.geometry.coverage import Coverage, measure_coverage
from mpo_jax.geometry.view import View


@dataclasses.dataclass(frozen=True)
class SetFacts:
    """Of each set of a dataset.

    Attributes:
      coverages: The extremes of its panoramas.
      sums: (sets, channels) the sum of its images' mean pixels; no channels beside histograms.
      scans: (sets,) how many it has.
    """

    coverages: list[Coverage]
    sums: np.ndarray
    scans: np.ndarray

    @classmethod
    def of(cls, data: Dataset, needs_reflectance: bool) -> "SetFacts":
        """Reads each scan once."""
        scale = View.from_dict(data.about.view).range_scale
        _, starts, scans = np.unique(data.sets, return_index=True, return_counts=True)
        spans = [slice(start, start + count) for start, count in zip(starts, scans, strict=True)]
        coverages = [measure_coverage(data.depth[s], scale, needs_reflectance) for s in spans]
        sums = np.zeros((len(spans), 0))
        if isinstance(data.inputs, np.ndarray):
            sums = np.array([_summed_means(data.inputs[span]) for span in spans])
        return cls(coverages, sums, scans)

    def coverage(self, sets: list[int]) -> Coverage:
        """The extremes of these sets together."""
        own = [self.coverages[index] for index in sets]
        return dataclasses.replace(
            own[0],
            fewest_rows=min(each.fewest_rows for each in own),
            nearest=min(each.nearest for each in own),
            farthest=max(each.farthest for each in own),
        )

    def mean(self, sets: list[int]) -> np.ndarray:
        """(channels,) their mean pixel."""
        return (self.sums[sets].sum(axis=0) / self.scans[sets].sum()).astype(np.float32)


def _summed_means(images: np.ndarray) -> list[float]:
    """What lies outside the sensor's view is marked below 0, and counts as 0."""
    planes = np.moveaxis(images, -1, 0)
    return [sum(float(np.maximum(each, 0).sum()) / each.size for each in own) for own in planes]
