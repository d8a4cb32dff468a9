"""Speed and memory of the simulator: python -m benchmarks.simulation."""

import functools
import itertools
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from benchmarks.timing import median_seconds
from mpo_jax.categories import CATEGORIES
from mpo_jax.geometry.sensors import Sensor, get_sensor
from mpo_jax.parallel import cores, ordered_map
from mpo_jax.simulation.drives import reduced, simulate_scan
from mpo_jax.simulation.layouts import write_scan

SETS, SCANS = 2, 12


def simulate(sensor: Sensor, apply: Callable[..., Iterable[int]]) -> int:
    """Simulates drives through sites that are not yet cached, and counts the returns."""
    seed = time.monotonic_ns()

    def returns(job: tuple[str, int, int]) -> int:
        return len(simulate_scan(*job, SCANS, sensor, seed=seed).xyz)

    counts = list(apply(returns, itertools.product(CATEGORIES, range(SETS), range(SCANS))))
    return sum(counts)


def main() -> None:
    """Prints scans a second, sites included; missing returns; and the largest scans."""
    sensors = {
        "HDL-32E": get_sensor("hdl32e"),
        "192 x 576": reduced(get_sensor("focus3d"), (192, 576)),
    }
    for name, sensor in sensors.items():
        work = {
            "one thread": functools.partial(simulate, sensor, map),
            f"{cores()} threads": functools.partial(simulate, sensor, ordered_map),
        }
        for threads, seconds in median_seconds(work, repeats=2).items():
            print(f"{name}, {threads}: {len(CATEGORIES) * SETS * SCANS / seconds:.0f} scans/s")

    missing = []
    for job in itertools.product(CATEGORIES, range(10), range(5)):
        grid = simulate_scan(*job, 5, sensors["HDL-32E"]).grid
        assert grid is not None
        missing.append(100 - 100 * np.bincount(grid.cells // 2166, minlength=32) / 2166)
    rows = np.mean(missing, axis=0)
    print(f"HDL-32E, no return: {rows.mean():.0f}%; by row", *rows.round().astype(int))

    for name in ("lms151", "focus3d"):
        tracemalloc.start()
        start = time.perf_counter()
        scan = simulate_scan("forest", 0, 0, 1, get_sensor(name))
        seconds, (_, peak) = time.perf_counter() - start, tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(f"{name}, one forest scan: {seconds:.2f} s, {peak / 1e6:.0f} MB")
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        path = write_scan("dense_ptx", Path(folder), "forest", 0, 0, scan)
        print(f"its PTX, {path.stat().st_size / 1e6:.0f} MB: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
