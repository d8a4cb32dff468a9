"""Gives a newly trained model from bare points its answer "unknown"."""

import dataclasses

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from mpo_jax.categories import UNKNOWN
from mpo_jax.data.dataset import Dataset
from mpo_jax.data.sets import Fold
from mpo_jax.evaluation.novelty import fit_novelty
from mpo_jax.inference.model import Model
from mpo_jax.jobs.pretrained import last_layer

_MOST_SCANS = 4000  # Of each role. More would not change a mean or a quantile.


def with_unknown(model: Model, dataset: Dataset, fold: Fold) -> Model:
    """The model with its `Novelty`. A category named "unknown" becomes part of that."""
    labels = np.array([-1 if c == UNKNOWN else i for i, c in enumerate(model.categories)])
    known, labels = labels[labels >= 0], labels[dataset.labels]
    rng, validation = np.random.default_rng(0), dataset.indices(fold.validation)
    train, each = rng.permutation(dataset.indices(fold.train)), _MOST_SCANS // len(model.categories)
    train = np.concatenate([train[labels[train] == label][:each] for label in np.unique(labels)])
    validation = rng.permutation(validation[labels[validation] >= 0])[:_MOST_SCANS]
    if len(known) < 2 or not len(validation):
        return model
    embeddings, held_out = (
        np.array([model.network.answer(dataset.inputs[index])[1] for index in indices])
        for indices in (train, validation)
    )
    drives = len(np.unique(dataset.drives[validation]))
    novelty = fit_novelty(embeddings, labels[train], held_out, drives)
    return dataclasses.replace(_keeping(model, known), novelty=novelty)


def _keeping(model: Model, labels: np.ndarray) -> Model:
    """The model with only these of its categories."""
    variables = flatten_dict(model.network.variables)
    for path, axis in last_layer(model).items():
        variables[path] = np.asarray(variables[path]).take(labels, axis)
    network = model.settings.network(len(labels), model.view)
    classifier = dataclasses.replace(
        model.network, network=network, variables=unflatten_dict(variables)
    )
    categories = tuple(model.categories[label] for label in labels)
    return dataclasses.replace(model, categories=categories, classifier=classifier)
