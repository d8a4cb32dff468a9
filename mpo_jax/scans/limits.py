"""How large an input may be, and reading bytes within that."""

import gzip
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from mpo_jax.errors import InputError

MAX_POINTS = 100_000_000  # A Dense MPO scan has 9 million.
MAX_BYTES = 4 << 30
MAX_LINE = 1 << 16
MAX_HEADER_LINES = 1000
# Measured points shrink by a factor of 2 to 5; only filler shrinks by 50.
_MAX_RATIO = 50
_ALWAYS_UNPACKED = 64 << 20


def check_points(count: int) -> None:
    """Refuses a negative count, or one past the limit for a single scan."""
    if count < 0:
        raise InputError(f"the header gives a negative size ({count:,}); the file is damaged")
    if count > MAX_POINTS:
        raise InputError(f"{count:,} points are past the limit of {MAX_POINTS:,} for one scan")


def check_holds(promised: int, held: int, unit: str = "bytes of points") -> None:
    """Refuses a file that holds less than its header promises."""
    if promised > held:
        raise InputError(f"truncated: the header promises {promised:,} {unit}, but {held:,} follow")


def check_unpacked(size: int, packed: int, in_memory: bool = True) -> None:
    """Refuses a decompression bomb: `size` bytes out of `packed`."""
    limit = max(_ALWAYS_UNPACKED, _MAX_RATIO * packed)
    limit = min(limit, MAX_BYTES) if in_memory else limit
    if size > limit:
        raise InputError(
            f"{packed:,} compressed bytes expand past the limit of {limit:,}; "
            "if this is a real scan, store it uncompressed"
        )


def unpacked_pieces(
    packed: IO[bytes], opener: Callable[..., Any], in_memory: bool = True
) -> Iterator[bytes]:
    """Decompresses through an `opener` like `gzip.open`, and stops as soon as a bomb shows."""
    size = 0
    with opener(packed) as stream:
        while piece := stream.read(1 << 20):
            size += len(piece)
            check_unpacked(size, packed.tell(), in_memory)
            yield piece


def open_scan(path: Path) -> IO[bytes]:
    """Opens a file for reading; a gzipped one is unpacked into memory."""
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    unpacked = io.BytesIO()
    with path.open("rb") as packed:
        unpacked.writelines(unpacked_pieces(packed, gzip.open))
    unpacked.seek(0)
    return unpacked


def bytes_left(file: IO[bytes]) -> int:
    """The number of bytes from the current position to the end."""
    position = file.tell()
    end = file.seek(0, io.SEEK_END)
    file.seek(position)
    return end - position


def read_exactly(file: IO[bytes], size: int, held: int | None = None) -> bytes:
    """Reads `size` bytes, once it is known that the file has them (`held`, if it cannot seek)."""
    check_holds(size, bytes_left(file) if held is None else held)
    if not 0 <= size <= MAX_BYTES:
        raise InputError(f"{size:,} bytes are past the limit of {MAX_BYTES:,} for one scan")
    return file.read(size)


def at_end(file: IO[bytes]) -> bool:
    """Whether only blank lines and zero padding are left. The position stays where it is."""
    position = file.tell()
    while (block := file.read(MAX_LINE)) and not block.strip(b"\0\x1a\r\n\t "):
        pass
    file.seek(position)
    return not block


def header_words(file: IO[bytes]) -> list[str]:
    """The words of the next line that has any."""
    for _ in range(MAX_HEADER_LINES):
        line = file.readline(MAX_LINE)
        if re.match(rb"[ -~\t]*\r[ -~]", line):
            raise InputError("its lines end in a bare carriage return; save it with LF or CRLF")
        if words := line.decode("utf-8-sig", errors="replace").split():
            return words
    raise InputError("truncated: the file ends inside its header")
