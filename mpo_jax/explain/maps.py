"""Every map of one panorama for one category."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from mpo_jax.explain import gradients
from mpo_jax.explain.occlusion import occlusion
from mpo_jax.explain.patch import Patch
from mpo_jax.models.fast.forward import forward


class Maps(NamedTuple):
    """All are (H, W) but the first two. `gradients` describes the last three.

    Attributes:
      log_odds: The category's, with nothing hidden.
      occlusion: (tops, lefts) its softmax score with the patch at each place.
      importance: How far its log-odds fall, on average, when the patch hides the pixel. Unlike
        the softmax, they still move when the network is sure, and they compare between scans.
    """

    log_odds: np.ndarray
    occlusion: np.ndarray
    importance: np.ndarray
    guided_backprop: np.ndarray
    saliency: np.ndarray
    grad_cam: np.ndarray


def all_maps(
    network: nn.Module,
    variables: Any,
    image: np.ndarray,
    label: int,
    fill: np.ndarray,
    patch: Patch,
) -> Maps:
    """The arguments are those of `occlusion`, and the category's label."""
    hidden = occlusion(network, variables, image, fill, patch)
    whole = log_odds(np.asarray(_softmax(network, variables, image)), label)
    by_gradient = (gradients.guided_backprop, gradients.saliency, gradients.grad_cam)
    return Maps(
        whole,
        hidden[..., label].copy(),
        patch.spread(whole - log_odds(hidden, label), image.shape),
        *(np.asarray(method(network, variables, image, label)) for method in by_gradient),
    )


def log_odds(softmax: np.ndarray, label: int) -> np.ndarray:
    """log(p / (1 - p)) of (..., categories) scores. The others' sum is 1 - p, even near p = 1."""
    softmax = softmax.clip(np.finfo(np.float32).tiny)
    return np.log(softmax[..., label]) - np.log(np.delete(softmax, label, axis=-1).sum(axis=-1))


@functools.partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")
def _softmax(network: nn.Module, variables: Any, image: jax.Array) -> jax.Array:
    return jax.nn.softmax(forward(network, variables, image[None])[0])
