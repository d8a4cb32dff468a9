"""Raw files to a prepared dataset, beside a NumPy loop; then listing, loading and memory.

python -m benchmarks.preparing [.pcd] [.npy] [.bin] [.ptx] [scale]
"""

import contextlib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil

from benchmarks.numpy_projection import numpy_projection
from benchmarks.timing import print_comparison
from mpo_jax.categories import CATEGORIES, MPO_FOLDERS
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.progress import SILENT
from mpo_jax.scans.scan import Scan
from mpo_jax.simulation.drives import reduced, simulate_scan
from mpo_jax.simulation.layouts import write_scan
from tfds_builders import MpoDense, MpoSparse
from tfds_builders.arrays import read_dataset
from tfds_builders.base import ScanBuilder

MPO_SIZE = 34_200
# By suffix: the sensor, how many files, and how NumPy reads one.
FORMATS: dict[str, tuple[str, int, Callable[[Path], np.ndarray]]] = {
    ".pcd": ("hdl32e", 1200, lambda path: np.loadtxt(path, np.float32, skiprows=10)),
    ".npy": ("hdl32e", 3000, lambda path: np.load(path).reshape(-1, 4)),
    ".bin": ("hdl32e", 3000, lambda path: np.fromfile(path, np.float32).reshape(-1, 4)),
    ".ptx": ("focus3d", 6, lambda path: np.loadtxt(path, np.float32, skiprows=10)),
}


def write_original(folder: Path, suffix: str, scan: Scan) -> Path:
    """One scan as a file with that suffix."""
    if suffix == ".bin":
        assert scan.intensity is not None
        folder.mkdir()
        np.column_stack([scan.xyz, scan.intensity]).tofile(folder / "scan.bin")
        return folder / "scan.bin"
    layout = {".pcd": "sparse_pcd", ".npy": "sparse_npy", ".ptx": "dense_ptx"}[suffix]
    return write_scan(layout, folder, CATEGORIES[0], 0, 0, scan)


def fill(root: Path, original: Path, count: int) -> list[Path]:
    """Copies of a file, spread over MPO's categories and ten sets."""
    places = itertools.cycle(itertools.product(range(1, 11), MPO_FOLDERS))
    paths = [
        root / folder / f"set{drive:02}_scan{number:05}{original.suffix}"
        for number, (drive, folder) in zip(range(count), places, strict=False)
    ]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, path)
    os.sync()
    return paths


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(suffix: str, scratch: Path) -> None:
    """Our time includes listing, starting the workers and writing; the loop keeps its images."""
    name, count, read = FORMATS[suffix]
    sensor, is_dense = get_sensor(name), name == "focus3d"
    original = write_original(scratch / "one", suffix, simulate_scan("urban", 0, 0, 1, sensor))
    paths = fill(scratch / "raw", original, count)

    def loop() -> list[list[np.ndarray]]:
        clouds = (points[points[:, 0] != 0] for points in map(read, paths))
        return [numpy_projection(Scan(p[:, :3], p[:, 3]), sensor) for p in clouds]

    def ours() -> None:
        builder = MpoDense if is_dense else MpoSparse
        builder(
            path=scratch / "raw", data_dir=scratch / "tfds", progress=SILENT
        ).download_and_prepare()

    title = f"{count:,} {suffix} files of {original.stat().st_size / 1e6:.1f} MB, a file"
    times = {"mpo-jax": seconds(ours), "NumPy loop": seconds(loop)}
    print_comparison(title, {name: time / count for name, time in times.items()})


def peak_of_prepare(raw: Path, data_dir: Path) -> float:
    """The most MB that the command and its workers hold together."""
    command = [sys.executable, "main.py", "prepare", "--config=sparse", f"--config.data.path={raw}"]
    environment = {**os.environ, "TFDS_DATA_DIR": str(data_dir)}
    child = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    peak = 0
    while child.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in (child, *child.children())))
        time.sleep(0.1)
    assert child.returncode == 0
    return peak / 1e6


def scale(scratch: Path) -> None:
    """At MPO's size, with full-size panoramas of files that have few points, to spare the disk."""
    scan = simulate_scan("urban", 0, 0, 1, reduced(get_sensor("hdl32e"), (32, 384)))
    original = write_original(scratch / "one", ".npy", scan)
    for count in (MPO_SIZE // 10, MPO_SIZE):
        fill(raw := scratch / str(count), original, count)
        print(f"preparing {count:,} scans: {peak_of_prepare(raw, scratch):.0f} MB at the peak")

    def find() -> ScanBuilder:
        return MpoSparse(path=raw, data_dir=scratch)

    builder = find()
    print(f"listing them, to find the dataset again: {seconds(find):.2f} s")
    print(f"loading it: {seconds(lambda: read_dataset(builder)):.2f} s")
    print(f"its size: {builder.info.dataset_size / 1e9:.1f} GB")


def main() -> None:
    for part in sys.argv[1:] or [*FORMATS, "scale"]:
        with tempfile.TemporaryDirectory() as folder:
            if part == "scale":
                scale(Path(folder))
            else:
                compare(part, Path(folder))


if __name__ == "__main__":
    main()
