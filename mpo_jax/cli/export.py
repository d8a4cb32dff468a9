"""Write a trained network as an ONNX file.

mpo-jax export --output=model.onnx
mpo-jax export --model=RUN --output=model.onnx --mount=180,0,0
mpo-jax export --model=RUN --output=model.onnx --input=panorama --test_vectors=vectors.npz
"""

import argparse
import dataclasses
from pathlib import Path

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import printable
from mpo_jax.errors import InputError


def add_flags(parser: argparse.ArgumentParser) -> None:
    shared.add_model(parser)
    parser.add_argument("--output", required=True, type=Path, help="an .onnx file")
    parser.add_argument(
        "--input",
        choices=("points", "panorama"),
        help="where the graph starts (points, if the model is on bare points)",
    )
    parser.add_argument(
        "--test_vectors", type=Path, metavar="FILE", help="an .npz file of inputs and their outputs"
    )
    shared.add_mount(parser.add_argument_group("the sensor, for a graph from points").add_argument)


def run(flags: argparse.Namespace) -> None:
    shared.check_output(flags.output, (".onnx",))
    if flags.test_vectors:
        shared.check_output(flags.test_vectors, (".npz",), flag="--test_vectors")
    model = shared.model(flags)
    source = flags.input or ("points" if model.view.projection == "points" else "panorama")
    mount = shared.mount(flags, model.view.mount)
    if source == "panorama" and mount != model.view.mount:
        raise InputError("--mount, --height and --body have no effect on a graph from the panorama")
    model = dataclasses.replace(model, view=dataclasses.replace(model.view, mount=mount))

    from mpo_jax.inference.export import export_onnx

    difference = export_onnx(model, flags.output, flags.test_vectors, source)
    print(
        f"Wrote {printable(str(flags.output))}, with the input `{source}`. Under ONNX Runtime, its "
        f"probabilities for three test inputs are within {difference:.0e} of Python's."
    )
