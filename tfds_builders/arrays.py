"""Reads a prepared dataset into arrays."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from tensorflow_datasets.proto import tf_example_pb2

from mpo_jax.data.dataset import Dataset, Description, SparseCounts
from mpo_jax.data.examples import THUMBNAIL_SHAPE, network_input
from mpo_jax.data.sets import fold_count, split_name, stored_order
from mpo_jax.errors import InputError
from mpo_jax.geometry.cloud import aligned_empty
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.parallel import ordered_map
from mpo_jax.progress import SILENT, Progress
from tfds_builders.base import ScanBuilder
from tfds_builders.prepared import damaged

# Opening a shard reads its whole index, so a long one is not cut into ever more stretches.
_SHORTEST_STRETCH, _MOST_STRETCHES = 128, 64


def read_dataset(
    builder: ScanBuilder,
    channels: Sequence[str] = ("depth",),
    bins: int | None = None,
    progress: Progress = SILENT,
) -> Dataset:
    """Every example, split by split: images of these channels, or histograms of so many bins."""
    shards = _Shards(builder)
    about = shards.about
    order = stored_order(about.sets)
    sets = np.repeat(order, [about.sets[index].scans for index in order])
    store = _Histograms(len(sets), bins) if bins else _Images(len(sets), about, channels)
    drives, positions = np.zeros((2, len(sets)), np.int64)
    sources = [""] * len(sets)

    def load(rows: range) -> int:
        for row, record in zip(rows, shards.records(rows), strict=True):
            sources[row] = record.text("source")
            drives[row], positions[row] = record.number("drive"), record.number("position")
            store.fill(row, record)
        return len(rows)

    with progress.task("loading", len(sets), "scan") as advance:
        for loaded in ordered_map(load, shards.stretches(), most=4):
            advance(loaded)
    drives = np.cumsum((np.diff(sets, prepend=-1) != 0) | (np.diff(drives, prepend=0) != 0)) - 1
    return Dataset(about, store.inputs, store.depth, sets, drives, positions, sources)


def read_panoramas(builder: ScanBuilder, rows: Iterable[int]) -> Iterator[Panorama]:
    """The images at these rows of the dataset; of a descriptor's, the thumbnails of depth."""
    shards = _Shards(builder)
    for record in shards.records(rows):
        if "counts" in record:
            depth = record.array("depth", np.float32, THUMBNAIL_SHAPE)
            yield Panorama(depth, None, depth > 0)
        else:
            yield record.panorama(shards.about.view["shape"])


class _Record:
    """A stored example. TFDS's decoder would take longer than all the rest of loading."""

    def __init__(self, serialized: bytes) -> None:
        self._features = tf_example_pb2.Example.FromString(serialized).features.feature

    def __contains__(self, key: str) -> bool:
        return key in self._features

    def number(self, key: str) -> int:
        return int(self._features[key].int64_list.value[0])

    def text(self, key: str) -> str:
        return str(self._features[key].bytes_list.value[0], "utf-8")

    def array(self, key: str, dtype: type, shape: Sequence[int] = (-1,)) -> np.ndarray:
        return np.frombuffer(self._features[key].bytes_list.value[0], dtype).reshape(shape)

    def panorama(self, shape: Sequence[int]) -> Panorama:
        has_reflectance = self.number("has_reflectance")
        return Panorama(
            self.array("depth", np.float32, shape),
            self.array("reflectance", np.float32, shape) if has_reflectance else None,
            self.array("mask", np.bool_, shape),
            self.array("observed", np.bool_, shape),
        )


class _Shards:
    """A dataset's files, whose examples are numbered through."""

    def __init__(self, builder: ScanBuilder) -> None:
        self.about, self._folder = builder.about, builder.data_dir
        if not builder.info.splits:
            raise damaged(self._folder)
        splits = [builder.info.splits[split_name(k)] for k in range(fold_count(self.about.sets))]
        self._paths = [str(path) for split in splits for path in split.filepaths]
        self._starts = [0, *itertools.accumulate(n for s in splits for n in s.shard_lengths)]

    def stretches(self) -> Iterator[range]:
        """All rows, in pieces for a thread each."""
        for start, stop in itertools.pairwise(self._starts):
            step = max(_SHORTEST_STRETCH, (stop - start) // _MOST_STRETCHES)
            yield from (range(first, min(first + step, stop)) for first in range(start, stop, step))

    def records(self, rows: Iterable[int]) -> Iterator[_Record]:
        """One at a time, so that each is still in the processor's cache when it is used."""
        from array_record.python.array_record_module import ArrayRecordReader

        options = "readahead_buffer_size:0,max_parallelism:0"
        for shard, own in itertools.groupby(rows, self._shard_of):
            try:
                reader = ArrayRecordReader(self._paths[shard], options)
                for row in own:
                    yield _Record(*reader.read([row - self._starts[shard]]))
            except (RuntimeError, IndexError) as error:
                raise damaged(self._folder) from error

    def _shard_of(self, row: int) -> int:
        if not 0 <= row < (scans := self._starts[-1]):
            raise InputError(f"{self.about.name}: has no row {row}; it holds {scans:,} scans")
        return bisect.bisect(self._starts, row) - 1


class _Images:
    def __init__(self, scans: int, about: Description, channels: Sequence[str]) -> None:
        self._channels = channels
        self._shape = shape = about.view["shape"]
        self.inputs = aligned_empty((scans, *shape, len(channels)))
        if channels[0] != "reflectance":
            self.depth = self.inputs[..., 0]
        else:
            self.depth = np.empty((scans, *shape), np.float16)

    def fill(self, row: int, record: _Record) -> None:
        pano = record.panorama(self._shape)
        if "reflectance" in self._channels and pano.reflectance is None:
            raise InputError(
                f"{record.text('source')}: has no reflectance; train on depth alone "
                "with --config.data.channels=depth"
            )
        if self._channels[0] == "reflectance":
            self.depth[row] = pano.depth
        self.inputs[row] = network_input(pano, self._channels)


class _Histograms:
    def __init__(self, scans: int, bins: int) -> None:
        self.inputs = SparseCounts(scans, bins)
        self.depth = np.empty((scans, *THUMBNAIL_SHAPE), np.float16)

    def fill(self, row: int, record: _Record) -> None:
        self.inputs.put(row, record.array("bin_gaps", np.uint32), record.array("counts", np.uint32))
        self.depth[row] = record.array("depth", np.float32, THUMBNAIL_SHAPE)
