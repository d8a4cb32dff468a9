"""The weights that `train.start_from` starts a network with."""

from typing import Any

from flax.traverse_util import flatten_dict

from mpo_jax.data.dataset import Description
from mpo_jax.errors import InputError
from mpo_jax.geometry.view import View
from mpo_jax.inference.loading import load
from mpo_jax.jobs.config import Experiment
from mpo_jax.models.classifiers import variable_shapes


def pretrained_variables(experiment: Experiment, about: Description) -> dict[tuple[str, ...], Any]:
    """The saved variables by their paths. For other categories, the last layer is left out."""
    path, settings, view = experiment.train.start_from, experiment.model, View.from_dict(about.view)
    saved = load(path)
    if (saved.settings.name, saved.channels) != (settings.name, experiment.data.channels):
        raise InputError(
            f"{path}: train.start_from needs the same model.name and data.channels, and this is "
            f"{saved.settings.name} on {','.join(saved.channels)}"
        )
    variables = flatten_dict(saved.classifier.as_network("train.start_from").variables)

    def shapes(categories: int) -> dict[tuple[str, ...], Any]:
        shape = (*view.shape, len(saved.channels))  # type: ignore[misc]
        return flatten_dict(variable_shapes(settings.network(categories, view), shape))

    if {key: value.shape for key, value in variables.items()} != shapes(len(saved.categories)):
        raise InputError(
            f"{path}: its weights do not fit this network; for train.start_from, take data.shape, "
            "model.width and model.without from its config.json"
        )
    if saved.categories == about.categories:
        return variables
    # The last layer is whatever grows with the number of categories.
    larger = shapes(len(saved.categories) + 1)
    return {key: value for key, value in variables.items() if value.shape == larger.get(key)}
