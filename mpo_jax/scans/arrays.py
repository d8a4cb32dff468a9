"""NumPy's `.npy` and `.npz`, and MPO's converted depth images."""

import functools
import io
import math
import threading
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from mpo_jax.errors import InputError
from mpo_jax.scans import limits, points
from mpo_jax.scans.files import MPO_NAME, reflectance_file
from mpo_jax.scans.intensity import with_limits
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.scan import Scan

_DEPTH_ELEVATIONS = (90.0, -33.5)  # Degrees, of the first and the last row.
_CLOUD_NAMES = ("xyz", "xyzi", "points", "cloud", "pointcloud", "scan", "lidar", "pc", "pts")

# NumPy parses a header with `ast`, which now and then fails between threads in Python 3.11.
_PARSING = threading.Lock()


def read(path: Path, options: ReadOptions) -> Iterator[Scan]:
    """The one scan of a `.npy` or `.npz` file."""
    with limits.open_scan(path) as file:
        zipped = file.read(2) == b"PK"
        file.seek(0)
        if zipped:
            yield _read_archive(file, str(path), options.units)
            return
        array = _read_array(file, limits.bytes_left(file))
    is_mpo = MPO_NAME.match(path.name) and path.absolute().parent.name.lower() == "depth"
    if is_mpo and array.ndim == 2 and not array.dtype.names:  # Others' images have other angles.
        yield _read_depth(array, path)
    else:
        yield points.scan_from_array(array, str(path), options.units)


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    is_first_version = npy.read_magic(file) == (1, 0)
    length = file.read(2 if is_first_version else 4)
    text = file.read(min(int.from_bytes(length, "little"), limits.MAX_LINE))
    return _parse_header(length + text, is_first_version)


@functools.lru_cache(16)  # The scans of one sensor share a header.
def _parse_header(header: bytes, is_first_version: bool) -> tuple[tuple[int, ...], bool, np.dtype]:
    parse = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    with _PARSING:
        return parse(io.BytesIO(header))


def _read_array(file: IO[bytes], size: int) -> np.ndarray:
    """Unlike `np.load`, checks the header against the file's `size` before allocating."""
    shape, fortran, dtype = _read_header(file)
    if dtype.hasobject:
        raise InputError("holds pickled objects, which could run code; save a numeric array")
    limits.check_points(math.prod(shape[:-1] if points.holds_points(shape) else shape))
    data = limits.read_exactly(file, math.prod(shape) * dtype.itemsize, size - file.tell())
    return np.frombuffer(data, dtype).reshape(shape, order="F" if fortran else "C")


def _read_archive(file: IO[bytes], source: str, units: str | None) -> Scan:
    """The scan in arrays named x, y and z, or in the one array that can be points."""
    packed = limits.bytes_left(file)
    with zipfile.ZipFile(file) as archive:
        members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}
        limits.check_unpacked(sum(member.file_size for member in members.values()), packed)

        def load(name: str) -> np.ndarray:
            with archive.open(members[name]) as member:
                return _read_array(member, members[name].file_size)

        names = list(members)
        if {"x", "y", "z"} <= set(map(points.plain_name, names)):
            columns = [load(names[i]) for i in points.point_fields(names)]
            return points.scan_from_columns(points.in_metres(columns, names, units), source)
        cloud = load(_cloud_name(archive, members))
        intensities = points.intensity_fields(names)
        if not intensities or cloud.dtype.names or not points.holds_points(cloud.shape):
            return points.scan_from_array(cloud, source, units)
        column = (*cloud.shape[:-1], 1)
        values = [each[..., 0] if each.shape == column else each for each in map(load, intensities)]
        return points.scan_from_columns([*np.moveaxis(cloud[..., :3], -1, 0), *values], source)


def _cloud_name(archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo]) -> str:
    names = [name for name in members if points.plain_name(name) in _CLOUD_NAMES]
    if not names:
        for name, info in members.items():
            with archive.open(info) as member:
                shape, _, dtype = _read_header(member)
            is_pose = shape in ((3, 3), (3, 4), (4, 4))
            if len(members) == 1 or dtype.names or (points.holds_points(shape) and not is_pose):
                names.append(name)
    if len(names) != 1:
        raise InputError(
            f"cannot tell which of the arrays {list(members)!r:.200} is the scan; "
            "name it, and no other, 'points'"
        )
    return names[0]


def _read_depth(depth: np.ndarray, path: Path) -> Scan:
    """The points of a Dense MPO range image, with the reflectance image that goes with it."""
    if depth.dtype.kind != "f" or (depth < 0).any():
        raise InputError(
            "an array in a Depth folder must hold floats: ranges in metres, 0 for none"
        )
    rows, columns = depth.shape
    elevation = np.radians(np.linspace(*_DEPTH_ELEVATIONS, rows, dtype=np.float32))[:, None]
    azimuth = np.radians(180 - (np.arange(columns, dtype=np.float32) + 0.5) * (360 / columns))
    with np.errstate(invalid="ignore"):
        level = depth * np.cos(elevation)
        images = [level * np.cos(azimuth), level * np.sin(azimuth), depth * np.sin(elevation)]
    if (companion := reflectance_file(path)) is not None:
        try:
            with limits.open_scan(companion) as file:
                images.append(_read_array(file, limits.bytes_left(file)))
        except ValueError as error:
            raise InputError(f"its reflectance image {companion}: {error}") from error
    return with_limits(points.scan_from_columns(images, str(path)), 0, 1)
