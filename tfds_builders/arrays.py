"""Reads a prepared dataset into arrays."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from tensorflow_datasets.proto import tf_example_pb2

from mpo_jax.arrays import aligned_empty
from mpo_jax.data.dataset import Dataset, SparseCounts
from mpo_jax.data.examples import example_panorama, network_input, schema
from mpo_jax.data.sets import fold_count, split_name, stored_order
from mpo_jax.descriptors.describe import descriptor_size
from mpo_jax.errors import InputError
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.view import View
from mpo_jax.parallel import ordered_map
from mpo_jax.progress import SILENT, Progress
from tfds_builders.base import ScanBuilder
from tfds_builders.prepared import damaged

# Opening a shard reads its whole index, so a long one is not cut into ever more stretches.
_SHORTEST_STRETCH, _MOST_STRETCHES = 128, 64


def read_dataset(
    builder: ScanBuilder,
    channels: Sequence[str] = ("depth",),
    progress: Progress = SILENT,
) -> Dataset:
    """Every example, split by split: the builder's histograms, or else images of these channels."""
    shards, histogram = _Shards(builder), builder.histogram
    about = shards.about
    order = stored_order(about.sets)
    sets = np.repeat(order, [about.sets[index].scans for index in order])
    drives, positions = np.zeros((2, len(sets)), np.int64)
    sources = [""] * len(sets)
    inputs: Any
    if histogram:
        inputs = SparseCounts(len(sets), descriptor_size(histogram.name, histogram.channels))
    else:
        first = next(shards.examples([0]))
        # Views from bare points are exact in half the memory.
        dtype = np.float16 if "overhead" in first else np.float32
        inputs = aligned_empty((len(sets), *_image(first, channels).shape), dtype)
    shares_depth = not histogram and channels[0] in ("depth", "marked_depth")
    shape: Any = (len(sets), *shards.fields["depth"].shape)
    depth = inputs[:, : shape[1], :, 0] if shares_depth else np.empty(shape, np.float16)

    def load(rows: range) -> int:
        for row, example in zip(rows, shards.examples(rows), strict=True):
            sources[row] = example["source"]
            drives[row], positions[row] = example["drive"], example["position"]
            if histogram:
                inputs.put(row, example["bin_gaps"], example["counts"])
            else:
                inputs[row] = _image(example, channels)
            if not shares_depth:
                depth[row] = example["depth"]
        return len(rows)

    with progress.task("loading", len(sets), "scan") as advance:
        for loaded in ordered_map(load, shards.stretches(), most=4):
            advance(loaded)
    drives = np.cumsum((np.diff(sets, prepend=-1) != 0) | (np.diff(drives, prepend=0) != 0)) - 1
    return Dataset(about, inputs, depth, sets, drives, positions, sources)


def read_panoramas(builder: ScanBuilder, rows: Iterable[int]) -> Iterator[Panorama]:
    """The images at these rows of the dataset; of a descriptor's, the thumbnails of depth."""
    for example in _Shards(builder).examples(rows):
        if "counts" in example:
            yield Panorama(example["depth"], None, example["depth"] > 0)
        else:
            yield example_panorama(example)


def _image(example: dict[str, Any], channels: Sequence[str]) -> np.ndarray:
    if "reflectance" in channels and not example["has_reflectance"]:
        raise InputError(
            f"{example['source']}: has no reflectance; train on depth alone "
            "with --config.data.channels=depth"
        )
    return network_input(example_panorama(example), channels)


class _Shards:
    """A dataset's files, whose examples are numbered through."""

    def __init__(self, builder: ScanBuilder) -> None:
        self.about, self._folder = builder.about, builder.data_dir
        if not builder.info.splits:
            raise damaged(self._folder)
        self.fields = schema(View.from_dict(self.about.view), "counts" in builder.info.features)
        splits = [builder.info.splits[split_name(k)] for k in range(fold_count(self.about.sets))]
        self._paths = [str(path) for split in splits for path in split.filepaths]
        self._starts = [0, *itertools.accumulate(n for s in splits for n in s.shard_lengths)]

    def stretches(self) -> Iterator[range]:
        """All rows, in pieces for a thread each."""
        for start, stop in itertools.pairwise(self._starts):
            step = max(_SHORTEST_STRETCH, (stop - start) // _MOST_STRETCHES)
            yield from (range(first, min(first + step, stop)) for first in range(start, stop, step))

    def examples(self, rows: Iterable[int]) -> Iterator[dict[str, Any]]:
        """One at a time, so that each is still in the processor's cache when it is used."""
        from array_record.python.array_record_module import ArrayRecordReader

        options = "readahead_buffer_size:0,max_parallelism:0"
        for shard, own in itertools.groupby(rows, self._shard_of):
            try:
                reader = ArrayRecordReader(self._paths[shard], options)
                for row in own:
                    yield self._decode(*reader.read([row - self._starts[shard]]))
            except (RuntimeError, IndexError) as error:
                raise damaged(self._folder) from error

    def _decode(self, record: bytes) -> dict[str, Any]:
        """TFDS's decoder would take longer than all the rest of loading."""
        stored, example = tf_example_pb2.Example.FromString(record).features.feature, {}
        for name, (dtype, shape) in self.fields.items():
            if shape:
                values: np.ndarray = np.frombuffer(stored[name].bytes_list.value[0], dtype)
                example[name] = values.reshape([length or -1 for length in shape])
            elif dtype is str:
                example[name] = stored[name].bytes_list.value[0].decode()
            else:
                example[name] = stored[name].int64_list.value[0]
        return example

    def _shard_of(self, row: int) -> int:
        if not 0 <= row < (scans := self._starts[-1]):
            raise InputError(f"{self.about.name}: has no row {row}; it holds {scans:,} scans")
        return bisect.bisect(self._starts, row) - 1
