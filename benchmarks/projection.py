"""Projection to 32 x 384 beside NumPy's, on simulated scans: python -m benchmarks.projection"""

import functools
import resource
import time
from collections.abc import Callable

import numpy as np

from benchmarks.timing import median_seconds, print_comparison
from mpo_jax.geometry.fitness import check_sweep
from mpo_jax.geometry.projection import to_panorama
from mpo_jax.geometry.sensors import Sensor, get_sensor
from mpo_jax.geometry.view import make_view
from mpo_jax.scans.scan import Scan
from mpo_jax.simulation.drives import simulate_scan

SHAPE = (32, 384)


def numpy_projection(scan: Scan, sensor: Sensor, with_points: bool = False) -> list[np.ndarray]:
    """Writes the points into even rows from far to near, in float32, then resizes.

    Range-image code usually also keeps each pixel's coordinates and index (`with_points`).
    """
    assert scan.intensity is not None
    height, width = len(sensor.elevations), sensor.azimuths
    top, bottom = np.radians([sensor.elevations[0], sensor.elevations[-1]]).tolist()
    ranges = np.linalg.norm(scan.xyz, axis=1)
    turns = 0.5 - np.arctan2(scan.xyz[:, 1], scan.xyz[:, 0]) / (2 * np.pi)
    down = (top - np.arcsin(scan.xyz[:, 2] / ranges)) / (top - bottom)
    order = np.argsort(ranges)[::-1]
    rows = np.clip(np.rint(down * (height - 1)), 0, height - 1).astype(np.int32)[order]
    columns = np.clip(np.floor(turns * width), 0, width - 1).astype(np.int32)[order]
    channels = [np.minimum(ranges / sensor.max_range, 1), scan.intensity / sensor.intensity_max]
    if with_points:
        channels += [scan.xyz, np.arange(len(ranges), dtype=np.int32)]
    images = []
    for values in channels:
        image = np.zeros((height, width, *values.shape[1:]), values.dtype)
        image[rows, columns] = values[order]
        images.append(image)
    return [_resize(_resize(image.T, SHAPE[1]).T, SHAPE[0]) for image in images[:2]]


def _resize(image: np.ndarray, rows: int) -> np.ndarray:
    positions = np.clip((np.arange(rows) + 0.5) * len(image) / rows - 0.5, 0, len(image) - 1)
    first = np.minimum(positions.astype(int), len(image) - 2)
    weights = (positions - first).astype(np.float32)[:, None]
    return image[first] * (1 - weights) + image[first + 1] * weights


def compare(name: str) -> None:
    """Times one street scan, without its grid."""
    sensor = get_sensor(name)
    organized = simulate_scan("urban", 0, 0, 10, sensor)
    scan = Scan(organized.xyz, organized.intensity)
    named, auto = make_view(name, SHAPE, blend_holes=True), make_view("auto", SHAPE)
    work: dict[str, Callable[[], object]] = {
        "mpo-jax": functools.partial(to_panorama, scan, named),
        "NumPy, sorted by range": functools.partial(numpy_projection, scan, sensor, True),
        "NumPy, depth and reflectance alone": functools.partial(numpy_projection, scan, sensor),
        "mpo-jax, sensor worked out": functools.partial(to_panorama, scan, auto),
        "mpo-jax, organized": functools.partial(to_panorama, organized, named),
        "check_sweep": functools.partial(check_sweep, scan),
    }
    print_comparison(f"{name}, {len(scan.xyz):,} points", median_seconds(work, 101))


def full_size() -> None:
    """Projects a Focus3D scan of a room in which every one of its cells has a return."""
    sensor = get_sensor("focus3d")
    up = np.radians(sensor.elevations, dtype=np.float32)[:, None]
    around = np.linspace(-np.pi, np.pi, sensor.azimuths, endpoint=False, dtype=np.float32)
    axes = np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)
    xyz = np.stack(np.broadcast_arrays(*axes), -1).reshape(-1, 3)
    xyz *= 10 / np.abs(xyz).max(1, keepdims=True)
    start = time.perf_counter()
    to_panorama(Scan(xyz, np.abs(xyz[:, 0]) / 10), make_view("focus3d", (192, 576)))
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"focus3d, {len(xyz):,} points: {seconds:.2f} s, process peak {peak / 1e6:.2f} GB")


if __name__ == "__main__":
    compare("hdl32e")
    compare("hdl64e")
    full_size()
