"""E57, through pye57."""

import dataclasses
import math
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.scans import limits
from mpo_jax.scans.intensity import with_limits
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.points import find_returns
from mpo_jax.scans.scan import Grid, Scan

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ", "cartesianInvalidState")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation", "sphericalInvalidState")
_OTHERS = ("intensity", "rowIndex", "columnIndex")
_BLOCK_POINTS = 1 << 19
_OPENING = threading.Lock()  # Opening a file starts and stops an XML parser with global state.


def read(path: Path, options: ReadOptions) -> Iterator[Scan]:
    """Each scan of the file, without its pose."""
    pye57 = require("pye57", "e57")
    with _OPENING:
        file = pye57.E57(str(path))
    with file:
        if not file.scan_count:
            raise InputError("holds no scan")
        for index in range(file.scan_count):
            header = file.get_header(index)
            fields = _read_fields(file, header, path.stat().st_size)
            scan = _scan(fields, f"{path} scan {index + 1}" if file.scan_count > 1 else str(path))
            yield _with_header_limits(scan, header)


def _with_header_limits(scan: Scan, header: Any) -> Scan:
    if "intensityLimits" not in header.scan_fields or scan.intensity is None:
        return scan
    nodes = (header["intensityLimits"][f"intensity{end}"] for end in ("Minimum", "Maximum"))
    low, high = (getattr(node, "scaledValue", node.value)() for node in nodes)
    # Some writers give the scan's own peak, which one bright point would set, not the sensor's.
    is_round = high == 1 or (high > 0 and math.log2(high + 1).is_integer())
    is_peak = scan.intensity.max(initial=low) == np.float32(high)
    return scan if is_peak and not is_round else with_limits(scan, low, high)


def _read_fields(file: Any, header: Any, file_size: int) -> dict[str, np.ndarray]:
    """Reads in blocks: pye57's own `read_scan` allocates whatever the header claims."""
    limits.check_points(header.point_count)
    limits.check_unpacked(12 * header.point_count, file_size)
    coordinates = _CARTESIAN if _CARTESIAN[0] in header.point_fields else _SPHERICAL
    if not set(coordinates[:3]) <= set(header.point_fields):
        raise InputError(f"has no Cartesian or spherical coordinates, only {header.point_fields}")
    names = [name for name in coordinates + _OTHERS if name in header.point_fields]
    arrays, buffers = file.make_buffers(names, _BLOCK_POINTS)
    blocks = [np.empty((len(names), 0), np.float32)]
    if header.point_count:
        reader = header.points.reader(buffers)
        try:
            while count := reader.read():
                blocks.append(np.array([arrays[name][:count] for name in names], np.float32))
        finally:
            reader.close()
    columns = np.concatenate(blocks, axis=1)
    limits.check_holds(header.point_count, columns.shape[1], "points")
    return dict(zip(names, columns, strict=True))


def _scan(fields: dict[str, np.ndarray], source: str) -> Scan:
    if _CARTESIAN[0] in fields:
        xyz = np.array([fields[name] for name in _CARTESIAN[:3]])
    else:
        distance, azimuth, elevation = (fields[name] for name in _SPHERICAL[:3])
        level = distance * np.cos(elevation)
        xyz = np.array(
            [level * np.cos(azimuth), level * np.sin(azimuth), distance * np.sin(elevation)]
        )
    invalid = fields.get(_CARTESIAN[3], fields.get(_SPHERICAL[3], 0))
    xyz[:, invalid != 0] = np.nan  # 1 is a direction without a range, 2 not even that.
    returns, scan = find_returns([*xyz, *([fields["intensity"]] if "intensity" in fields else [])])
    scan = dataclasses.replace(scan, source=source)
    if "rowIndex" not in fields or "columnIndex" not in fields or not len(returns):
        return scan
    return dataclasses.replace(scan, grid=_grid(fields["rowIndex"], fields["columnIndex"], returns))


def _grid(row: np.ndarray, column: np.ndarray, returns: np.ndarray) -> Grid | None:
    """The grid, unless it is a line, out of all proportion, or has several returns in a cell."""
    row, column = ((index - index.min()).astype(np.int32) for index in (row, column))
    rows, columns = int(row.max()) + 1, int(column.max()) + 1
    if min(rows, columns) < 2 or rows * columns > min(limits.MAX_POINTS, 100 * len(row)):
        return None
    cells = (row * np.int32(columns) + column)[returns]
    taken = np.zeros(rows * columns, bool)
    taken[cells] = True
    return Grid((rows, columns), cells) if np.count_nonzero(taken) == len(cells) else None
