"""What a fold's model said of the scans that it was tested on."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.storage import read_arrays, write_arrays, write_csv


@dataclasses.dataclass(frozen=True)
class FoldPredictions:
    """A row for each test scan, each drive in order.

    Attributes:
      indices: Into the dataset. predictions.npz has them as "rows".
      sets: Indices into the dataset's sets.
      drives: Numbers that change wherever a drive starts.
      positions: Each scan's place in its drive.
      sources: Each scan's file or name.
      labels: The true categories.
      probabilities: (N, categories) calibrated.
    """

    indices: np.ndarray
    sets: np.ndarray
    drives: np.ndarray
    positions: np.ndarray
    sources: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray

    @property
    def predicted(self) -> np.ndarray:
        """(N,) the most probable categories."""
        return self.probabilities.argmax(axis=1)

    def save(self, folder: Path, categories: Sequence[str], set_names: Sequence[str]) -> None:
        """Writes predictions.npz, and predictions.csv for people."""
        arrays = dict(vars(self))
        write_arrays(folder / "predictions.npz", {"rows": arrays.pop("indices"), **arrays})
        header = ["source", "set", "position", "label", "predicted"]
        columns = (self.sources, self.sets, self.positions, self.labels, self.predicted)
        lines = (
            [source, set_names[index], position, categories[label], categories[predicted], *shares]
            for source, index, position, label, predicted, shares in zip(
                *columns, self.probabilities.astype(float).round(6), strict=True
            )
        )
        write_csv(folder / "predictions.csv", header + [f"p_{c}" for c in categories], lines)

    @classmethod
    def load(cls, folder: Path) -> "FoldPredictions":
        """Those of the fold in this folder."""
        try:
            arrays = read_arrays(folder / "predictions.npz")
        except InputError as error:
            raise InputError(f"{error}; delete the fold's result.json and train again") from error
        return cls(indices=arrays.pop("rows"), **arrays)
