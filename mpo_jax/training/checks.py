"""Tries a user's own parts on shapes alone, so that a fault gets one line that names the part."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.models.classifiers import init_variables
from mpo_jax.models.train_settings import TrainSettings
from mpo_jax.plugins import describe_fault
from mpo_jax.training.steps import Recipe

_SCANS = 5


def check_recipe(
    name: str, network: nn.Module, settings: TrainSettings, shape: tuple[int, ...], categories: int
) -> None:
    """Refuses parts that fail on (rows, columns, channels) images, or give the wrong shape."""
    recipe, key = Recipe.of(network, settings), jax.random.key(0)
    images = jax.ShapeDtypeStruct((_SCANS, *shape), np.float32)
    logits = jax.ShapeDtypeStruct((_SCANS, categories), np.float32)

    def answer(images: jax.Array) -> Any:
        hash(network)  # The compiled step is looked up by it, so a field cannot be a list.
        return network.apply(init_variables(network, shape), images, False)

    def update(rate: jax.Array) -> Any:
        optimizer, params = recipe.make_optimizer(rate), {"kernel": jax.numpy.ones((3, 2))}
        return optimizer.update(params, optimizer.init(params), params)[0]["kernel"]

    _check(f"the network {name}", answer, [images], logits.shape)
    _check(f"the optimizer {settings.optimizer}", update, [1.0], (3, 2))
    for own, function in zip(settings.augmentations, recipe.augmentations, strict=True):
        images = _check(
            f"the augmentation {own}", functools.partial(function, key), [images], images.shape
        )
    logits = jax.ShapeDtypeStruct((*images.shape[:-3], categories), np.float32)
    _check(f"the loss {settings.loss}", recipe.loss, [logits, logits], (_SCANS,))


def _check(part: str, function: Callable[..., Any], inputs: list[Any], end: tuple[int, ...]) -> Any:
    try:
        result = jax.eval_shape(function, *inputs)
        shape = result.shape
    except Exception as error:  # It may be the user's own code.
        raise InputError(f"{part} fails: {describe_fault(error)}") from error
    if shape[-len(end) :] != end:
        raise InputError(f"{part} must give the shape {end} for {_SCANS} scans, not {shape}")
    return result
