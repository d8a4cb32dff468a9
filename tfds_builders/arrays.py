"""Reads a prepared dataset into arrays."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from mpo_jax.data.dataset import Dataset, Description, aligned_images
from mpo_jax.data.examples import THUMBNAIL_SHAPE, network_input
from mpo_jax.data.sets import fold_count, split_name
from mpo_jax.errors import InputError
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.progress import SILENT, Progress


def read_dataset(
    builder: tfds.core.DatasetBuilder,
    channels: Sequence[str] = ("depth",),
    bins: int | None = None,
    progress: Progress = SILENT,
) -> Dataset:
    """Every example, split by split: images of these channels, or histograms of so many bins."""
    about = Description.from_dict(builder.info.metadata)
    order = sorted(range(len(about.sets)), key=lambda index: about.sets[index].split)
    sets = np.repeat(order, [about.sets[index].scans for index in order])
    store = _Histograms(len(sets), bins) if bins else _Images(len(sets), about, channels)
    drives, positions = np.zeros((2, len(sets)), np.int64)
    sources = []
    with progress.task("loading", len(sets), "scan") as advance:
        for row, example in enumerate(_examples(builder, about)):
            sources.append(example["source"].decode())
            drives[row], positions[row] = example["drive"], example["position"]
            store.add(row, example)
            advance(1)
    drives = np.cumsum((np.diff(sets, prepend=-1) != 0) | (np.diff(drives, prepend=0) != 0)) - 1
    return Dataset(about, store.inputs(), store.depth, sets, drives, positions, sources)


def _examples(builder: tfds.core.DatasetBuilder, about: Description) -> Iterator[dict[str, Any]]:
    for split in range(fold_count(about.sets)):
        try:
            records = builder.as_data_source(split_name(split))
            yield from (records[index] for index in range(len(records)))
        except (RuntimeError, OSError, IndexError) as error:
            raise InputError(
                f"{builder.data_dir}: the prepared dataset is damaged; delete that folder"
            ) from error


class _Images:
    def __init__(self, scans: int, about: Description, channels: Sequence[str]) -> None:
        self._channels, shape = channels, about.view["shape"]
        self._images = aligned_images((scans, *shape, len(channels)))
        if channels[0] != "reflectance":
            self.depth = self._images[..., 0]
        else:
            self.depth = np.empty((scans, *shape), np.float16)

    def add(self, row: int, example: dict[str, Any]) -> None:
        if "reflectance" in self._channels and not example["has_reflectance"]:
            raise InputError(
                f"{example['source'].decode()}: has no reflectance; train on depth alone "
                "with --config.data.channels=depth"
            )
        pano = Panorama(*(example[key] for key in ("depth", "reflectance", "mask", "observed")))
        self.depth[row] = pano.depth
        self._images[row] = network_input(pano, self._channels)

    def inputs(self) -> np.ndarray:
        return self._images


class _Histograms:
    """Fills a CSR array's parts, which grow in place, so that no second copy is ever held."""

    def __init__(self, scans: int, bins: int) -> None:
        self._shape = (scans, bins)
        self._starts = np.zeros(scans + 1, np.int64)
        self._bins, self._counts = np.empty(0, np.int32), np.empty(0, np.uint16)
        self.depth = np.empty((scans, *THUMBNAIL_SHAPE), np.float16)

    def add(self, row: int, example: dict[str, Any]) -> None:
        start, counts = self._starts[row], example["counts"]
        self._starts[row + 1] = end = start + len(counts)
        if counts.max() > np.iinfo(self._counts.dtype).max:
            self._counts = self._counts.astype(np.uint32)
        if end > len(self._bins):
            self._resize(end + end // 8)
        self._bins[start:end], self._counts[start:end] = np.cumsum(example["bin_gaps"]), counts
        self.depth[row] = example["depth"]

    def inputs(self) -> Any:
        import scipy.sparse

        self._resize(self._starts[-1])
        # With 64-bit starts, SciPy would widen the bins too.
        starts = self._starts.astype(np.int32) if self._starts[-1] < 2**31 else self._starts
        return scipy.sparse.csr_array((self._counts, self._bins, starts), self._shape)

    def _resize(self, size: int) -> None:
        self._bins.resize(size, refcheck=False)
        self._counts.resize(size, refcheck=False)
