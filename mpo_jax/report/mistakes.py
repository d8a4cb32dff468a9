"""A run's most confident mistakes, and the pictures of them that its folds keep."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.report.record import Record
from mpo_jax.storage import read_arrays, write_arrays

FORMAT = 1
SHOWN = 6

# A scan's arrays by name. "depth" is always there, and "reflectance", "occlusion" and "guided"
# may be: (rows, columns) uint8. With "occlusion" come its "patch", its "stride", and "lowest",
# the least probability that the patch left. "left_out" says why the network gives no "guided".
# From bare points, "views" takes the place of "depth", and each picture holds both views.
Pictures = Mapping[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Mistake:
    """A test scan that was given the wrong category.

    Attributes:
      fold: The fold that held it out.
      index: Its place in the dataset.
      source: Its file or name.
      label: Its true category.
      predicted: The category that it was given.
      probabilities: Of each category.
    """

    fold: int
    index: int
    source: str
    label: int
    predicted: int
    probabilities: np.ndarray


def most_confident(record: Record) -> list[Mistake]:
    """The surest mistake of each drive, surest first. Its neighbours would show the same thing.

    Further folds only push mistakes off this list, so no picture is needed that was not kept.
    """
    mistakes = []
    for fold, scans in record.drives():
        tested = record.tested[fold]
        probabilities, labels = tested.probabilities[scans], tested.labels[scans]
        if (wrong := probabilities.argmax(axis=1) != labels).any():
            worst = scans[np.argmax(probabilities.max(axis=1) * wrong)]
            index, label, shares = (
                tested.indices[worst],
                tested.labels[worst],
                tested.probabilities[worst],
            )
            source = str(tested.sources[worst])
            mistakes.append(Mistake(fold, int(index), source, int(label), shares.argmax(), shares))
    return sorted(mistakes, key=lambda mistake: -mistake.probabilities.max())[:SHOWN]


def save_pictures(folder: Path, pictures: Mapping[int, Pictures]) -> None:
    """Writes a fold's pictures, by their indices in the dataset."""
    named = {
        f"{index}/{name}": array for index, own in pictures.items() for name, array in own.items()
    }
    write_arrays(folder / "mistakes.npz", {"format": FORMAT, **named})


def load_pictures(folder: Path) -> dict[int, Pictures]:
    """The inverse of `save_pictures`; empty if the fold keeps none that can be read."""
    path = folder / "mistakes.npz"
    if not path.exists():
        return {}
    try:
        arrays = read_arrays(path)
        version = arrays.pop("format")
    except (InputError, KeyError):
        return {}  # They are made again.
    if version > FORMAT:
        raise InputError(f"{path}: format {version} needs a later release of mpo-jax")
    pictures: dict[int, dict[str, np.ndarray]] = {}
    for key, array in arrays.items():
        index, _, name = key.partition("/")
        pictures.setdefault(int(index), {})[name] = array
    return dict(pictures)
