"""The paper's CNN on many panoramas in memory, beside PyTorch channels-last.

python -m benchmarks.batch_prediction

It runs twice: as it is, and with the allocator settings that suit PyTorch.
"""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import torch

from benchmarks.timing import median_seconds, print_comparison
from benchmarks.torch_cnn import from_flax
from benchmarks.training import KEEP_MEMORY
from mpo_jax.models.cnn import CNN
from mpo_jax.models.train_settings import TrainSettings
from mpo_jax.training.loader import DataLoader
from mpo_jax.training.network import Trainer


def compare(scans: int, shape: tuple[int, int]) -> None:
    """Prints the times of both on the same weights."""
    images, rows = np.random.default_rng(0).random((scans, *shape, 1), np.float32), np.arange(scans)
    trainer = Trainer(CNN(6), TrainSettings(), DataLoader(images, rows % 6))
    variables = trainer.start().best
    peer = from_flax(variables, shape).to(memory_format=torch.channels_last)
    tensor = torch.from_numpy(images).permute(0, 3, 1, 2)

    @torch.inference_mode()
    def pytorch(batch: int) -> np.ndarray:
        return torch.cat([peer(part) for part in tensor.split(batch)]).numpy()

    np.testing.assert_allclose(trainer.logits(variables, rows), pytorch(64), atol=1e-4)
    work = {
        "mpo-jax": lambda: trainer.logits(variables, rows),
        **{f"PyTorch, batches of {batch}": partial(pytorch, batch) for batch in (64, 8, 2)},
    }
    print_comparison(f"{scans:,} panoramas of {shape[0]} x {shape[1]}", median_seconds(work, 3))


if __name__ == "__main__":
    compare(1280, (32, 384))
    compare(128, (192, 576))
    if KEEP_MEMORY.keys() - os.environ.keys():
        print("With glibc's trim and mmap thresholds raised:", flush=True)
        subprocess.run(sys.orig_argv, env=os.environ | KEEP_MEMORY, check=True)
