"""Writes a dataset's files: one shard for each set.

TFDS's own shard writer keeps every example until its shard ends, compresses with Brotli, which
takes a third as long as making the panorama, and misorders more than ten shards on Beam.
"""

import contextlib
import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import tensorflow_datasets as tfds

from mpo_jax.data.encoding import Encoded, Encoder, Tally, labelled
from mpo_jax.data.source import Source


@dataclasses.dataclass(frozen=True)
class ShardWriter:
    """All that it takes to write any shard, on any machine that sees the files."""

    source: Source
    encoder: Encoder
    features: tfds.features.FeaturesDict
    file_format: tfds.core.FileFormat

    def write_all(
        self, paths: Mapping[int, Path], advance: Callable[[int], object]
    ) -> dict[int, Tally]:
        """Writes the sets with these indices to these files, on every core."""
        work = ((index, job) for index in paths for job in self.source.jobs(index))
        results = self.source.map(self.encoder.keyed, work)

        def counted(own: Iterable[tuple[int, Encoded]]) -> Iterator[Encoded]:
            for _, result in own:
                yield result
                advance(1)

        with contextlib.closing(results):
            tallies = {
                index: self._write(index, paths[index], counted(own))
                for index, own in itertools.groupby(results, operator.itemgetter(0))
            }
        # A stretch with no sweep in it has had no job, and is refused here.
        return {
            index: tallies.get(index) or self._write(index, paths[index], ()) for index in paths
        }

    def write_one(self, index: int, path: Path) -> Tally:
        """Writes one set on this thread."""
        return self._write(index, path, map(self.encoder, self.source.jobs(index)))

    def _write(self, index: int, path: Path, results: Iterable[Encoded]) -> Tally:
        tally = Tally()
        examples = labelled(self.source, index, results, tally)
        records = map(self.features.serialize_example, examples)
        if self.file_format == tfds.core.FileFormat.ARRAY_RECORD:
            _write_array_record(path, records)
        else:
            adapter = tfds.core.file_adapters.ADAPTER_FOR_FORMAT[self.file_format]
            adapter.write_examples(path, enumerate(records))
        return tally


def _write_array_record(path: Path, records: Iterable[bytes]) -> None:
    from array_record.python.array_record_module import ArrayRecordWriter

    with _as_os_error(path):
        writer = ArrayRecordWriter(str(path), "group_size:1,snappy")
    for record in records:
        with _as_os_error(path):
            writer.write(record)
    with _as_os_error(path):
        writer.close()


@contextlib.contextmanager
def _as_os_error(path: Path) -> Iterator[None]:
    """array_record reports a full disk as a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        raise OSError(f"{path.parent.parent}: {str(error).partition(';')[0]}") from error
