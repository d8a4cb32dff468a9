"""Finds a run's model, and loads it."""

import os
from pathlib import Path

from mpo_jax.data.examples import Histogram
from mpo_jax.data.sets import FINAL
from mpo_jax.errors import InputError
from mpo_jax.geometry.coverage import Coverage
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.view import View
from mpo_jax.inference.model import FORMAT, Model
from mpo_jax.models.settings import ModelSettings
from mpo_jax.models.svm import Svm
from mpo_jax.runs.classifiers import Classifier, NetworkClassifier, SvmClassifier
from mpo_jax.runs.folder import Run
from mpo_jax.storage import read_arrays, read_json


def load(
    path: str | os.PathLike[str], *, sensor: str = "auto", mount: Mount | None = None
) -> Model:
    """Loads a model. This reads only JSON and arrays, so it never runs code.

    Args:
      path: A fold's folder, or a run: its final model, else its first fold.
      sensor: The profile or beam table of the scans to come, if it is not the trained one.
      mount: How that sensor sits on its vehicle, if not as in training.
    """
    folder = model_folder(Path(path).expanduser())
    stored = read_json(folder / "model.json", FORMAT)
    arrays = read_arrays(folder / "model.npz")
    try:
        settings = ModelSettings(**stored["model"])
        categories, channels = tuple(stored["categories"]), tuple(stored["channels"])
        view, coverage = View.from_dict(stored["view"]), Coverage.from_dict(stored["coverage"])
        classifier: Classifier
        if settings.is_network:
            network = settings.network(len(categories), view)
            classifier = NetworkClassifier.from_arrays(arrays, network, settings.inputs(channels))
        else:
            classifier = SvmClassifier(Histogram(settings.name, channels), Svm.from_arrays(arrays))
        if len(set(categories)) < len(categories) or not classifier.fits(len(categories), view):
            raise ValueError("model.npz and model.json do not belong together")
        facts = stored["simulated"], stored["fold"], stored["votes"], float(stored["gain"])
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
