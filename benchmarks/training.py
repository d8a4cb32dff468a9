"""An epoch of the paper's CNN through the real training loop, beside PyTorch and plain Flax.

    python -m benchmarks.training [--scans=1280] [--shape=32,384] [--only=mpo-jax,torch]

Every contender shuffles, flips and shifts the same scans in memory, and runs in a process of its
own, since some need their own allocator settings. The first epoch compiles and is not counted.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.timing import print_comparison
from mpo_jax.cli.startup import keep_freed_memory

Epoch = Callable[[], object]
BATCH = 64

# glibc returns large blocks to the system after each step unless these are raised.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(4 << 30), "MALLOC_MMAP_THRESHOLD_": str(4 << 30)}


def ours(images: np.ndarray, labels: np.ndarray, precision: str = "float32") -> Epoch:
    keep_freed_memory()
    from mpo_jax.models.cnn import CNN
    from mpo_jax.models.train_settings import TrainSettings
    from mpo_jax.training.loader import DataLoader
    from mpo_jax.training.network import Trainer

    trainer = Trainer(CNN(6), TrainSettings(precision=precision), DataLoader(images, labels))
    state, numbers = trainer.start().state, itertools.count(1)

    def epoch() -> None:
        nonlocal state
        state, _ = trainer.run_epoch(state, np.arange(len(labels)), next(numbers), lambda scans: 0)

    return epoch


def plain_flax(images: np.ndarray, labels: np.ndarray) -> Epoch:
    """Flax's own layers, with one jitted step a batch."""
    import flax.linen as nn
    import jax
    import optax

    from mpo_jax.geometry.augment import augment

    class Plain(nn.Module):
        @nn.compact
        def __call__(self, x: jax.Array) -> jax.Array:
            for _ in range(2):
                x = nn.max_pool(nn.relu(nn.Conv(32, (3, 3))(x)), (2, 2), (2, 2))
            x = nn.Dense(128)(x.reshape(len(x), -1))
            return nn.Dense(6)(nn.relu(nn.Dropout(0.5, deterministic=False)(x)))

    optimizer, keys = optax.adamw(1e-4, weight_decay=5e-4), itertools.count()
    params = Plain().init(jax.random.key(0), images[:1])
    state, data = (params, optimizer.init(params)), jax.device_put((images, labels))

    @partial(jax.jit, donate_argnums=0)
    def step(state: tuple, data: tuple, rows: jax.Array, seed: int) -> tuple:
        first, second = jax.random.split(jax.random.key(seed))

        def loss(params: dict) -> jax.Array:
            scores = Plain().apply(params, augment(first, data[0][rows]), rngs={"dropout": second})
            return optax.softmax_cross_entropy_with_integer_labels(scores, data[1][rows]).mean()

        updates, moments = optimizer.update(jax.grad(loss)(state[0]), state[1], state[0])
        return optax.apply_updates(state[0], updates), moments

    def epoch() -> None:
        nonlocal state
        for rows in np.random.default_rng().permutation(len(labels)).reshape(-1, BATCH):
            state = step(state, data, rows, next(keys))
        jax.block_until_ready(state)

    return epoch


def pytorch(
    images: np.ndarray, labels: np.ndarray, compiled: bool = False, bfloat16: bool = False
) -> Epoch:
    from benchmarks.torch_training import TorchTrainer

    return partial(TorchTrainer(images, labels, compiled, bfloat16).epoch, np.arange(len(labels)))


# Each contender's title, its epoch and its environment.
CONTENDERS: dict[str, tuple[str, Callable[..., Epoch], dict[str, str]]] = {
    "mpo-jax": ("mpo-jax", ours, {}),
    "torch": ("PyTorch, channels-last, fused Adam", pytorch, {}),
    "flax": ("plain Flax", plain_flax, {}),
    "torch-memory": ("PyTorch, allocator thresholds raised", pytorch, KEEP_MEMORY),
    "torch-compile": ("PyTorch, tuned and compiled", partial(pytorch, compiled=True), KEEP_MEMORY),
    "mpo-jax-bf16": ("mpo-jax, bfloat16", partial(ours, precision="bfloat16"), {}),
    "torch-bf16": ("PyTorch, bfloat16", partial(pytorch, bfloat16=True), KEEP_MEMORY),
    "torch-compile-bf16": (
        "PyTorch, bfloat16 and compiled",
        partial(pytorch, compiled=True, bfloat16=True),
        KEEP_MEMORY,
    ),
}


def seconds_a_step(name: str, scans: int, shape: tuple[int, ...], epochs: int) -> float:
    """The median over some epochs."""
    rng = np.random.default_rng(0)
    scans -= scans % BATCH
    epoch = CONTENDERS[name][1](rng.random((scans, *shape, 1), np.float32), np.arange(scans) % 6)
    clock = []
    for _ in range(epochs + 1):
        epoch()
        clock.append(time.perf_counter())
    return statistics.median(np.diff(clock)) / (scans // BATCH)


def in_own_process(name: str, flags: list[str]) -> float:
    """A contender's seconds a step."""
    command = [sys.executable, "-m", "benchmarks.training", *flags, f"--child={name}"]
    return float(subprocess.check_output(command, env=os.environ | CONTENDERS[name][2]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=1280)
    parser.add_argument("--shape", default="32,384")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--only", default=",".join(CONTENDERS))
    parser.add_argument("--child", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.child:
        shape = tuple(map(int, flags.shape.split(",")))
        print(seconds_a_step(flags.child, flags.scans, shape, flags.epochs))
        return
    seconds = {
        CONTENDERS[name][0]: in_own_process(name, sys.argv[1:]) for name in flags.only.split(",")
    }
    title = f"A step of {BATCH} scans at {flags.shape}, in epochs of {flags.scans:,}"
    print_comparison(title, seconds, next(iter(seconds)))


if __name__ == "__main__":
    main()
