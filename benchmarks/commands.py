"""Wall time, CPU time and peak memory of every command and public function, start-up included.

python -m benchmarks.commands SIZE... [--parts=scan,functions,dataset,tables]

scan, functions  One ASCII PCD of an HDL-32E, with the paper's CNN at 32 x 384.
dataset          A tenth of the scans is simulated, with few rays to spare the disk, and each is
                 stored ten times with noise. So `prepare` shows the cost of a file, not of its
                 points, and histograms are sparser than those of real scans.
tables           Thirty folds of one epoch, on the simulated tenth.
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.functions import DATASET_FUNCTIONS, SCAN_FUNCTIONS

ROOT = Path(__file__).resolve().parents[1]
PARTS = ("scan", "functions", "dataset", "tables")
SETS, COPIES, FEW_RAYS = 60, 10, "32,64"


class Size(NamedTuple):
    """The dataset's scans and panoramas, and the columns of the single scan."""

    scans: int
    shape: str
    columns: int


SIZES = {
    "demo": Size(2_400, "32,96", 192),
    "mpo": Size(34_200, "32,384", 2166),
    # At 32 x 384, ten times MPO would be 17 GB of panoramas. "narrow" is there to compare it with.
    "narrow": Size(34_200, "32,96", 2166),
    "tenfold": Size(342_000, "32,96", 21_660),
}


class Cost(NamedTuple):
    """Of a process and its workers together, with what it printed."""

    wall: float
    cpu: float
    peak: float
    output: str


def measure(*arguments: str) -> Cost:
    """Runs Python in the working folder, which also holds its datasets and compilation cache."""
    folders = {"TFDS_DATA_DIR": Path("tfds"), "XDG_CACHE_HOME": Path("cache"), "PYTHONPATH": ROOT}
    environment = os.environ | {key: str(folder.resolve()) for key, folder in folders.items()}
    peak, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.2):
            with contextlib.suppress(psutil.NoSuchProcess):
                family = (child, *child.children(recursive=True))
                peak = max(peak, sum(process.memory_info().rss for process in family))

    with Path("out.txt").open("w") as out, Path("err.txt").open("w") as err:
        started = time.perf_counter()
        child = psutil.Popen([sys.executable, *arguments], env=environment, stdout=out, stderr=err)
        threading.Thread(target=watch).start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        finally:
            ended.set()
        wall = time.perf_counter() - started
    notes = Path("err.txt").read_text()[-2000:]
    if status and " refused. Wrote " not in notes:  # Of so few rays, a scan in 1,000 is refused.
        raise subprocess.SubprocessError(f"{arguments}: {notes}")
    # Sampling misses short peaks, and the system's figure is that of the largest process alone.
    peak = max(peak, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    with Path("out.txt").open() as out:
        return Cost(wall, usage.ru_utime + usage.ru_stime, peak / 1e9, out.readline().rstrip())


def show(title: str, cost: Cost, more: str = "") -> None:
    figures = f"{cost.wall:8.2f} s{cost.cpu:8.2f} CPU s{cost.peak:7.2f} GB"
    print(f"  {title:<46}{figures}{more}", flush=True)


def run(words: str, title: str = "", warm: bool = False) -> None:
    """Runs a command, and shows it if it has a title. With `warm`, its second run counts."""
    for _ in range(1 + warm):
        cost = measure(str(ROOT / "main.py"), *words.split())
    if title:
        show(title, cost)


def call(name: str, *inputs: str) -> None:
    """Shows a process that calls a function once, and how long later calls take."""
    arguments = ("-m", "benchmarks.functions", name, *inputs)
    show(name, measure(*arguments), f"   later calls {measure(*arguments, '--again').output}")


def one_scan(size: Size, parts: list[str]) -> None:
    print(f"One scan of {32 * size.columns:,} rays")
    small = "--config=sim_sparse --config.data.sets=3 --config.data.scans_per_set=4"
    run(f"{small} --config.train.max_epochs=1 --workdir=model")
    one = "--config.data.categories=urban --config.data.sets=1 --config.data.scans_per_set=1"
    run(f"simulate --config=sim_sparse {one} --config.data.rays=32,{size.columns} --output=one")
    (scan,) = map(str, Path("one").rglob("*.pcd"))
    if "scan" in parts:
        run("--help", "--help", warm=True)
        run(f"project {scan} --output=pano.png", "project", warm=True)
        run(f"predict --model=model {scan}", "predict", warm=True)
        run(f"explain --model=model {scan} --output=why", "explain", warm=True)
        run("export --model=model --output=model.onnx", "export", warm=True)
    for name in SCAN_FUNCTIONS if "functions" in parts else ():
        call(name, scan, "model")


def multiply(few: Path, many: Path) -> None:
    """Stores each scan several times in a row, with its ranges moved by about 1%."""
    rng = np.random.default_rng(0)
    shutil.copytree(few, many, ignore=shutil.ignore_patterns("*.npy"))
    for path in sorted(few.glob("Data/*.npy")):
        cells = np.load(path)
        for copy in range(COPIES):
            moved = cells.copy()
            moved[..., :3] *= rng.normal(1, 0.01, (*cells.shape[:2], 1))
            np.save(many / "Data" / f"{path.stem}{copy}.npy", moved)
    os.sync()


def many_scans(size: Size, parts: list[str]) -> None:
    print(f"{size.scans:,} scans, as panoramas of {size.shape.replace(',', ' x ')}")
    count = f"--config.data.scans_per_set={size.scans // SETS // COPIES}"
    files = f"--config.data.rays={FEW_RAYS} --layout=sparse_npy --output=few"
    run(f"simulate --config=sim_sparse {count} {files}", "simulate, a tenth")
    short = f"--config.data.shape={size.shape} --config.train.max_epochs=1"
    if "dataset" in parts:
        multiply(Path("few"), Path("many"))
        cnn = f"--config=sparse --config.data.path=many {short}"
        ltp = f"{cnn} --config.model.name=ltp_ni"
        run(f"prepare {cnn}", "prepare")
        run(f"{cnn} --workdir=cnn", "train the CNN: a fold of one epoch")
        run(f"{cnn} --workdir=cnn", "the finished run, started again")
        run(f"prepare {ltp}", "prepare 2D-LTP")
        run(f"{ltp} --workdir=ltp", "train 2D-LTP: a fold")
        Path("cnn/fold_0/mistakes.npz").unlink(missing_ok=True)
        run("report cnn", "report, making its pictures")
        run("report cnn", "report")
        run("report cnn ltp", "report of two runs")
        run("explain --model=cnn --fold=0 --output=maps", "explain 48 test scans")
        run("predict --model=cnn few --output=alone.csv", "predict a tenth")
        run("predict --model=cnn few --output=voted.csv --votes=40", "the same with --votes=40")
        run("evaluate --model=cnn few --output=scores.json", "evaluate a tenth")
        for name in DATASET_FUNCTIONS:
            call(name, "many", size.shape)
    if "tables" in parts:
        run(f"tables cnn --sparse=few {short}", "tables cnn, a tenth")


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("sizes", nargs="+", choices=SIZES)
    parser.add_argument("--parts", type=lambda text: text.split(","), default=PARTS)
    options = parser.parse_args()
    if not {*options.parts} <= {*PARTS}:
        parser.error(f"choose parts from {','.join(PARTS)}")
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            if {"scan", "functions"} & {*options.parts}:
                one_scan(SIZES[size], options.parts)
            if {"dataset", "tables"} & {*options.parts}:
                many_scans(SIZES[size], options.parts)


if __name__ == "__main__":
    main()
