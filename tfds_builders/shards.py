"""Writes a dataset's files: one shard for each set.

TFDS's own shard writer keeps every example until its shard ends, compresses with Brotli, which
takes a third as long as making the panorama, and misorders more than ten shards on Beam.
"""

import contextlib
import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from mpo_jax.data import encoding
from mpo_jax.data.encoding import Encoded, Encoder, Tally
from mpo_jax.data.examples import Histogram
from mpo_jax.data.sets import fold_count, split_name
from mpo_jax.data.settings import DataSettings
from mpo_jax.data.source import Source
from mpo_jax.progress import Progress
from tfds_builders.beam import write_with_beam


def write_dataset(
    info: tfds.core.DatasetInfo,
    folder: Path,
    source: Source,
    settings: DataSettings,
    histogram: Histogram | None,
    limit: int | None,
    config: Any,
    progress: Progress,
) -> None:
    """Writes the shards, with up to `limit` examples a split, and then `info`."""
    template = tfds.core.ShardedFileTemplate(
        folder, dataset_name=info.name, filetype_suffix=info.file_format.file_suffix
    )
    splits = {
        split_name(split): [i for i, s in enumerate(source.sets) if s.split == split]
        for split in range(fold_count(source.sets))
    }
    paths = [folder] * len(source.sets)
    for name, indices in splits.items():
        for shard, file in enumerate(template.replace(split=name).sharded_filepaths(len(indices))):
            paths[indices[shard]] = Path(file)
    on_beam = config.beam_runner or config.beam_options
    source = source if on_beam else encoding.holding_first(source)
    encoder = Encoder(settings, encoding.settle_view(source, settings), histogram)
    writer = ShardWriter(source, encoder, info.features, info.file_format, paths)
    if limit is not None:
        tallies = writer.write_first(limit)
    elif on_beam:
        tallies = write_with_beam(writer.write_one, paths, config)
    else:
        with progress.task("preparing", source.size, "scan") as advance:
            tallies = writer.write_all(advance)
    about = encoding.describe_dataset(f"{info.name}/{info.config_name}", source, encoder, tallies)
    info.metadata.update(about.to_dict())
    infos = [
        tfds.core.SplitInfo(
            name=name,
            shard_lengths=[tallies[index].scans for index in indices],
            num_bytes=sum(paths[index].stat().st_size for index in indices),
            filename_template=template.replace(split=name),
        )
        for name, indices in splits.items()
    ]
    info.set_splits(tfds.core.SplitDict(infos))
    info.write_to_directory(folder)


@dataclasses.dataclass(frozen=True)
class ShardWriter:
    """All that it takes to write any set's shard, on any machine that sees the files."""

    source: Source
    encoder: Encoder
    features: tfds.features.FeaturesDict
    file_format: tfds.core.FileFormat
    paths: Sequence[Path]

    def write_all(self, advance: Callable[[int], object]) -> list[Tally]:
        """Writes every set, on every core."""
        results = self.source.map(self.encoder.keyed, self.source.all_jobs())

        def counted(own: Iterable[tuple[int, Encoded]]) -> Iterator[Encoded]:
            for _, result in own:
                yield result
                advance(1)

        with contextlib.closing(results):
            tallies = {
                index: self._write(index, self.paths[index], counted(own))
                for index, own in itertools.groupby(results, operator.itemgetter(0))
            }
        # A stretch with no sweep in it has had no job, and is refused here.
        return [tallies.get(i) or self._write(i, path, ()) for i, path in enumerate(self.paths)]

    def write_first(self, limit: int) -> list[Tally]:
        """Writes the first examples of each split, and reads no others."""
        left, tallies = [limit] * fold_count(self.source.sets), []
        for index, scan_set in enumerate(self.source.sets):
            tallies.append(self.write_one(index, self.paths[index], left[scan_set.split]))
            left[scan_set.split] -= tallies[-1].scans
        return tallies

    def write_one(self, index: int, path: Path, limit: int | None = None) -> Tally:
        """Writes one set on this thread."""
        return self._write(index, path, map(self.encoder, self.source.jobs(index)), limit)

    def _write(
        self, index: int, path: Path, results: Iterable[Encoded], limit: int | None = None
    ) -> Tally:
        tally = Tally()
        examples = encoding.set_examples(self.source, index, results, tally)
        records = map(self.features.serialize_example, itertools.islice(examples, limit))
        if self.file_format == tfds.core.FileFormat.ARRAY_RECORD:
            _write_array_record(path, records)
        else:
            adapter = tfds.core.file_adapters.ADAPTER_FOR_FORMAT[self.file_format]
            adapter.write_examples(path, enumerate(records))
        return tally


def _write_array_record(path: Path, records: Iterable[bytes]) -> None:
    from array_record.python.array_record_module import ArrayRecordWriter

    def call(function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except RuntimeError as error:  # That is how array_record reports a full disk.
            raise OSError(f"{path.parent.parent}: {str(error).partition(';')[0]}") from error

    writer = call(ArrayRecordWriter, str(path), "group_size:1,snappy")
    for record in records:
        call(writer.write, record)
    call(writer.close)
