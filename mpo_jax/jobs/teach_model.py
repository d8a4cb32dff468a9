"""Gives a network's last layer the categories of a few examples, and keeps its own.

The layer is fitted to the examples and to a replay of the old categories: embeddings drawn from
the Gaussians of the model's `Novelty`, with the old layer's answers as targets.
"""

import dataclasses
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from threadpoolctl import threadpool_limits

from mpo_jax.errors import InputError
from mpo_jax.evaluation.calibration import calibrate
from mpo_jax.evaluation.novelty import Novelty
from mpo_jax.inference.model import Model
from mpo_jax.jobs.pretrained import last_layer
from mpo_jax.jobs.teach_examples import Examples
from mpo_jax.training.last_layer import Layer, fit_layer

_REPLAYED = 200  # Embeddings of each old category. Together they weigh as much as five scans.
# One place shows little of a category. So a new one grows until it takes this share of the replay.
_YIELDED = 0.01
_NEW_SPREAD = 0.5  # The share of the new categories' covariance that `Novelty` allows for.
_HEIR = 0.25  # A new category with this share of a dropped one's answers knows its places too.
_GUESSED_SPREAD = 2.0  # Without a `Novelty`: the replay's, over that of the examples.


@dataclasses.dataclass(frozen=True)
class Head:
    """What turns embeddings into answers.

    Attributes:
      layers: The last layer of each member of an ensemble, with the temperature divided out.
      novelty: What decides on "unknown", if anything does.
      paths: Where each layer's kernel and bias are among the network's variables.
    """

    layers: list[Layer]
    novelty: Novelty | None
    paths: list[tuple[Any, Any]]

    def parts(self, embeddings: np.ndarray) -> list[np.ndarray]:
        """The columns of (N, D) embeddings that each layer reads."""
        return np.split(embeddings, np.cumsum([len(a.kernel) for a in self.layers])[:-1], axis=1)

    def probabilities(self, embeddings: np.ndarray, temperature: float) -> np.ndarray:
        """(N, categories) the members' mean softmax, calibrated."""
        pairs = zip(self.layers, self.parts(embeddings), strict=True)
        mean = np.mean([calibrate(a.logits(part), 1 / temperature) for a, part in pairs], axis=0)
        return calibrate(np.log(mean + 1e-300), temperature)


def head_of(model: Model, examples: Examples) -> Head:
    """The model's own. A network whose answers for the examples it cannot give is refused."""
    variables, temperature = flatten_dict(model.network.variables), model.network.temperature
    paths = _paths(model)
    layers = [
        Layer(
            variables[kernel].reshape(-1, len(model.categories)) / temperature,
            variables[bias] / temperature if bias in variables else None,
        )
        for kernel, bias in paths
    ]
    head, embeddings = Head(layers, model.novelty, paths), examples.embeddings[:, 0]
    if sum(len(layer.kernel) for layer in layers) != embeddings.shape[1] or not np.allclose(
        head.probabilities(embeddings, temperature), examples.probabilities, atol=0.01
    ):
        raise InputError(
            f"the network {model.settings.name} does not end in a dense layer, which teach would "
            "fit; train it further with --config.train.start_from instead"
        )
    return head


def with_head(model: Model, head: Head, categories: tuple[str, ...]) -> Model:
    """The model with this head in place of its own."""
    variables, temperature = flatten_dict(model.network.variables), model.network.temperature
    for paths, layer in zip(head.paths, head.layers, strict=True):
        for path, values in zip(paths, layer, strict=True):
            if values is not None:
                old = variables[path]
                values = (values * temperature).reshape(*old.shape[:-1], len(categories))
                variables[path] = values.astype(old.dtype)
    network = model.settings.network(len(categories), model.view)
    classifier = dataclasses.replace(
        model.network, network=network, variables=unflatten_dict(variables)
    )
    return dataclasses.replace(
        model, categories=categories, classifier=classifier, novelty=head.novelty
    )


