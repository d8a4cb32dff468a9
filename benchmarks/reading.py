"""Reading scan files against NumPy and pypcd4: `python -m benchmarks.reading`."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.timing import median_seconds, print_comparison
from mpo_jax.extras import require
from mpo_jax.scans.read import read_scan

DENSE_GRID = (1757, 5140)
SWEEP_POINTS = 125_000
POSE = "0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n"
# VmHWM starts afresh in a new program; ru_maxrss would inherit this process's peak.
PEAK = """
import re, sys
from mpo_jax.scans.read import read_scan
read_scan(sys.argv[1])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def random_points(count: int) -> np.ndarray:
    """(count, 4) float32: x, y, z and intensity."""
    rng = np.random.default_rng(0)
    xyz = rng.normal(size=(count, 3)) * [15, 15, 3]
    return np.column_stack([xyz, rng.random(count)]).astype(np.float32)


def write_ptx(path: Path) -> None:
    """A coloured scan of Dense MPO's size whose top quarter is sky. Twenty columns repeat."""
    rows, columns = DENSE_GRID
    colours = np.random.default_rng(1).integers(0, 256, (20 * rows, 3))
    text = io.StringIO()
    np.savetxt(text, np.column_stack([random_points(20 * rows), colours]), "%.6f " * 4 + "%d %d %d")
    lines = text.getvalue().splitlines(keepends=True)
    sky = "0 0 0 0.500000 0 0 0\n"
    block = "".join(sky if i % rows < rows // 4 else line for i, line in enumerate(lines))
    with path.open("w") as file:
        file.write(f"{columns}\n{rows}\n{POSE}")
        file.writelines([block] * (columns // 20))


def compare_ptx(folder: Path) -> None:
    path = folder / "dense.ptx"
    write_ptx(path)
    work = {
        "mpo-jax": lambda: read_scan(path),
        "np.loadtxt": lambda: np.loadtxt(path, skiprows=10),
        "np.loadtxt, 4 float32 columns": lambda: np.loadtxt(
            path, np.float32, skiprows=10, usecols=range(4)
        ),
    }
    size = f"{np.prod(DENSE_GRID):,} cells, {path.stat().st_size / 1e6:.0f} MB"
    print_comparison(f"PTX, {size}, {pa.cpu_count()} cores", median_seconds(work, repeats=3))
    if sys.platform == "linux":
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK, path]))
        print(f"  peak memory of a process that reads it: {peak * 1024 / 1e9:.2f} GB")


def compare_pcd(folder: Path, encoding: str) -> None:
    pypcd4 = require("pypcd4", "peers")
    path = folder / f"{encoding}.pcd"
    points = random_points(SWEEP_POINTS)
    points[:, 3] = np.round(255 * points[:, 3])  # Else it would not compress, and be stored plain.
    pypcd4.PointCloud.from_xyzi_points(points).save(path, pypcd4.Encoding(encoding))
    assert f"DATA {encoding}\n".encode() in path.read_bytes()

    def returns_by_pypcd4() -> np.ndarray:
        points = pypcd4.PointCloud.from_path(path).numpy(("x", "y", "z", "intensity"))
        return points[np.isfinite(points[:, :3]).all(axis=1) & points[:, :3].any(axis=1)]

    np.testing.assert_array_equal(read_scan(path).xyz, returns_by_pypcd4()[:, :3])
    work = {
        "mpo-jax": lambda: read_scan(path),
        "pypcd4, misses dropped with NumPy": returns_by_pypcd4,
        "pypcd4, loading only": lambda: pypcd4.PointCloud.from_path(path).numpy(),
    }
    print_comparison(f"PCD {encoding}, {SWEEP_POINTS:,} points", median_seconds(work, repeats=15))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for encoding in ("ascii", "binary", "binary_compressed"):
            compare_pcd(Path(folder), encoding)
        compare_ptx(Path(folder))


if __name__ == "__main__":
    main()
