"""The drive page: how well it cuts simulated tours, and what an hour's recording costs.

python -m benchmarks.drive_page cuts [SEED ...]
python -m benchmarks.drive_page hour [MINUTES]

The hour is a bag of 32 x 512 sweeps at 10 Hz, about 7 GB in the temporary folder. Opening its
page needs Playwright and Chromium.
"""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import mpo_jax
from mpo_jax.evaluation.segments import find_starts, group_stretches, variation
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.simulation.drives import reduced
from mpo_jax.simulation.tours import simulate_tour

SENSOR = reduced(get_sensor("hdl32e"), (32, 512))
LAG = 20  # Sweeps: two seconds.


def tour_embeddings(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The true categories of a tour, and the built-in model's embeddings at length 1."""
    model = mpo_jax.load()
    pairs = [(name, model.embed(scan, check=False)) for name, scan in simulate_tour(seed, SENSOR)]
    names, embeddings = map(np.array, zip(*pairs, strict=True))
    return names, embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)


def score_cuts(names: np.ndarray, embeddings: np.ndarray) -> str:
    """How many names a user types, and how many sweeps those get right."""
    variance = variation(embeddings, LAG)
    starts = find_starts(embeddings, LAG, variance, 200)
    groups, lengths = group_stretches(embeddings, starts, variance), np.diff([*starts, len(names)])

    def right(parts: list[int]) -> float:
        own = np.repeat(parts, lengths)
        counts = (np.unique(names[own == part], return_counts=True)[1] for part in set(parts))
        return sum(count.max() for count in counts) / len(names)

    return (
        f"{len(starts)} stretches, {right([*range(len(starts))]):.1%} right; "
        f"{max(groups) + 1} groups, {right(groups):.1%} right"
    )


def write_bag(path: Path, sweeps: int) -> None:
    """Drives one tour again and again."""
    from rosbags.rosbag1 import Writer
    from rosbags.typesys import Stores, get_typestore

    store, kind = get_typestore(Stores.ROS1_NOETIC), "sensor_msgs/msg/PointCloud2"
    types = store.types
    header = types["std_msgs/msg/Header"](0, types["builtin_interfaces/msg/Time"](0, 0), "lidar")
    fields = [
        types["sensor_msgs/msg/PointField"](name, 4 * i, 7, 1) for i, name in enumerate("xyz")
    ]
    tour = itertools.cycle(scan.xyz for _, scan in simulate_tour(0, SENSOR))
    with Writer(path) as writer:
        connection = writer.add_connection("/points", kind, typestore=store)
        for number, xyz in zip(range(sweeps), tour, strict=False):
            data = np.ascontiguousarray(xyz).view(np.uint8).ravel()
            cloud = types[kind](header, 1, len(xyz), fields, False, 12, len(data), data, True)
            writer.write(
                connection, 17 * 10**17 + number * 10**8, store.serialize_ros1(cloud, kind)
            )


def time_command(*words: str) -> None:
    """Prints its wall time, CPU time and peak memory."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "main.py", *words], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    print(
        f"{words[0]} to {Path(words[-1]).suffix}: {time.perf_counter() - start:.1f} s, "
        f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB"
    )


def time_recording(minutes: float) -> None:
    """From a bag to its open page."""
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder:
        bag, page = Path(folder, "drive.bag"), Path(folder, "drive.html")
        write_bag(bag, round(600 * minutes))
        time_command("info", str(bag))
        time_command("predict", str(bag), f"--output={folder}/drive.csv")
        time_command("predict", str(bag), f"--output={page}")
        with sync_playwright() as driver:
            tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            start = time.perf_counter()
            tab.goto(page.as_uri())
            seconds = time.perf_counter() - start
        print(f"the page: {page.stat().st_size / 1e6:.1f} MB, opens in {seconds:.2f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["cuts"]:
        for seed in map(int, sys.argv[2:] or range(10, 15)):
            print(f"tour {seed}, of 6 places: {score_cuts(*tour_embeddings(seed))}", flush=True)
    else:
        time_recording(float(sys.argv[2]) if sys.argv[2:] else 60)
