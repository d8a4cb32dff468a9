"""PTX, the text export of survey scanners."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans.intensity import with_limits
from mpo_jax.scans.limits import at_end, header_words, open_scan
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.points import find_returns
from mpo_jax.scans.rows import check_rows, row_blocks
from mpo_jax.scans.scan import Grid, Scan

_HEADER_WIDTHS = (1, 1, 3, 3, 3, 3, 4, 4, 4, 4)
_ROW_WIDTHS = (4, 7)  # With or without colour; some exporters leave it off the misses alone.


def read(path: Path, options: ReadOptions) -> Iterator[Scan]:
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
    """Keeps each block's returns while it is in the cache, so that all cells are never held."""
    count = rows * columns
    check_rows(file, count, min(_ROW_WIDTHS))
    xyz, intensity = np.empty((3, count), np.float32).T, np.empty(count, np.float32)
    cells = np.empty(count, np.int32)
    end = 0
    for first, block in row_blocks(file, count, _ROW_WIDTHS, keep=range(4)):
        returns, part = find_returns(block)
        start, end = end, end + len(part.xyz)
        xyz[start:end], intensity[start:end] = part.xyz, part.intensity
        index = first + returns.astype(np.int32)
        column = index // rows  # The file goes column by column.
        cells[start:end] = (index - column * rows) * columns + column
    grid = Grid((rows, columns), cells[:end]) if min(rows, columns) > 1 else None
    return with_limits(Scan(xyz[:end], intensity[:end], grid), 0, 1)
