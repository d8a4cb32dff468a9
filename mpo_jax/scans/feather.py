"""Feather, the Arrow tables in which Argoverse 2 stores its sweeps."""

from collections.abc import Iterator
from pathlib import Path

from pyarrow import dataset

from mpo_jax.scans import limits
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.points import in_metres, point_fields, scan_from_columns
from mpo_jax.scans.scan import Scan


def read(path: Path, options: ReadOptions) -> Iterator[Scan]:
    """The file's one scan."""
    file = dataset.dataset(path.absolute(), format="feather")
    names = [file.schema.names[i] for i in point_fields(file.schema.names)]
    count = file.count_rows()  # From the metadata, before anything is unpacked.
    limits.check_points(count)
    limits.check_unpacked(12 * count, path.stat().st_size)
    table = file.to_table(names, use_threads=False)
    columns = [column.to_numpy() for column in table.columns]
    yield scan_from_columns(in_metres(columns, names, options.units), str(path))
