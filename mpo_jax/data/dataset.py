"""A prepared dataset, held as arrays."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from mpo_jax.categories import CATEGORIES
from mpo_jax.data.sets import ScanSet
from mpo_jax.evaluation import published

FORMAT = 2  # It adds `outline` and `content`.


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
      outline: A fingerprint of the files' sets and sizes; empty if unknown or without files.
      content: A fingerprint of the scans as they were read.
    """

    name: str
    categories: tuple[str, ...]
    sets: tuple[ScanSet, ...]
    view: dict[str, Any]
    simulated: bool
    drives: bool
    location: dict[str, str]
    skipped: int = 0
    outline: str = ""
    content: str = ""

    @property
    def config(self) -> str:
        """Its stored name, without the builder's."""
        return self.name.partition("/")[2]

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
      inputs: (N, rows, columns, channels) float32 images, or `SparseCounts`.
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

    def indices(self, sets: Sequence[int]) -> np.ndarray:
        """The scans of these sets, each drive in order."""
        return np.flatnonzero(np.isin(self.sets, sets))


class SparseCounts:
    """(N, bins) counts, most of which may be zero. Indexing by rows gives those as dense float32.

    Each scan's numbers get the smallest type that holds them: about four bytes a used bin.
    A CSR array takes six, and ten once it is past 2**31 bins, as ten times MPO's 2D-LQP is.
    """

    def __init__(self, scans: int, bins: int) -> None:
        self.shape = (scans, bins)
        self._rows: dict[int, tuple[np.ndarray | None, np.ndarray]] = {}

    def put(self, row: int, gaps: np.ndarray, counts: np.ndarray) -> None:
        """Takes the distance from each used bin to the one before, and their counts."""
        if 3 * len(counts) < self.shape[1]:
            self._rows[row] = _narrow(gaps), _narrow(counts)
        else:  # With its zeros it is hardly larger, and ten times as quick to read.
            whole = np.zeros(self.shape[1], counts.dtype)
            whole[gaps.cumsum(dtype=np.intp)] = counts
            self._rows[row] = None, _narrow(whole)

    def __getitem__(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        dense = np.zeros((len(rows), self.shape[1]), np.float32)
        for histogram, row in zip(dense, rows, strict=True):
            gaps, counts = self._rows[row]
            if gaps is None:
                histogram[:] = counts
            else:
                histogram[gaps.astype(np.intp).cumsum()] = counts.astype(np.float32)
        return dense


def _narrow(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))
