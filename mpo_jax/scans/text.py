"""XYZ, CSV and PTS: a point a line, as CloudCompare, scripts and spreadsheets save them."""

import functools
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from mpo_jax.errors import InputError
from mpo_jax.scans import limits, rows
from mpo_jax.scans.intensity import with_leica_limits
from mpo_jax.scans.options import ReadOptions, metres_per
from mpo_jax.scans.points import scan_from_columns
from mpo_jax.scans.scan import Scan
from mpo_jax.scans.text_layout import COMMENT, Layout, find_layout

_SAMPLE_LINES = 300
_MINUS = "\N{MINUS SIGN}"  # As some locales print negative numbers.


def read(path: Path, options: ReadOptions) -> Iterator[Scan]:
    """The file's one scan."""
    is_pts = ".pts" in path.name.lower()
    with io.TextIOWrapper(limits.open_scan(path), "utf-8-sig", errors="replace") as file:
        sample = [_read_line(file) for _ in range(_SAMPLE_LINES)]
        layout = find_layout(sample, is_pts)
        if layout.delimiter is None:
            parse = functools.partial(rows.parse_rows, widths=[layout.width], keep=layout.keep)
        else:
            parse = functools.partial(_parse_delimited, layout=layout)
        blocks, count = [], 0
        for block in rows.parse_blocks(_blocks(sample[layout.first_line :], file), parse):
            blocks.append([column.astype(np.float32) for column in block])
            count += len(block[0])
            limits.check_points(count)
    if layout.count is not None and layout.count != count:
        raise InputError(
            f"truncated or damaged: it announces {layout.count:,} points, not {count:,}"
        )
    columns = [np.concatenate(parts) for parts in zip(*blocks, strict=True)]
    del blocks
    if options.units is None:
        for column, unit in zip(columns, layout.units, strict=False):
            column *= metres_per(unit)
    yield with_leica_limits(scan_from_columns(columns, str(path)), is_pts)


def _read_line(file: IO[str]) -> str:
    line = file.readline(limits.MAX_LINE)
    if len(line) == limits.MAX_LINE:
        raise InputError(f"a line is longer than {limits.MAX_LINE:,} characters: not a point list")
    return line.replace(_MINUS, "-")


def _blocks(sample: list[str], file: IO[str]) -> Iterator[bytes]:
    """Whole lines, without comments."""
    rest = iter(lambda: file.read(rows.BLOCK).replace(_MINUS, "-") + _read_line(file), "")
    for block in itertools.chain(["".join(sample)], rest):
        if "#" in block or "//" in block:
            block = re.sub(f"(?m)^{COMMENT}.*", "", block)
        if block := block.strip("\x1a\n"):
            yield block.encode() + b"\n"


def _parse_delimited(block: bytes, layout: Layout) -> list[np.ndarray]:
    """The kept columns; an empty cell is NaN, so that its row is no return."""
    try:
        return _parse_even_rows(block, layout)
    except InputError:  # Some rows may end in a delimiter, and others not.
        delimiter = str(layout.delimiter).encode()
        lines = (line.rstrip(b" " + delimiter) for line in block.split(b"\n"))
        empty = delimiter * (layout.width - layout.filled)
        return _parse_even_rows(b"".join(line + empty + b"\n" for line in lines), layout)


def _parse_even_rows(block: bytes, layout: Layout) -> list[np.ndarray]:
    names = [str(i) for i in range(layout.width)]
    kept = {names[i]: pa.float32() for i in layout.keep}
    try:
        table = csv.read_csv(
            pa.py_buffer(block),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            csv.ParseOptions(
                delimiter=layout.delimiter,
                invalid_row_handler=lambda row: "error" if row.text.strip(' \t,;|"') else "skip",
            ),
            csv.ConvertOptions(
                column_types=kept, include_columns=list(kept), decimal_point=layout.decimal_point
            ),
        )
    except pa.ArrowInvalid as error:
        # Arrow counts rows from the start of the block, which would point at the wrong line.
        cause = re.sub(r"In CSV column #\d+: |Row #\d+: |CSV \w+ error[^:]*: ", "", str(error))
        raise InputError(f"a row is not a point like those before it: {cause:.160}") from error
    return [column.to_numpy() for column in table.columns]
