"""Rows of numbers separated by blanks, as in PTX, ASCII PCD and ASCII PLY."""

import functools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from mpo_jax.errors import InputError
from mpo_jax.parallel import ordered_map
from mpo_jax.scans.limits import MAX_LINE, bytes_left, check_holds, check_points

BLOCK = 1 << 21  # Bytes of text that one call parses.
_THREADS = min(4, pa.cpu_count())


def read_rows(file: IO[bytes], count: int, width: int, keep: Sequence[int]) -> list[np.ndarray]:
    """The columns at the positions `keep` of the next `count` rows, each (count,) float32."""
    check_rows(file, count, width)
    columns = np.empty((len(keep), count), np.float32)
    for first, block in row_blocks(file, count, [width], keep):
        columns[:, first : first + len(block[0])] = block
    return list(columns)


def check_rows(file: IO[bytes], count: int, width: int) -> None:
    """Refuses a count of rows that the rest of the file is too short for, before any allocation."""
    check_points(count)
    if count * 2 * width - 1 > bytes_left(file):
        raise InputError(
            f"truncated: the header promises {count:,} points, "
            f"but only {bytes_left(file):,} bytes follow"
        )


def row_blocks(
    file: IO[bytes], count: int, widths: Collection[int], keep: Sequence[int]
) -> Iterator[tuple[int, list[np.ndarray]]]:
    """Streams `count` rows, each of one of the `widths`, and stops right after them.

    Yields:
      The index of a block's first row, and its columns at the positions `keep`.
    """
    parse = functools.partial(parse_rows, widths=widths, keep=keep)
    done = 0
    # Blank lines give no row, so one pass over `count` lines may fall short.
    while done < count and bytes_left(file):
        for block in parse_blocks(_line_blocks(file, count - done), parse):
            yield done, block
            done += len(block[0])
    check_holds(count, done, "points")


def _line_blocks(file: IO[bytes], lines: int) -> Iterator[bytes]:
    """The next `lines` lines at most, in blocks that end with a line."""
    while lines and (block := file.read(min(BLOCK, 256 * lines))):
        rest = file.readline(MAX_LINE)
        if len(rest) == MAX_LINE:
            raise InputError(f"a line is longer than {MAX_LINE:,} bytes; this is not a point list")
        block = (block + rest).lstrip()
        breaks = np.frombuffer(block, np.uint8) == ord("\n")
        found = int(np.count_nonzero(breaks))
        if found >= lines:
            last = block.rfind(b"\n") if found == lines else int(np.flatnonzero(breaks)[lines - 1])
            end = last + 1
            file.seek(end - len(block), 1)
            block, found = block[:end], lines
        lines -= found
        if block:
            yield block


def parse_blocks(
    blocks: Iterator[bytes], parse: Callable[[bytes], list[np.ndarray]]
) -> Iterator[list[np.ndarray]]:
    """Parses blocks on a few threads, in order, never far ahead of the caller."""
    if _THREADS == 1:  # As in a worker process, where handing a block over only costs time.
        return map(parse, blocks)
    return ordered_map(parse, blocks, most=_THREADS)


def parse_rows(block: bytes, widths: Collection[int], keep: Sequence[int]) -> list[np.ndarray]:
    """The kept columns of whole lines: quickly if single spaces part rows of one width."""
    first = block[: block.find(b"\n")].rstrip(b"\r")
    if len(first.split()) in widths and first.split() == first.rstrip().split(b" "):
        names = [str(i) for i in range(first.count(b" ") + 1)]
        kept = {names[i]: pa.float64() for i in keep}  # Arrow parses these faster than float32.
        try:
            table = csv.read_csv(
                pa.py_buffer(block),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
                csv.ParseOptions(delimiter=" ", quote_char=False),
                csv.ConvertOptions(column_types=kept, include_columns=list(kept), null_values=[]),
            )
        except pa.ArrowInvalid:
            return _parse_loosely(block, widths, keep)
        return [_floats(column) for column in table.columns]
    return _parse_loosely(block, widths, keep)


def plain_row(text: str) -> str:
    """Blank-separated text without quotes, and with a blank for each comma that is not decimal."""
    text = text.replace('"', "")
    return re.sub(r",(?!\d)", " ", text) if "," in text else text


def _floats(column: pa.ChunkedArray) -> np.ndarray:
    # `to_numpy` would import pandas where it is installed, which takes longer than most scans.
    return np.from_dlpack(column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())


def _parse_loosely(block: bytes, widths: Collection[int], keep: Sequence[int]) -> list[np.ndarray]:
    """As `parse_rows`, with any blanks, mixed widths, quotes and decimal commas."""
    import pyarrow.compute as pc

    text = plain_row(block.rstrip(b"\0\x1a").decode(errors="replace")).replace(",", ".")
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten())
    lines = lines.filter(pc.not_equal(lines, ""))
    words = pc.ascii_split_whitespace(lines)
    wrong = lines.filter(pc.invert(pc.is_in(pc.list_value_length(words), pa.array(list(widths)))))
    if len(wrong):
        expected = " or ".join(map(str, widths))
        raise InputError(
            f"truncated or damaged: the row {wrong[0].as_py()[:60]!r} "
            f"should hold {expected} numbers parted by blanks"
        )
    try:
        return [np.from_dlpack(pc.list_element(words, i).cast(pa.float64())) for i in keep]
    except pa.ArrowInvalid as error:
        raise InputError(f"a point holds something other than a number ({error!s:.100})") from error
