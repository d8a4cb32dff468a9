"""Checks training on a GPU, and times it beside PyTorch. It needs arrays alone: no TFDS.

python -m benchmarks.gpu [--scans=34200] [--epochs=40]
"""

import argparse
import os
import subprocess
import sys

# Gradients against the plain form, the optimizers, mixed precision and streaming.
CHECKS = ("tests/models/test_forward.py", "tests/training/test_network.py")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=34_200)
    parser.add_argument("--epochs", type=int, default=40)
    flags = parser.parse_args()
    # Each part has a process of its own, so that JAX and PyTorch never share the GPU.
    find = "import jax; print(jax.devices('gpu')[0].device_kind, 'with jax', jax.__version__)"
    if subprocess.call([sys.executable, "-c", find]):
        sys.exit("JAX finds no GPU")
    on_gpu = os.environ | {"JAX_PLATFORMS": ""}  # The tests keep to the CPU unless told.
    subprocess.check_call([sys.executable, "-m", "pytest", "-q", *CHECKS], env=on_gpu)
    steps = ["--scans=12800", "--only=mpo-jax,torch,flax,torch-compile,mpo-jax-bf16"]
    subprocess.check_call([sys.executable, "-m", "benchmarks.training", *steps])
    folds = [f"--scans={flags.scans}", f"--epochs={flags.epochs}", "--gpu"]
    folds.append("--only=mpo-jax-bf16,torch-bf16,torch-compile-bf16")
    subprocess.check_call([sys.executable, "-m", "benchmarks.folds", *folds])


if __name__ == "__main__":
    main()
