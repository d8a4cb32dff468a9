"""A whole cross-validation of the paper's CNN at fixed epochs, beside PyTorch.

    python -m benchmarks.folds [--scans=3000] [--epochs=3] [--precision=float32]

Ours runs all ten folds, with compiling and validation. A peer's time is that of its median step
over a few epochs, times the number of steps: it pays for neither.
"""

import argparse
import math
import os
import time

import numpy as np

from benchmarks import training
from benchmarks.timing import print_comparison

FOLDS = 10


def ours(scans: int, epochs: int, precision: str) -> float:
    """Seconds for all folds, run as `--fold=all` runs them."""
    from mpo_jax.arrays import aligned_empty
    from mpo_jax.models.cnn import CNN
    from mpo_jax.models.train_settings import TrainSettings
    from mpo_jax.progress import SILENT, Progress
    from mpo_jax.training.loader import DataLoader
    from mpo_jax.training.network import Trainer
    from mpo_jax.training.side_by_side import make_loaders, run_folds

    images, rows = aligned_empty((scans, 32, 384, 1)), np.arange(scans)
    np.random.default_rng(0).random(dtype=np.float32, out=images)
    settings = TrainSettings(max_epochs=epochs, patience=epochs, precision=precision)

    def work(loader: DataLoader, fold: int | str, progress: Progress) -> None:
        trainer, role = Trainer(CNN(6), settings, loader), (rows - int(fold)) % FOLDS
        for latest in trainer.epochs(trainer.start(), rows[role > 1], rows[role == 1]):
            best = latest.best
        trainer.logits(best, rows[role == 0])

    started = time.perf_counter()
    run_folds(work, range(FOLDS), make_loaders(images, rows % 6, FOLDS), SILENT)
    return time.perf_counter() - started


def compare(scans: int, epochs: int, precision: str, gpu: bool) -> None:
    """Prints the times. The peers go first, since JAX keeps a GPU's memory."""
    steps = FOLDS * epochs * math.ceil(0.8 * scans / training.BATCH)
    flags = [f"--scans={min(int(0.8 * scans), 12_800 if gpu else 1280)}", "--epochs=2"]
    eager, tuned, compiled = "torch", "torch-memory", "torch-compile"
    if precision == "bfloat16":
        eager, tuned, compiled = "torch-bf16", "torch-bf16", "torch-compile-bf16"
    seconds = {}
    for name in (eager, compiled) if gpu else (eager,):
        step = float(training.start(name, flags).communicate()[0])
        seconds[training.CONTENDERS[name][0]] = steps * step
    for name in () if gpu else (tuned, compiled):
        peers = [training.start(name, flags, core) for core in os.sched_getaffinity(0)]
        rate = sum(1 / float(peer.communicate()[0]) for peer in peers)
        seconds[f"{training.CONTENDERS[name][0]}, a fold a core"] = steps / rate
    title = f"{FOLDS} folds of {scans:,} scans, {epochs} epochs each, {precision}"
    print_comparison(title, {"mpo-jax": ours(scans, epochs, precision), **seconds})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=3000)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    compare(**vars(parser.parse_args()), gpu=False)
