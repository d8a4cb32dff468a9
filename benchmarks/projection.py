"""Projection to 32 x 384 beside NumPy's, on simulated scans: python -m benchmarks.projection"""

import functools
import resource
import time
from collections.abc import Callable

import numpy as np

from benchmarks.numpy_projection import SHAPE, numpy_projection
from benchmarks.timing import median_seconds, print_comparison
from mpo_jax.geometry.projection import to_panorama
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.geometry.view import make_view
from mpo_jax.scans.scan import Scan
from mpo_jax.simulation.drives import simulate_scan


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
        "mpo-jax, checked": functools.partial(to_panorama, scan, named, check=True),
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
