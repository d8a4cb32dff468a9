"""Finds a run's model, and loads it."""

import os
from pathlib import Path

from mpo_jax.data.sets import FINAL
from mpo_jax.errors import InputError
from mpo_jax.evaluation.novelty import Novelty
from mpo_jax.geometry.coverage import Coverage
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.view import View
from mpo_jax.inference.model import FORMAT, Model
from mpo_jax.models.registry import METHODS, ModelSettings
from mpo_jax.plugins import run_plugin
from mpo_jax.runs.folder import Run, holding_keys
from mpo_jax.storage import read_arrays, read_json

BUILT_IN = "built-in"  # Stands for the model in the package, wherever a path to a model may.


def load(
    path: str | os.PathLike[str] = BUILT_IN,
    *,
    sensor: str = "auto",
    mount: Mount | None = None,
    plugin: str | os.PathLike[str] | None = None,
) -> Model:
    """Loads a model. This reads only JSON and arrays, and runs no code but `plugin`.

    Args:
      path: A fold's folder, or a run: its final model, else its first fold. By default, the
        built-in model.
      sensor: The profile or beam table of the scans to come, if it is not the trained one.
      mount: How that sensor sits on its vehicle, if not as in training.
      plugin: A Python file to run first, which registers the model's network.
    """
    if plugin is not None:
        run_plugin(plugin)
    folder = model_folder(Path(path).expanduser())
    stored = read_json(folder / "model.json", FORMAT)
    arrays = read_arrays(folder / "model.npz")
    learnt = arrays.pop("learnt", None)
    with holding_keys(folder / "model.json"):
        if (name := stored["model"]["name"]) not in METHODS:
            raise InputError(
                f"{folder}: its network {name!r} is not built in; name the file that registers it "
                "with --plugin=FILE, or in Python with load(..., plugin=FILE)"
            )
    try:
        settings = ModelSettings(**stored["model"])
        categories, channels = tuple(stored["categories"]), tuple(stored["channels"])
        view, coverage = View.from_dict(stored["view"]), Coverage.from_dict(stored["coverage"])
        if len(set(categories)) < len(categories):
            raise ValueError("a category is named twice")
        novelty = Novelty.take_from(arrays)
        classifier = settings.restore(arrays, len(categories), channels, view)
        facts = stored["simulated"], stored["fold"], float(stored["gain"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: the model is damaged ({error})") from error
    view = view.for_prediction(sensor, mount)
    return Model(
        settings, categories, channels, view, coverage, classifier, *facts, learnt, novelty
    )


def model_folder(path: Path) -> Path:
    """The fold's folder that `load` reads for this path."""
    if path == Path(BUILT_IN) and not path.exists():
        return Path(__file__).with_name("built_in")
    if (path / "model.json").is_file():
        return path
    run = Run(path)
    if folds := run.finished_folds():
        return run.fold_folder(FINAL if FINAL in folds else folds[0])
    if run.config_file.is_file() or (path / "checkpoints").is_dir():
        raise InputError(f"{path}: has no finished fold; run its training again to resume it")
    raise InputError(f"{path}: is no run folder or fold folder")
