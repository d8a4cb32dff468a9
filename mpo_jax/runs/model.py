"""A trained model with its preprocessing: what `mpo_jax.load` returns."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from mpo_jax.data.examples import Histogram
from mpo_jax.data.sets import FINAL, FoldId
from mpo_jax.errors import InputError
from mpo_jax.geometry.coverage import Coverage, check_coverage
from mpo_jax.geometry.fitness import check_sweep
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.projection import to_panorama
from mpo_jax.geometry.view import View
from mpo_jax.models.settings import ModelSettings
from mpo_jax.models.svm import Svm
from mpo_jax.runs.classifiers import Classifier, NetworkClassifier, SvmClassifier
from mpo_jax.runs.folder import Run
from mpo_jax.scans.read import as_scan, read_scan
from mpo_jax.scans.scan import Scan
from mpo_jax.storage import read_arrays, read_json, write_arrays, write_json

FORMAT = 1

ScanLike = Scan | np.ndarray | str | os.PathLike[str]


@dataclasses.dataclass(frozen=True, eq=False)
class Prediction:
    """A scan's category.

    Attributes:
      label: The category's name.
      probabilities: (categories,) in the order of `categories`.
      categories: The model's.
      simulated: Whether the model learnt from simulated scans.
    """

    label: str
    probabilities: np.ndarray
    categories: tuple[str, ...]
    simulated: bool


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """All that turns a scan into a category.

    Attributes:
      settings: Which model it is.
      categories: Their names, by label.
      channels: The images that it reads.
      view: The projection that it was trained with.
      coverage: The extremes of its training scans, which new scans are checked against.
      classifier: The network or the SVM.
      simulated: Whether it learnt from simulated scans.
      fold: The fold that trained it.
      votes: The number of votes that did best on that fold's validation drives.
    """

    settings: ModelSettings
    categories: tuple[str, ...]
    channels: tuple[str, ...]
    view: View
    coverage: Coverage
    classifier: Classifier
    simulated: bool
    fold: FoldId
    votes: int

    def project(self, scan: ScanLike, check: bool = True) -> Panorama:
        """The scan as this model sees it. With `check`, one that does not fit it is refused."""
        scan = _as_scan(scan)
        if check:
            check_sweep(scan, self.view.mount)
        pano = to_panorama(scan, self.view)
        if check:
            check_coverage(self.classifier.picture(pano), self.coverage, scan.source)
        return pano

    def predict(self, scan: ScanLike, check: bool = True) -> Prediction:
        """The category of a `Scan`, an (N, 3) or (N, 4) array of points, or a file."""
        scan = _as_scan(scan)
        probabilities = self.classifier.probabilities(self.project(scan, check), scan.source)
        label = self.categories[int(probabilities.argmax())]
        return Prediction(label, probabilities, self.categories, self.simulated)

    def save(self, folder: Path) -> None:
        """Writes model.npz and model.json, which together are the whole model."""
        write_arrays(folder / "model.npz", self.classifier.to_arrays())
        write_json(folder / "model.json", self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """All but the weights, as plain JSON values."""
        return {
            "format": FORMAT,
            "model": dataclasses.asdict(self.settings),
            "categories": self.categories,
            "channels": self.channels,
            "view": self.view.to_dict(),
            "coverage": self.coverage.to_dict(),
            "simulated": self.simulated,
            "fold": self.fold,
            "votes": self.votes,
        }


def load(
    path: str | os.PathLike[str], *, sensor: str = "auto", mount: Mount | None = None
) -> Model:
    """Loads a model. This reads only JSON and arrays, so it never runs code.

    Args:
      path: A fold's folder, or a run: its final model, else its first fold.
      sensor: The profile or beam table of the scans to come, if it is not the trained one.
      mount: How that sensor sits on its vehicle, if not as in training.
    """
    folder = model_folder(Path(path))
    stored = read_json(folder / "model.json", FORMAT)
    arrays = read_arrays(folder / "model.npz")
    try:
        settings = ModelSettings(**stored["model"])
        categories, channels = tuple(stored["categories"]), tuple(stored["channels"])
        view, coverage = View.from_dict(stored["view"]), Coverage.from_dict(stored["coverage"])
        classifier: Classifier
        if settings.is_network:
            network = settings.network(len(categories))
            classifier = NetworkClassifier.from_arrays(arrays, network, channels)
        else:
            classifier = SvmClassifier(Histogram(settings.name, channels), Svm.from_arrays(arrays))
        facts = stored["simulated"], stored["fold"], stored["votes"]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: the model is damaged ({error})") from error
    view = view.for_prediction(sensor, mount)
    return Model(settings, categories, channels, view, coverage, classifier, *facts)


def model_folder(path: Path) -> Path:
    """The fold's folder that `load` reads for this path."""
    if (path / "model.json").is_file():
        return path
    run = Run(path)
    if folds := run.finished_folds():
        return run.fold_folder(FINAL if FINAL in folds else folds[0])
    if run.config_file.is_file() or (path / "checkpoints").is_dir():
        raise InputError(f"{path}: has no finished fold; run its training again to resume it")
    raise InputError(f"{path}: is no run folder or fold folder")


def _as_scan(scan: ScanLike) -> Scan:
    return read_scan(scan) if isinstance(scan, str | os.PathLike) else as_scan(scan)
