"""Speed and memory of the simulator: python -m benchmarks.simulation."""

import functools
import itertools
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from benchmarks.timing import median_seconds
from mpo_jax.categories import CATEGORIES
from mpo_jax.geometry.sensors import Sensor, get_sensor
from mpo_jax.parallel import cores, ordered_map
from mpo_jax.simulation.drives import reduced, simulate_scan
from mpo_jax.simulation.layouts import write_scan

SETS, SCANS = 2, 12


def simulate(sensor: Sensor, categories: Sequence[str], apply: Callable[..., Iterable[int]]) -> int:
    """Simulates drives through sites that are not yet cached, and counts the returns."""
    seed = time.monotonic_ns()
    jobs = itertools.product(categories, range(SETS), range(SCANS))
    return sum(apply(lambda job: len(simulate_scan(*job, SCANS, sensor, seed=seed).xyz), jobs))


def main() -> None:
    """Prints scans a second, building the sites included; then the cost of the largest scans."""
    sensors = {
        "HDL-32E": get_sensor("hdl32e"),
        "192 x 576": reduced(get_sensor("focus3d"), (192, 576)),
    }
    for name, sensor in sensors.items():
        work = {
            "one thread": functools.partial(simulate, sensor, CATEGORIES, map),
            f"{cores()} threads": functools.partial(simulate, sensor, CATEGORIES, ordered_map),
        }
        for threads, seconds in median_seconds(work, repeats=2).items():
            print(f"{name}, {threads}: {len(CATEGORIES) * SETS * SCANS / seconds:.0f} scans/s")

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
