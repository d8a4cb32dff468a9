"""Reads a prepared dataset into arrays."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from tensorflow_datasets.proto import tf_example_pb2

from mpo_jax.data.dataset import Dataset, Description, aligned_images
from mpo_jax.data.examples import THUMBNAIL_SHAPE, network_input
from mpo_jax.data.sets import fold_count, split_name, stored_order
from mpo_jax.errors import InputError
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.parallel import ordered_map
from mpo_jax.progress import SILENT, Progress
from tfds_builders.base import ScanBuilder

_BYTES_A_READ = 1 << 20  # More would leave the cache, and be faulted in afresh each time.


def read_dataset(
    builder: ScanBuilder,
    channels: Sequence[str] = ("depth",),
    bins: int | None = None,
    progress: Progress = SILENT,
) -> Dataset:
    """Every example, split by split: images of these channels, or histograms of so many bins."""
    about = builder.about
    order = stored_order(about.sets)
    sets = np.repeat(order, [about.sets[index].scans for index in order])
    store = _Histograms(len(sets), bins) if bins else _Images(len(sets), about, channels)
    drives, positions = np.zeros((2, len(sets)), np.int64)
    sources = []
    with progress.task("loading", len(sets), "scan") as advance:
        for row, record in enumerate(_records(builder, about)):
            sources.append(record.text("source"))
            drives[row], positions[row] = record.number("drive"), record.number("position")
            store.add(row, record)
            advance(1)
    drives = np.cumsum((np.diff(sets, prepend=-1) != 0) | (np.diff(drives, prepend=0) != 0)) - 1
    return Dataset(about, store.inputs(), store.depth, sets, drives, positions, sources)


class _Record:
    """A stored example. TFDS's decoder would take longer than all the rest of loading."""

    def __init__(self, serialized: bytes) -> None:
        self._features = tf_example_pb2.Example.FromString(serialized).features.feature

    def number(self, key: str) -> int:
        return int(self._features[key].int64_list.value[0])

    def text(self, key: str) -> str:
        return str(self._features[key].bytes_list.value[0], "utf-8")

    def array(self, key: str, dtype: type, shape: Sequence[int] = (-1,)) -> np.ndarray:
        return np.frombuffer(self._features[key].bytes_list.value[0], dtype).reshape(shape)


def _records(builder: ScanBuilder, about: Description) -> Iterator[_Record]:
    """The examples in order. Threads read and unpack a stretch each, ahead of the caller."""
    from array_record.python.array_record_module import ArrayRecordReader

    def stretches() -> Iterator[tuple[str, range]]:
        for split in range(fold_count(about.sets)):
            info = builder.info.splits[split_name(split)]
            step = max(1, _BYTES_A_READ * info.num_examples // info.num_bytes)
            for path, length in zip(info.filepaths, info.shard_lengths, strict=True):
                for start in range(0, length, step):
                    yield str(path), range(start, min(start + step, length))

    def read(stretch: tuple[str, range]) -> list[bytes]:
        try:
            reader = ArrayRecordReader(stretch[0], "readahead_buffer_size:0,max_parallelism:0")
            return list(reader.read(list(stretch[1])))
        except (RuntimeError, IndexError) as error:
            raise InputError(
                f"{builder.data_dir}: the prepared dataset is damaged; delete that folder"
            ) from error

    for records in ordered_map(read, stretches(), most=4):
        yield from map(_Record, records)


class _Images:
    def __init__(self, scans: int, about: Description, channels: Sequence[str]) -> None:
        self._channels = channels
        self._shape = shape = about.view["shape"]
        self._images = aligned_images((scans, *shape, len(channels)))
        if channels[0] != "reflectance":
            self.depth = self._images[..., 0]
        else:
            self.depth = np.empty((scans, *shape), np.float16)

    def add(self, row: int, record: _Record) -> None:
        depth, reflectance = record.array("depth", np.float32, self._shape), None
        if "reflectance" in self._channels:
            if not record.number("has_reflectance"):
                raise InputError(
                    f"{record.text('source')}: has no reflectance; train on depth alone "
                    "with --config.data.channels=depth"
                )
            reflectance = record.array("reflectance", np.float32, self._shape)
        mask, observed = (record.array(key, np.bool_, self._shape) for key in ("mask", "observed"))
        if self._channels[0] == "reflectance":
            self.depth[row] = depth
        pano = Panorama(depth, reflectance, mask, observed)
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

    def add(self, row: int, record: _Record) -> None:
        start, counts = self._starts[row], record.array("counts", np.uint32)
        self._starts[row + 1] = end = start + len(counts)
        if counts.max(initial=0) > np.iinfo(self._counts.dtype).max:
            self._counts = self._counts.astype(np.uint32)
        if end > len(self._bins):
            self._resize(int(end + end // 8))
        self._bins[start:end] = np.cumsum(record.array("bin_gaps", np.uint32))
        self._counts[start:end] = counts
        self.depth[row] = record.array("depth", np.float32, THUMBNAIL_SHAPE)

    def inputs(self) -> Any:
        import scipy.sparse

        self._resize(int(self._starts[-1]))
        # With 64-bit starts, SciPy would widen the bins too.
        starts = self._starts.astype(np.int32) if self._starts[-1] < 2**31 else self._starts
        return scipy.sparse.csr_array((self._counts, self._bins, starts), self._shape)

    def _resize(self, size: int) -> None:
        self._bins.resize(size, refcheck=False)
        self._counts.resize(size, refcheck=False)