@threadpool_limits.wrap(1, "blas")  # At these sizes, its threads only wait for each other.
def taught_head(
    old: Head, examples: Examples, labels: np.ndarray, kept: np.ndarray, count: int
) -> Head:
    """The head for `count` categories.

    Args:
      old: The network's own.
      examples: What to learn.
      labels: (N,) their categories; -1 for "unknown".
      kept: The old categories that stay. They become the first ones, in this order.
      count: How many there are with the new ones.
    """
    shown, own = examples[labels >= 0], labels[labels >= 0]
    forms, size = shown.embeddings.shape[1:]
    embeddings, targets = shown.embeddings.reshape(-1, size), np.eye(count)[own.repeat(forms)]
    weights = _weights(shown.sets, own).repeat(forms) / forms
    inherited = _inheritance(shown, own, kept, count)

    centres, colouring = _gaussians(old, embeddings)
    owners = old.probabilities(centres, 1.0).argmax(axis=1)
    chosen = [np.resize(np.flatnonzero(owners == k), _REPLAYED) for k in kept if k in owners]
    means = centres[np.array(chosen, int).ravel()]
    replay = means + np.dot(np.random.default_rng(0).standard_normal(means.shape), colouring)
    spread = np.sqrt(np.sum(colouring**2) / size) if old.novelty else float(colouring)
    weights = np.append(weights, np.full(len(replay), 1 / _REPLAYED))

    layers, is_new = [], np.arange(count) >= len(kept)
    growing = is_new & np.isin(range(count), own)
    rest = (1 - inherited.sum(axis=0)) / len(inherited)  # Of each category: the mean old logit.
    for layer, ours, replayed in zip(
        old.layers, old.parts(embeddings), old.parts(replay), strict=True
    ):
        start = layer.mixed(inherited + rest)
        answers = calibrate(start.logits(replayed) - 1e3 * is_new, 1.0)
        both, wanted = np.vstack([ours, replayed]), np.vstack([targets, answers])
        layer = fit_layer(start, both, wanted, weights, spread)
        if old.novelty and layer.bias is not None and len(replay) and growing.any():
            others = [replayed, ours[~growing[own].repeat(forms)]]
            room = min(_room(layer.logits(part), growing) for part in others if len(part))
            places = len(set(shown.sets[growing[own]])) / growing.sum()
            layer = Layer(layer.kernel, layer.bias + growing * room / np.sqrt(places))
        layers.append(layer)

    if not old.novelty:
        return Head(layers, None, old.paths)
    stays = inherited.max(axis=1)[owners] >= _HEIR
    novelty = dataclasses.replace(old.novelty, centres=old.novelty.centres[stays])
    return Head(layers, _taught_novelty(novelty, examples, labels, len(kept)), old.paths)


def _paths(model: Model) -> list[tuple[Any, Any]]:
    """Of each last layer's kernel and bias. There are none unless these are all that it has."""
    grown = last_layer(model)
    paths = [(path, (*path[:-1], "bias")) for path in grown if path[-1] == "kernel"]
    return paths if set(grown) <= {path for pair in paths for path in pair} else []


def _weights(sets: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(N,) that sum to 1 for five scans of a set. More places count for more than more scans."""
    scans = np.bincount(sets)[sets]
    places = np.bincount(labels, 1 / scans)[labels]
    return (scans / 5) ** 0.25 / scans / np.sqrt(places)


def _inheritance(shown: Examples, labels: np.ndarray, kept: np.ndarray, count: int) -> np.ndarray:
    """(old, count) how much of each old category lives on in each of the new head's.

    A new category starts from those that were dropped, as far as its scans were taken for them.
    """
    shares = np.zeros((shown.probabilities.shape[1], count))
    for label in np.unique(labels[labels >= len(kept)]):
        shares[:, label] = shown.probabilities[labels == label].mean(axis=0)
    shares[kept] = np.eye(len(kept), count)
    return shares


def _gaussians(head: Head, embeddings: np.ndarray) -> tuple[np.ndarray, Any]:
    """The old categories' (C, D) centres, and what turns unit noise into their spread.

    Without a `Novelty` they are a guess: a category lies where the features that speak for it
    are strong, as far from 0 as the examples are.
    """
    if head.novelty:
        return head.novelty.centres @ head.novelty.colouring, head.novelty.colouring
    length = np.linalg.norm(embeddings, axis=1).mean()

    def scaled(rows: np.ndarray) -> np.ndarray:
        return rows * length / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)

    kernel = np.vstack([layer.kernel for layer in head.layers])
    strong = scaled((kernel.T - kernel.mean(axis=1)).clip(0))
    spread = _GUESSED_SPREAD * embeddings.std(axis=0).mean() + 1e-6
    return scaled(strong + embeddings.mean(axis=0)), spread


def _room(logits: np.ndarray, is_new: np.ndarray) -> float:
    """How far the new categories' logits can rise before they take `_YIELDED` of these."""
    lead = logits[:, ~is_new].max(axis=1) - logits[:, is_new].max(axis=1)
    return max(float(np.quantile(lead, _YIELDED)), 0.0)


def _taught_novelty(old: Novelty, examples: Examples, labels: np.ndarray, kept: int) -> Novelty:
    """One that knows the examples' places, and lets a new category vary as its examples do."""
    size, novelty = examples.embeddings.shape[2], old
    new = [examples.embeddings[labels == k].reshape(-1, size) for k in set(labels[labels >= kept])]
    if new:
        novelty = old.widened(_NEW_SPREAD * np.mean([np.cov(own.T) for own in new], axis=0))
        centres = np.array([own.mean(axis=0) for own in new]) @ novelty.whitening
        novelty = dataclasses.replace(novelty, centres=np.vstack([novelty.centres, centres]))
    return novelty.including(examples.embeddings[:, 0], labels < 0)
