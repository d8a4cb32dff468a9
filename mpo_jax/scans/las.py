"""LAS and LAZ, through laspy."""

import io
import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.scans import limits
from mpo_jax.scans.options import ReadOptions, metres_per
from mpo_jax.scans.points import scan_from_columns
from mpo_jax.scans.scan import Scan

_BLOCK_POINTS = 1 << 19
_RECORD_HEADER_BYTES = 54
_LEVEL_UNIT_KEY, _HEIGHT_UNIT_KEY = 3076, 4099  # GeoTIFF keys.
_EPSG_UNITS = {9001: "m", 9002: "ft", 9003: "ft", 1025: "mm", 1033: "cm"}
_WKT_UNIT = re.compile(r'(?:\b|LENGTH)UNIT\["(?!deg|rad|grad)[^"]*", *([\d.e+-]+)', re.IGNORECASE)


def read(path: Path, options: ReadOptions) -> Iterator[Scan]:
    """The file's one scan, with its scale, offset and unit applied."""
    laspy = require("laspy", "las")
    with path.open("rb") as file:
        size = limits.bytes_left(file)
        # laspy would loop over as many variable-length records as the header claims.
        signature, points_at, claimed = struct.unpack("<4s92xII", file.read(104))
        if signature != b"LASF":
            raise InputError("not a LAS file: it does not begin with 'LASF'")
        limits.check_holds(max(points_at, claimed * _RECORD_HEADER_BYTES), size, "bytes of header")
        file.seek(0)
        reader = laspy.open(
            file, closefd=False, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs
        )
        count = reader.header.point_count
        limits.check_points(count)
        if reader.header.are_points_compressed:
            require("lazrs", "las")
            limits.check_unpacked(count * reader.header.point_format.size, size)
            _check_chunk_table(file, points_at, size)
        else:
            limits.check_holds(count * reader.header.point_format.size, size - points_at)
        records = [*reader.header.vlrs, *_late_records(laspy, file, reader.header, size)]
        file.seek(points_at)
        blocks = [
            np.array([block.x, block.y, block.z, block.intensity], np.float32)
            for block in reader.chunk_iterator(_BLOCK_POINTS)
        ]
    columns = np.concatenate([np.empty((4, 0), np.float32), *blocks], axis=1)
    limits.check_holds(count, columns.shape[1], "points")
    if options.units is None:
        columns[:3] *= np.array(_metres_per_unit(records), np.float32)[:, None]
    yield scan_from_columns(list(columns), str(path))


def _late_records(laspy: Any, file: IO[bytes], header: Any, size: int) -> list[Any]:
    """Those that LAS 1.4 keeps after the points. laspy would allocate whatever they claim."""
    if not header.number_of_evlrs or not 0 < (held := size - header.start_of_first_evlr) < 1 << 26:
        return []  # So much is a waveform.
    limits.check_holds(header.number_of_evlrs * _RECORD_HEADER_BYTES, held, "bytes of records")
    file.seek(header.start_of_first_evlr)
    tail = io.BytesIO(file.read(held))
    return laspy.vlrs.vlrlist.VLRList.read_from(tail, header.number_of_evlrs, extended=True)


def _metres_per_unit(records: Iterable[Any]) -> list[float]:
    """For x, y and z, from the coordinate system. By default, heights share the map's unit."""
    level, height = 1.0, None
    for record in records:
        if wkt := getattr(record, "string", None):
            level_part, *height_part = re.split(r"VERT_?CR?S", wkt, maxsplit=1)
            # A system's own unit comes after those of the systems that it is derived from.
            level = float([level, *_WKT_UNIT.findall(level_part)][-1])
            height = next(map(float, _WKT_UNIT.findall("".join(height_part))), height)
        for key in getattr(record, "geo_keys", ()):
            if key.id in (_LEVEL_UNIT_KEY, _HEIGHT_UNIT_KEY) and key.value_offset:
                code = key.value_offset
                metres = metres_per(_EPSG_UNITS.get(code, f"EPSG unit {code}"))
                level, height = (metres, height) if key.id == _LEVEL_UNIT_KEY else (level, metres)
    return [level, level, height or level]


def _check_chunk_table(file: IO[bytes], points_at: int, size: int) -> None:
    """lazrs allocates for every chunk that the table claims, and aborts the process on failure."""

    def integer_at(position: int, layout: str) -> int:
        file.seek(position)
        return struct.unpack(layout, limits.read_exactly(file, struct.calcsize(layout)))[0]

    table = integer_at(points_at, "<q")
    if table <= points_at:  # A writer that cannot seek puts the table's position last.
        table = integer_at(size - 8, "<q")
    if not points_at < table <= size - 8 or integer_at(table + 4, "<I") > size // 16:
        raise InputError(
            "truncated or damaged: the table of its compressed chunks is not at its end"
        )
