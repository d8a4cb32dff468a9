"""One fold or a whole cross-validation of the paper's CNN at fixed epochs, beside PyTorch.

    python -m benchmarks.folds [--folds=10] [--scans=3000] [--epochs=3] [--shape=32,384]

Each side trains every epoch, validates after it, keeps the best weights and tests them. The clock
starts once the libraries and the scans are loaded, so it counts compiling, with an empty cache.
On a CPU, the tuned forms of PyTorch run folds side by side, on cores of their own.
"""

import argparse
import copy
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np

from benchmarks import training
from benchmarks.timing import print_comparison
from mpo_jax.arrays import aligned_empty
from mpo_jax.cli.startup import keep_freed_memory

SETS = 10
OURS = {"mpo-jax": "float32", "mpo-jax-bf16": "bfloat16"}


def split(scans: int, fold: int) -> list[np.ndarray]:
    """The scans to train, validate and test on."""
    role = (np.arange(scans) - fold) % SETS
    return [np.flatnonzero(chosen) for chosen in (role > 1, role == 1, role == 0)]


def ours(name: str, images: np.ndarray, folds: list[int], epochs: int) -> Callable[[], None]:
    """As the command runs them."""
    keep_freed_memory()
    from mpo_jax.models.cnn import CNN
    from mpo_jax.models.train_settings import TrainSettings
    from mpo_jax.progress import SILENT, Progress
    from mpo_jax.training.loader import DataLoader
    from mpo_jax.training.network import Trainer
    from mpo_jax.training.side_by_side import make_loaders, run_folds

    settings = TrainSettings(max_epochs=epochs, patience=epochs, precision=OURS[name])

    def work(loader: DataLoader, fold: int | str, progress: Progress) -> None:
        trainer = Trainer(CNN(6), settings, loader)
        train, validation, test = split(len(images), int(fold))
        *_, last = trainer.epochs(trainer.start(), train, validation)
        trainer.logits(last.best, test)

    labels = np.arange(len(images)) % 6
    return lambda: run_folds(work, folds, make_loaders(images, labels, len(folds)), SILENT)


def pytorch(name: str, images: np.ndarray, folds: list[int], epochs: int) -> Callable[[], None]:
    from benchmarks.torch_training import TorchTrainer

    labels = np.arange(len(images)) % 6
    trainer = TorchTrainer(images, labels, "compile" in name, "bf16" in name)

    def work() -> None:
        for fold in folds:
            (train, validation, test), least = split(len(images), fold), np.inf
            trainer.reset()
            for _ in range(epochs):
                trainer.epoch(train)
                if (loss := trainer.score(validation)) < least:
                    least, best = loss, copy.deepcopy(trainer.network.state_dict())
            trainer.network.load_state_dict(best)
            trainer.score(test)

    return work


def seconds(name: str, flags: list[str], shares: int) -> float:
    """The time of the slowest of so many processes, which share the folds and the cores."""
    cores, children = sorted(os.sched_getaffinity(0)), []
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | training.CONTENDERS[name][2] | {"TORCHINDUCTOR_CACHE_DIR": cache}
        for share in range(shares):
            command = ["taskset", "-c", ",".join(map(str, cores[share::shares])), sys.executable]
            command += ["-m", "benchmarks.folds", *flags, f"--child={name},{share},{shares}"]
            children.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
        return max(float(child.communicate()[0]) for child in children)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, default=SETS)
    parser.add_argument("--scans", type=int, default=3000)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--shape", default="32,384")
    parser.add_argument("--only", default="mpo-jax,torch,torch-memory,torch-compile,torch-bf16")
    parser.add_argument("--gpu", action="store_true", help="give PyTorch one process only")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.child:
        images = aligned_empty((flags.scans, *map(int, flags.shape.split(",")), 1))
        np.random.default_rng(0).random(dtype=np.float32, out=images)
        name, share, shares = flags.child.split(",")
        folds = list(range(int(share), flags.folds, int(shares)))
        work = (ours if name in OURS else pytorch)(name, images, folds, flags.epochs)
        started = time.perf_counter()
        work()
        print(time.perf_counter() - started)
        return
    times, most = {}, 1 if flags.gpu else min(flags.folds, len(os.sched_getaffinity(0)))
    for name in flags.only.split(","):
        title, _, tuning = training.CONTENDERS[name]
        times[title] = seconds(name, sys.argv[1:], most if tuning else 1)
    title = f"{flags.folds} of ten folds of {flags.scans:,} scans at {flags.shape}"
    print_comparison(f"{title}, {flags.epochs} epochs each", times, next(iter(times)))


if __name__ == "__main__":
    main()
