"""Occlusion sensitivity (Zeiler and Fergus, 2014): a network's scores with each part hidden."""

import functools
import itertools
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

# How many places take a second or a few on two cores, with and without the incremental form.
_QUICK_INCREMENTAL_PLACES = 32_000
_QUICK_FULL_PLACES = 256


def occlusion(
    network: nn.Module, variables: Any, image: np.ndarray, fill: np.ndarray, patch: Patch
) -> np.ndarray:
    """(tops, lefts, categories): the softmax with the patch at each of its places.

    Args:
      network: Any module from (N, H, W, C) images to scores.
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
        scores = lax.map(lambda some: forward(network, variables, jax.vmap(hide)(some)), batches)
    scores = scores.reshape(-1, scores.shape[-1])[:count]
    return jax.nn.softmax(scores).reshape(len(tops), len(lefts), -1)


def quick_patch(
    network: nn.Module, shape: tuple[int, ...], size: int | None = None, wrap: bool = False
) -> Patch:
    """The patch with the smallest stride of 1, 2, 4, ... whose map takes only seconds.

    Without a `size`, it is the paper's, or as much larger as leaves no gaps between its places.
    """
    for stride in (2**power for power in itertools.count()):
        side = min(max(Patch.size, stride), *shape[:2]) if size is None else size
        patch = Patch(side, stride, wrap)
        tops, lefts = patch.places(shape)
        is_cheap = incremental.applies(network, shape, patch)
        if len(tops) * len(lefts) <= (
            _QUICK_INCREMENTAL_PLACES if is_cheap else _QUICK_FULL_PLACES
        ):
            break
    return patch
