"""Write a trained network as an ONNX file.

mpo-jax export --model=RUN --output=model.onnx
mpo-jax export --model=RUN --output=model.onnx --test_vectors=vectors.npz
"""

import argparse
from pathlib import Path

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import printable


def add_flags(parser: argparse.ArgumentParser) -> None:
    shared.add_model(parser)
    parser.add_argument("--output", required=True, type=Path, help="an .onnx file")
    parser.add_argument(
        "--test_vectors", type=Path, metavar="FILE", help="an .npz file of inputs and their outputs"
    )


def run(flags: argparse.Namespace) -> None:
    shared.check_output(flags.output, (".onnx",))
    if flags.test_vectors:
        shared.check_output(flags.test_vectors, (".npz",), flag="--test_vectors")
    model = shared.model(flags)

    from mpo_jax.inference.export import export_onnx

    difference = export_onnx(model, flags.output, flags.test_vectors)
    print(
        f"Wrote {printable(str(flags.output))}. Under ONNX Runtime, its probabilities for three "
        f"test images are within {difference:.0e} of Flax's."
    )
