"""How fine an occlusion map can be, for a few seconds of work on two cores.

Counting operations, and not time, gives the same maps on every machine.
"""

import itertools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from mpo_jax.explain import incremental
from mpo_jax.explain.patch import Patch

WORK = 4e11  # Floating-point operations.
_INCREMENTAL_PLACE = WORK / 32_000
_FULL_PLACES = 256  # For one map, where each place takes a whole forward pass.
_PASSES_PER_GRADIENT = 3


class Plan(NamedTuple):
    """The patch, and how many scans get an occlusion map and a gradient map."""

    patch: Patch
    occluded: int
    guided: int


def quick_patch(
    network: nn.Module,
    shape: tuple[int, ...],
    size: int | None = None,
    wrap: bool = False,
    places: float | None = None,
) -> Patch:
    """The patch with the smallest stride of 1, 2, 4, ... that has at most so many places.

    Without a `size`, it is the paper's, or as much larger as leaves no gaps between its places.
    """
    for stride in (2**power for power in itertools.count()):
        side = min(max(Patch.size, stride), *shape[:2]) if size is None else size
        patch = Patch(side, stride, wrap)
        is_cheap = incremental.applies(network, shape, patch)
        default = WORK / _INCREMENTAL_PLACE if is_cheap else _FULL_PLACES
        if patch.count(shape) <= max(places or default, 1):
            break
    return patch


def plan_maps(
    network: nn.Module, variables: Any, shape: tuple[int, ...], scans: int, views: int = 1
) -> Plan:
    """Shares `WORK` between so many (H, W, C) images, or between fewer if it must."""
    forward = forward_cost(network, variables, shape)
    place = _INCREMENTAL_PLACE if incremental.applies(network, shape, Patch()) else forward
    gradient = _PASSES_PER_GRADIENT * forward
    guided = int(np.clip(WORK / 2 // gradient, 1, scans))
    places = (WORK - guided * gradient) / place
    each = shape[0] // views, shape[1]
    patch = quick_patch(network, each, places=places / scans / views)
    # A patch that hid whole columns could not tell the sky from the ground.
    largest = max(min(each) // 2, 1)
    patch = Patch(min(patch.size, largest), min(max(patch.stride, 2), largest), views=views)
    return Plan(patch, int(np.clip(places // patch.count(shape), 0, guided)), guided)


def is_heavy(network: nn.Module, variables: Any, shape: tuple[int, ...]) -> bool:
    """Whether one map of an (H, W, C) image takes more than `WORK`, even by `quick_patch`."""
    is_cheap = incremental.applies(network, shape, Patch())
    return not is_cheap and _FULL_PLACES * forward_cost(network, variables, shape) > WORK


def forward_cost(network: nn.Module, variables: Any, shape: tuple[int, ...]) -> float:
    """The operations of one pass over an (H, W, C) image."""
    image = jax.ShapeDtypeStruct((1, *shape), np.float32)
    lowered = jax.jit(lambda v, x: network.apply(v, x, False)).lower(variables, image)
    # On some back ends, only compiled code tells its cost.
    cost: Any = lowered.cost_analysis() or lowered.compile().cost_analysis()
    return max(cost.get("flops", 0), 1.0)
