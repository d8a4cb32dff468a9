"""Every map that a network can give of one panorama, for one category."""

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
    """The maps by name, and why any other is left out.

    "log_odds" is the category's with nothing hidden, and "occlusion" its (tops, lefts) softmax with
    the patch at each place. "importance" is how far the log-odds fall, on average, when the patch
    hides a pixel: unlike the softmax, they still move when the network is sure. It is (H, W), as
    are "guided_backprop", "saliency" and "grad_cam", which `gradients` describes.
    """

    arrays: dict[str, np.ndarray]
    left_out: dict[str, str]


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
    importance = patch.spread(whole - log_odds(hidden, label), image.shape)
    arrays = {"log_odds": whole, "occlusion": hidden[..., label].copy(), "importance": importance}
    left_out = {}
    # A figure of two views has no room for these, and compiling them would triple its time.
    for name in ("guided_backprop", "saliency", "grad_cam") if patch.views == 1 else ():
        try:
            arrays[name] = np.asarray(getattr(gradients, name)(network, variables, image, label))
        except gradients.Unavailable as error:
            left_out[name] = str(error)
    return Maps(arrays, left_out)


def log_odds(softmax: np.ndarray, label: int) -> np.ndarray:
    """log(p / (1 - p)) of (..., categories) scores. The others' sum is 1 - p, even near p = 1."""
    softmax = softmax.clip(np.finfo(np.float32).tiny)
    return np.log(softmax[..., label]) - np.log(np.delete(softmax, label, axis=-1).sum(axis=-1))


@functools.partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")
def _softmax(network: nn.Module, variables: Any, image: jax.Array) -> jax.Array:
    return jax.nn.softmax(forward(network, variables, image[None])[0].astype("float32"))
