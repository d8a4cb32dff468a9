"""Occlusion sensitivity (Zeiler and Fergus, 2014): a network's softmax with each part hidden."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from mpo_jax.explain import incremental
from mpo_jax.explain.patch import Patch
from mpo_jax.models.fast.forward import forward
from mpo_jax.models.fast.operations import on_cpu


def occlusion(
    network: nn.Module, variables: Any, image: np.ndarray, fill: np.ndarray, patch: Patch
) -> np.ndarray:
    """(tops, lefts, categories): the softmax with the patch at each of its places.

    Args:
      network: Any module from (N, H, W, C) images to logits.
      variables: Its weights.
      image: (H, W, C).
      fill: (C,) the value of a hidden pixel.
      patch: Its size and places.
    """
    scan = incremental.scan if incremental.applies(network, image.shape, patch) else full_scan
    return np.asarray(scan(network, variables, image, np.asarray(fill, np.float32), patch))


@functools.partial(jax.jit, static_argnums=(0, 4))
def full_scan(
    network: nn.Module, variables: Any, image: jax.Array, fill: jax.Array, patch: Patch
) -> jax.Array:
    """`occlusion` by one whole forward pass for each place, a batch at a time."""
    height, width, _ = image.shape
    tops, lefts = patch.places(image.shape)

    def hide(place: jax.Array) -> jax.Array:
        below = jnp.arange(height)[:, None] - place[0]
        beside = (jnp.arange(width) - place[1]) % width
        hidden = (below >= 0) & (below < patch.size) & (beside < patch.size)
        return jnp.where(hidden[..., None], fill, image)

    places = np.stack(np.meshgrid(tops, lefts, indexing="ij"), axis=-1).reshape(-1, 2)
    count = len(places)
    # A CPU is fastest while the activations fit its cache; an accelerator needs more at once.
    batch = min(count, max(1, 2 ** (14 if on_cpu() else 21) // (height * width)))
    batches = np.resize(places, (-(-count // batch), batch, 2))
    with jax.default_matmul_precision("highest"):  # A GPU's default is coarser than many changes.
        logits = lax.map(lambda some: forward(network, variables, jax.vmap(hide)(some)), batches)
    logits = logits.reshape(-1, logits.shape[-1])[:count].astype("float32")
    return jax.nn.softmax(logits).reshape(len(tops), len(lefts), -1)
