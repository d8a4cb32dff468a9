"""PCD, the Point Cloud Library's format: ASCII, binary and compressed."""

import dataclasses
import itertools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans import limits
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.points import in_metres, point_fields, scan_from_columns
from mpo_jax.scans.scan import Scan
from mpo_jax.scans.viewpoint import in_sensor_frame


@dataclasses.dataclass(frozen=True)
class _Header:
    names: list[str]
    types: list[str]  # As NumPy spells them.
    sizes: list[int]  # Bytes that each field takes in one point.
    counts: list[int]
    shape: tuple[int, int]
    viewpoint: np.ndarray
    encoding: str

    @property
    def points(self) -> int:
        return self.shape[0] * self.shape[1]


def read(path: Path, options: ReadOptions) -> Iterator[Scan]:
    """The file's one scan."""
    with limits.open_scan(path) as file:
        header = _read_header(file)
        limits.check_points(header.points)
        keep = point_fields(header.names)
        if any(header.counts[i] < 1 for i in keep):
            raise InputError("x, y, z or intensity has COUNT 0")
        if header.encoding == "ascii":
            columns = _read_text(file, header, keep)
        elif header.encoding in ("binary", "binary_compressed"):
            columns = _read_binary(file, header, keep)
        else:
            raise InputError(f"DATA is {header.encoding!r}, not ascii, binary or binary_compressed")
        if not limits.at_end(file):
            raise InputError(f"holds more than the {header.points:,} points of its header")
    columns = in_metres(columns, header.names, options.units)
    scan = scan_from_columns(columns, str(path), header.shape)
    yield in_sensor_frame(scan, header.viewpoint, options.scans_in)


def _read_header(file: IO[bytes]) -> _Header:
    entries = {}
    for _ in range(limits.MAX_HEADER_LINES):
        key, *values = limits.header_words(file)
        entries[key.upper()] = values
        if key.upper() == "DATA":
            break
    try:
        names = entries["FIELDS"]
        counts = [int(count) for count in entries.get("COUNT", ["1"] * len(names))]
        fields = list(zip(names, entries["TYPE"], entries["SIZE"], counts, strict=True))
        height = int(entries.get("HEIGHT", ["1"])[0])
        width = int((entries.get("WIDTH") or entries["POINTS"])[0])
        points = int(entries["POINTS"][0]) if "POINTS" in entries else height * width
        if not width * height:  # As writers leave them who only append points.
            height, width = 1, points
        header = _Header(
            names=names,
            types=[f"<{kind.lower()}{size}" for _, kind, size, _ in fields],
            sizes=[int(size) * count for _, _, size, count in fields],
            counts=counts,
            shape=(height, width),
            viewpoint=np.array(entries.get("VIEWPOINT", np.zeros(7)), float).reshape(7),
            encoding=entries["DATA"][0].lower(),
        )
    except KeyError as error:
        raise InputError(f"not a PCD file: its header has no {error.args[0]} line") from error
    except (ValueError, IndexError) as error:
        raise InputError(f"the PCD header is damaged ({error!s:.100})") from error
    if min(height, width, *header.sizes) < 0 or points != header.points:
        raise InputError(
            f"the PCD header is damaged: WIDTH {width}, HEIGHT {height}, POINTS {points}"
        )
    return header


def _read_text(file: IO[bytes], header: _Header, keep: list[int]) -> list[np.ndarray]:
    from mpo_jax.scans.rows import read_rows

    start = file.tell()
    width = len(limits.header_words(file)) if header.points and not limits.at_end(file) else 0
    file.seek(start)
    starts = _starts(header.names, header.counts, width)
    return read_rows(file, header.points, starts[-1], [starts[i] for i in keep])


def _read_binary(file: IO[bytes], header: _Header, keep: list[int]) -> list[np.ndarray]:
    if not header.points:
        file.seek(0, 2)
        return [np.empty(0) for _ in keep]
    if header.encoding == "binary":
        starts = [0, *itertools.accumulate(header.sizes)]
        data = limits.read_exactly(file, header.points * starts[-1])
        layout = [(starts[i], starts[-1]) for i in keep]
    else:  # Compressed points are stored field by field.
        packed, size = struct.unpack("<II", limits.read_exactly(file, 8))
        starts = _starts(header.names, [header.points * each for each in header.sizes], size)
        data = _unpack(limits.read_exactly(file, packed), starts[-1])
        layout = [(starts[i], header.sizes[i]) for i in keep]
    return [
        np.ndarray(header.points, header.types[i], data, offset, (stride,))
        for i, (offset, stride) in zip(keep, layout, strict=True)
    ]


def _starts(names: list[str], lengths: list[int], total: int) -> list[int]:
    """Where each field begins, then the end. Padding fields may be listed but not stored."""
    if sum(lengths) != total:
        lengths = [0 if name == "_" else n for name, n in zip(names, lengths, strict=True)]
    return [0, *itertools.accumulate(lengths)]


def _unpack(data: bytes, size: int) -> bytes:
    import lzf

    limits.check_unpacked(size, len(data))
    unpacked = lzf.decompress(data, size)
    if unpacked is None or len(unpacked) != size:
        raise InputError(f"damaged: its points do not unpack to the {size:,} bytes of its header")
    return unpacked
