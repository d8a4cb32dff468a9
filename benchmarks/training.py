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

Epoch = Callable[[], object]
BATCH = 64

# glibc returns large blocks to the system after each step unless these are raised.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(4 << 30), "MALLOC_MMAP_THRESHOLD_": str(4 << 30)}


def ours(images: np.ndarray, labels: np.ndarray, precision: str = "float32") -> Epoch:
    """Unlike the peers, it also validates on one batch and keeps the best weights."""
    from mpo_jax.models.cnn import CNN
    from mpo_jax.models.train_settings import TrainSettings
    from mpo_jax.training.loader import DataLoader
    from mpo_jax.training.network import Trainer

    settings, rows = TrainSettings(patience=300, precision=precision), np.arange(len(labels))
    trainer = Trainer(CNN(6), settings, DataLoader(images, labels))
    epochs = trainer.epochs(trainer.start(), rows, rows[:BATCH])
    return lambda: next(epochs)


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
    """Channels-last with fused AdamW. On a GPU, compiling also captures CUDA graphs."""
    import torch

    from benchmarks.torch_cnn import TorchCNN

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high" if device == "cuda" else "highest")  # As in JAX.
    network = TorchCNN(6, images.shape[1:]).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4, weight_decay=5e-4, fused=True)
    x, y = torch.from_numpy(images).to(device), torch.from_numpy(labels).to(device)
    width = x.shape[2]
    columns = torch.arange(width, device=device)

    def loss(rows: torch.Tensor) -> torch.Tensor:
        draws = torch.randint(2 * width, (BATCH, 1), device=device)
        picks = (torch.where(draws < width, columns, -columns) + draws) % width
        batch = x[rows].gather(2, picks[:, None, :, None].expand(-1, *x.shape[1:]))
        with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
            return torch.nn.functional.cross_entropy(network(batch.permute(0, 3, 1, 2)), y[rows])

    if compiled:
        loss = torch.compile(loss, mode="reduce-overhead" if device == "cuda" else None)

    def epoch() -> None:
        for rows in torch.randperm(len(y), device=device).reshape(-1, BATCH):
            optimizer.zero_grad()
            (last := loss(rows)).backward()
            optimizer.step()
        last.item()

    return epoch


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


def start(name: str, flags: list[str], core: int | None = None) -> subprocess.Popen[bytes]:
    """Starts a contender, on one core if given. It prints its seconds a step."""
    command = [sys.executable, "-m", "benchmarks.training", *flags, f"--child={name}"]
    environment = os.environ | CONTENDERS[name][2]
    if core is not None:
        command = ["taskset", "-c", str(core), *command]
        environment["OMP_NUM_THREADS"] = "1"
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)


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
        CONTENDERS[name][0]: float(start(name, sys.argv[1:]).communicate()[0])
        for name in flags.only.split(",")
    }
    title = f"A step of {BATCH} scans at {flags.shape}, in epochs of {flags.scans:,}"
    print_comparison(title, seconds, next(iter(seconds)))


if __name__ == "__main__":
    main()
