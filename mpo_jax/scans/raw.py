"""`.bin`: bare records with no header, as in KITTI (4 floats a point) and nuScenes (5)."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans import limits
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.points import point_fields, scan_from_array, scan_from_columns
from mpo_jax.scans.raw_floats import find_points
from mpo_jax.scans.scan import Scan

LAYOUTS = {
    "kitti": "x,y,z,intensity",
    "nuscenes": "x,y,z,intensity,ring",
    "pcl": "x,y,z,_,intensity,_:12",
    "xyzirc": "x,y,z,intensity:u1,_:3",
    "xyzircaedt": "x,y,z,intensity:u1,_:19",
}
_FIELD = re.compile(r"(\w+)(?::(?:(>?(?:f[248]|[iu][1248]))|([1-9]\d{0,3})))?")
_CHOICES = f"{', '.join(LAYOUTS)}, or fields such as x,y,z,intensity:u1,_:3"


def read(path: Path, options: ReadOptions) -> Iterator[Scan]:
    """The file's one scan."""
    with limits.open_scan(path) as file:
        size = limits.bytes_left(file)
        if size > 20 * limits.MAX_POINTS:
            raise InputError(f"{size:,} bytes are past the limit of {limits.MAX_POINTS:,} points")
        data = limits.read_exactly(file, size)
    if not data:
        raise InputError("the file is empty")
    if options.layout is not None:
        yield scan_from_columns(_columns(data, options.layout), str(path))
    elif (points := find_points(data)) is not None:
        yield scan_from_array(points, str(path))
    else:
        raise InputError(
            f"its values do not settle what a point is; give --layout: {_CHOICES}. "
            "Convert scaled records, such as NCLT's 8-byte integers, to PCD or .npy"
        )


def _columns(data: bytes, layout: str) -> list[np.ndarray]:
    """x, y, z and intensity. A field is NAME (float32), NAME:TYPE, or NAME:BYTES to skip."""
    layout = "".join(layout.lower().split())
    names, types = [], []
    for field in LAYOUTS.get(layout, layout).split(","):
        if not (match := _FIELD.fullmatch(field)) or "," not in LAYOUTS.get(layout, layout):
            raise InputError(f"--layout cannot be {layout!r}; choose from {_CHOICES}")
        name, kind, skipped = match.groups("")
        names.append("_" if skipped else name)
        types.append(("", f"V{skipped}" if skipped else kind or "f4"))
    record = np.dtype(types)
    if len(data) % record.itemsize:
        raise InputError(
            f"truncated, or --layout is wrong: it ends inside a point of {record.itemsize} bytes"
        )
    records = np.frombuffer(data, record)
    return [records[f"f{i}"] for i in point_fields(names)]
