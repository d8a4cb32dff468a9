"""PLY: the vertices of an ASCII or binary file."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans import limits
from mpo_jax.scans.options import ReadOptions, unit_in_comments
from mpo_jax.scans.points import in_metres, point_fields, scan_from_columns
from mpo_jax.scans.scan import Scan

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
# The other spellings, such as uint8 and float32, are NumPy's too.
_TYPES = {
    **{"char": "i1", "short": "i2", "int": "i4", "float": "f4", "double": "f8"},
    **{"uchar": "u1", "ushort": "u2", "uint": "u4"},
}


@dataclasses.dataclass
class _Element:
    name: str
    count: int
    properties: list[tuple[str, str]]  # Type and name.

    def dtype(self, encoding: str) -> np.dtype:
        kinds = [_TYPES.get(kind, kind) for kind, _ in self.properties]
        if "list" in kinds:
            raise InputError(f"the {self.name} element holds a list; only plain vertices are read")
        return np.dtype([("", _BYTE_ORDERS[encoding] + np.dtype(kind).char) for kind in kinds])


def read(path: Path, options: ReadOptions) -> Iterator[Scan]:
    """The file's one scan."""
    with limits.open_scan(path) as file:
        encoding, elements, shape, comments = _read_header(file)
        vertices = next((element for element in elements if element.name == "vertex"), None)
        if vertices is None:
            raise InputError("has no vertex element")
        for element in elements[: elements.index(vertices)]:
            _skip(file, element, encoding)
        names = [name for _, name in vertices.properties]
        keep = point_fields(names)
        dtype = vertices.dtype(encoding)
        if encoding == "ascii":
            from mpo_jax.scans.rows import read_rows

            columns = read_rows(file, vertices.count, len(vertices.properties), keep)
        else:
            records = np.frombuffer(
                limits.read_exactly(file, vertices.count * dtype.itemsize), dtype
            )
            columns = [records[f"f{i}"] for i in keep]
        if vertices is elements[-1] and not limits.at_end(file):
            raise InputError(f"holds more than the {vertices.count:,} points of its header")
    columns = in_metres(columns, names, options.units, unit_in_comments(comments))
    organized = shape[0] * shape[1] == vertices.count
    yield scan_from_columns(columns, str(path), shape if organized else None)


def _read_header(file: IO[bytes]) -> tuple[str, list[_Element], tuple[int, int], str]:
    """The encoding, the elements, a range grid's rows and columns (or 0, 0), and the comments."""
    if [word.lower() for word in limits.header_words(file)] != ["ply"]:
        raise InputError("not a PLY file: it does not begin with 'ply'")
    encoding, elements, grid = "", [], {"num_rows": 0, "num_cols": 0}
    comments = ""
    for _ in range(limits.MAX_HEADER_LINES):
        match [word.lower() for word in limits.header_words(file)]:
            case ["format", name, *_]:
                encoding = name
            case ["element", name, count]:
                limits.check_points(int(count))
                elements.append(_Element(name, int(count), []))
            case ["property", kind, *name] if elements:
                elements[-1].properties.append((kind, " ".join(name)))
            case ["obj_info", key, count] if key in grid:
                grid[key] = int(count)
            case ["comment" | "obj_info", *words]:
                comments += " ".join(words) + "\n"
            case ["end_header"] if encoding in _BYTE_ORDERS:
                return encoding, elements, (grid["num_rows"], grid["num_cols"]), comments
            case ["end_header"]:
                break
    raise InputError("the PLY header is damaged: it lacks a known format, or end_header")


def _skip(file: IO[bytes], element: _Element, encoding: str) -> None:
    if encoding == "ascii":
        for _ in range(element.count):
            limits.header_words(file)
    elif element.count:
        limits.read_exactly(file, element.count * element.dtype(encoding).itemsize)
