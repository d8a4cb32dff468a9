"""Raw files to a prepared dataset, beside a NumPy loop. It needs 9 GB of disk.

python -m benchmarks.preparing [.pcd] [.npy] [.bin] [.ptx]
"""

import itertools
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.numpy_projection import numpy_projection
from benchmarks.timing import print_comparison
from mpo_jax.categories import CATEGORIES, MPO_FOLDERS
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.progress import SILENT
from mpo_jax.scans.scan import Scan
from mpo_jax.simulation.drives import simulate_scan
from mpo_jax.simulation.layouts import write_scan
from tfds_builders import MpoDense, MpoSparse

# By suffix: the sensor, the most files, and how NumPy reads one.
FORMATS: dict[str, tuple[str, int, Callable[[Path], np.ndarray]]] = {
    ".pcd": ("hdl32e", 4000, lambda path: np.loadtxt(path, np.float32, skiprows=10)),
    ".npy": ("hdl32e", 8000, lambda path: np.load(path).reshape(-1, 4)),
    ".bin": ("hdl32e", 8000, lambda path: np.fromfile(path, np.float32).reshape(-1, 4)),
    ".ptx": ("focus3d", 32, lambda path: np.loadtxt(path, np.float32, skiprows=10)),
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
    """Near copies of a file, spread over MPO's categories and ten sets."""
    places = itertools.cycle(itertools.product(range(1, 11), MPO_FOLDERS))
    paths = [
        root / folder / f"set{drive:02}_scan{number:05}{original.suffix}"
        for number, (drive, folder) in zip(range(count), places, strict=False)
    ]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, path)
        move_one_point(path, 2 + number / 1000)  # Exact copies in two sets are refused.
    os.sync()
    return paths


def move_one_point(path: Path, x: float) -> None:
    """Sets the x of a return near the file's end, in place."""
    with path.open("rb+") as file:
        start = file.seek(-(1 << 16), os.SEEK_END)
        tail = file.read()
        if path.suffix in (".npy", ".bin"):
            first = np.flatnonzero(np.abs(np.frombuffer(tail, np.float32)[::4]) > 0)[0]
            file.seek(start + 16 * int(first))
            file.write(np.float32(x).tobytes())
        else:
            match = re.search(rb"\n(-?[1-9]\d*\.\d{3,})", tail)
            assert match
            file.seek(start + match.start(1))
            file.write(f"{x:.3f}".encode().ljust(len(match[1]), b"0"))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(suffix: str, count: int, scratch: Path) -> None:
    """Our time includes listing, starting the workers and writing; the loop keeps its images."""
    name, _, read = FORMATS[suffix]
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


if __name__ == "__main__":
    for suffix in sys.argv[1:] or FORMATS:
        for count in (FORMATS[suffix][1] // 8, FORMATS[suffix][1]):
            with tempfile.TemporaryDirectory() as folder:
                compare(suffix, count, Path(folder))
