"""A dataset on the devices, and the batches that compiled code takes from it."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from mpo_jax.models.fast.operations import BATCH_AXIS, on_cpu
from mpo_jax.parallel import cores

# The most work in one compiled call. On a CPU it is about two seconds, for progress and Ctrl-C.
_STEPS_A_CALL = 1024
_VALUES_A_CALL_ON_CPU = 1 << 24
_VALUES_A_CALL_STREAMED = 1 << 26

_RESIDENT_SHARE = 0.6  # Of a device's memory. A larger dataset is streamed.


class Batches(NamedTuple):
    """A few steps' scans. The arrays keep one shape, so that every call shares one compilation.

    Attributes:
      images: The whole dataset, or the piece of it that is streamed.
      indices: (capacity, batch) into the images.
      labels: (capacity, batch) their categories.
      weights: (capacity, batch) 1 for a scan and 0 for padding.
      used: How many of the batches are in use.
    """

    images: Any
    indices: Any
    labels: Any
    weights: Any
    used: int


class DataLoader:
    """One copy of a dataset on each device, or, if it is too large, a piece at a time.

    Attributes:
      pool: On one CPU, the threads that share each batch. Folds side by side share them too.

    Args:
      images: (N, rows, columns, channels) float32. A CPU uses an aligned array where it lies.
      labels: (N,) categories from 0.
      devices: Those that share each batch; by default, all of this host's.
      stream: Whether to leave the images on the host; by default, if they do not fit.
    """

    def __init__(
        self,
        images: np.ndarray,
        labels: np.ndarray,
        devices: Sequence[Any] | None = None,
        stream: bool | None = None,
    ) -> None:
        self.images, self.labels = images, labels.astype(np.int32)
        self.mesh = Mesh(np.array(devices or jax.local_devices()), (BATCH_AXIS,))
        if stream is None:
            memory = self.mesh.local_devices[0].memory_stats() or {}
            stream = images.nbytes > _RESIDENT_SHARE * memory.get("bytes_limit", math.inf)
        self._resident = None if stream else self.replicate(images)
        self.pool = ThreadPoolExecutor(cores()) if on_cpu() and self.mesh.size == 1 else None

    def sharding(self) -> contextlib.AbstractContextManager:
        """Within it, compiled code shards each batch over the devices."""
        return contextlib.nullcontext() if self.pool else jax.set_mesh(self.mesh)

    def replicate(self, tree: Any) -> Any:
        """Puts arrays on every device."""
        everywhere = NamedSharding(self.mesh, PartitionSpec())
        if everywhere.is_fully_addressable:
            return jax.device_put(tree, everywhere)
        # Across hosts, `device_put` would send every array round to compare them.
        return jax.tree.map(
            lambda array: jax.make_array_from_process_local_data(everywhere, array, array.shape),
            tree,
        )

    def batches(self, indices: np.ndarray, size: int) -> Iterator[Batches]:
        """Each scan once. Batches are padded to a multiple of the devices."""
        values = math.inf
        if on_cpu() or self._resident is None:
            values = _VALUES_A_CALL_ON_CPU if on_cpu() else _VALUES_A_CALL_STREAMED
        capacity = math.ceil(min(_STEPS_A_CALL, values / (size * self.images[0].size)))
        width = size + -size % self.mesh.size
        places = np.arange(capacity)[:, None] * size + np.arange(width)
        for start in range(0, len(indices), capacity * size):
            used = (start + places < len(indices)) & (np.arange(width) < size)
            picked = indices.take(start + places, mode="wrap").astype(np.int32)
            images, labels = self._resident, self.labels[picked]
            if images is None:
                images = self.replicate(self.images[picked.ravel()])
                picked = np.arange(picked.size, dtype=np.int32).reshape(picked.shape)
            yield Batches(images, picked, labels, used.astype(np.float32), int(used[:, 0].sum()))
