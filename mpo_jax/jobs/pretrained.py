"""The weights that `train.start_from` starts a network with."""

from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict

from mpo_jax.data.sets import Fold
from mpo_jax.errors import InputError
from mpo_jax.geometry.view import View
from mpo_jax.inference.loading import load
from mpo_jax.inference.model import Model
from mpo_jax.jobs.config import Experiment
from mpo_jax.jobs.datasets import LoadedData
from mpo_jax.jobs.evaluate import in_models_spelling
from mpo_jax.models.classifiers import variable_shapes
from mpo_jax.models.registry import ModelSettings


def load_pretrained(
    experiment: Experiment, data: LoadedData, folds: list[Fold]
) -> tuple[dict[tuple[str, ...], Any], np.ndarray]:
    """The saved variables by their paths, and the fingerprints of the scans that they learnt from.

    The last layer keeps the rows of the categories that both have, and the others start as the
    mean row; with none in common, it is left out. Without the setting, both are empty.
    """
    path, settings, learnt = experiment.train.start_from, experiment.model, data.fingerprints[:0]
    if not path:
        return {}, learnt
    saved, about = load(path), data.dataset.about
    view, learnt = View.from_dict(about.view), learnt if saved.learnt is None else saved.learnt
    tested = data.dataset.indices([index for fold in folds for index in fold.test])
    if seen := np.isin(data.fingerprints[tested], learnt).sum():
        raise InputError(
            f"{path}: has learnt from {seen} of the scans that this run would be tested on; "
            "start from another model, or use --fold=final"
        )
    if (saved.settings.name, saved.channels) != (settings.name, experiment.data.channels):
        raise InputError(
            f"{path}: train.start_from needs the same model.name and data.channels, and this is "
            f"{saved.settings.name} on {','.join(saved.channels)}"
        )
    if saved.view.projection != view.projection:
        raise InputError(f"{path}: train.start_from needs data.projection={saved.view.projection}")
    variables = flatten_dict(saved.classifier.as_network("train.start_from").variables)
    wanted = _shapes(settings, len(saved.categories), view, saved.channels)
    if {key: value.shape for key, value in variables.items()} != wanted:
        raise InputError(
            f"{path}: its weights do not fit this network; for train.start_from, take data.shape, "
            "model.width and model.without from its config.json"
        )
    spelt, count = in_models_spelling(about.categories, saved.categories), len(saved.categories)
    rows = [(*saved.categories, spelt[name]).index(spelt[name]) for name in about.categories]
    for key, axis in last_layer(saved).items():
        old = variables.pop(key)
        if min(rows) < count:
            with_mean = np.concatenate([old, old.mean(axis, keepdims=True)], axis)
            variables[key] = with_mean.take(rows, axis)
    return variables, learnt


def last_layer(model: Model) -> dict[tuple[str, ...], int]:
    """The path of each variable that grows with the number of categories, and along which axis."""
    own, larger = (
        _shapes(model.settings, len(model.categories) + more, model.view, model.channels)
        for more in (0, 1)
    )
    return {
        path: int(np.argmax(np.not_equal(shape, larger.get(path, 0))))
        for path, shape in own.items()
        if shape != larger.get(path)
    }


def _shapes(
    settings: ModelSettings, categories: int, view: View, channels: tuple[str, ...]
) -> dict[tuple[str, ...], Any]:
    network = settings.network(categories, view)
    return flatten_dict(variable_shapes(network, view.input_shape(channels)))
