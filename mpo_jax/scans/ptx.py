"""PTX, the text export of survey scanners."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans.limits import at_end, header_words, open_scan
from mpo_jax.scans.points import scan_from_columns
from mpo_jax.scans.rows import read_rows
from mpo_jax.scans.scan import Grid, Scan

_HEADER_WIDTHS = (1, 1, 3, 3, 3, 3, 4, 4, 4, 4)


def read(path: Path) -> Iterator[Scan]:
    """Each scan of the file, without its pose."""
    with open_scan(path) as file:
        for number in itertools.count(1):
            scan = _read_grid(file, *_read_header(file, number))
            last = at_end(file)
            source = str(path) if last and number == 1 else f"{path} scan {number}"
            yield dataclasses.replace(scan, source=source)
            if last:
                return


def _read_header(file: IO[bytes], number: int) -> tuple[int, int]:
    """The rows and columns of the next scan. The pose is passed over."""
    lines = []
    for width in _HEADER_WIDTHS:
        words = header_words(file)
        if len(words) != width or (width == 1 and not words[0].isdecimal()):
            raise InputError(
                f"scan {number} should begin with its columns, its rows and 8 lines of pose, "
                f"but has the line {' '.join(words)[:60]!r}"
            )
        lines.append(words)
    return int(lines[1][0]), int(lines[0][0])


def _read_grid(file: IO[bytes], rows: int, columns: int) -> Scan:
    # Some exporters leave the colour off the misses of a coloured scan.
    cells = read_rows(file, rows * columns, widths=(4, 7), keep=range(4))
    scan = scan_from_columns(list(cells), "", (columns, rows))
    del cells
    if scan.grid is None:
        return scan
    # The file goes column by column: index = column * rows + row.
    column = scan.grid.cells // np.int32(rows)
    row = scan.grid.cells - column * np.int32(rows)
    return dataclasses.replace(scan, grid=Grid((rows, columns), row * np.int32(columns) + column))
