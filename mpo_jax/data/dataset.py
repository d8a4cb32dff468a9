"""A prepared dataset, held as arrays."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from mpo_jax.categories import CATEGORIES
from mpo_jax.data.sets import ScanSet
from mpo_jax.evaluation import published

FORMAT = 1


@dataclasses.dataclass(frozen=True)
class Description:
    """What a prepared dataset holds. The dataset and each run on it store this.

    Attributes:
      name: Its TFDS name and config, whose fingerprints stand for the settings and the files.
      categories: Their names, by label.
      sets: By category, then in natural order.
      view: The projection, as `View.to_dict` gives it.
      simulated: Whether any scan is simulated.
      drives: Whether the scans of a set follow each other in time.
      location: The settings that say where the files were.
      skipped: How many sweeps of recordings were unfit and left out.
    """

    name: str
    categories: tuple[str, ...]
    sets: tuple[ScanSet, ...]
    view: dict[str, Any]
    simulated: bool
    drives: bool
    location: dict[str, str]
    skipped: int = 0

    @property
    def mpo(self) -> str | None:
        """Its builder's name if this is MPO itself, else None."""
        builder = self.name.partition("/")[0]
        is_mpo = builder in published.SCAN_COUNTS and self.categories == CATEGORIES
        return builder if is_mpo and not self.simulated else None

    def scan_counts(self) -> list[int]:
        """How many scans each category has."""
        labels, scans = zip(*((s.category, s.scans) for s in self.sets), strict=True)
        return np.bincount(labels, scans).astype(int).tolist()

    def table_ii(self) -> str | None:
        """For a dataset in MPO's layout, one line that compares its counts with the paper's."""
        builder = self.name.partition("/")[0]
        if builder not in published.SCAN_COUNTS:
            return None
        found = dict(zip(self.categories, self.scan_counts(), strict=True))
        sets = [self.categories[s.category] for s in self.sets]
        wanted = published.SET_COUNTS[builder]
        differences = [
            f"{name} {found.get(name, 0):,} scans in {sets.count(name)} sets (paper: {scans:,})"
            for name, scans in zip(CATEGORIES, published.SCAN_COUNTS[builder], strict=True)
            if (found.get(name), sets.count(name)) != (scans, wanted)
        ]
        if not differences:
            return "The counts match Table II of the paper."
        return f"The counts differ from Table II ({wanted} sets each): {'; '.join(differences)}."

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {"format": FORMAT, **dataclasses.asdict(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Description":
        """The inverse of `to_dict`."""
        fields = {key: value for key, value in stored.items() if key != "format"}
        fields["categories"] = tuple(fields["categories"])
        fields["sets"] = tuple(ScanSet(**s) for s in fields["sets"])
        return cls(**fields)


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Every scan of a dataset. Row i is example i of the TFDS split "all".

    Attributes:
      about: Its description.
      inputs: (N, rows, columns, channels) float32 images, or an (N, bins) CSR array of counts.
      depth: (N, rows, columns) depth images, or thumbnails beside histograms. A return is
        above 0.
      sets: (N,) indices into `about.sets`.
      drives: (N,) numbers that change wherever a drive starts.
      positions: (N,) each scan's place in its drive.
      sources: Each scan's file or name.
    """

    about: Description
    inputs: Any
    depth: np.ndarray
    sets: np.ndarray
    drives: np.ndarray
    positions: np.ndarray
    sources: list[str]

    @property
    def labels(self) -> np.ndarray:
        """(N,) categories."""
        return np.array([s.category for s in self.about.sets], np.int32)[self.sets]

    def rows(self, sets: Sequence[int]) -> np.ndarray:
        """The scans of these sets, each drive in order."""
        return np.flatnonzero(np.isin(self.sets, sets))
