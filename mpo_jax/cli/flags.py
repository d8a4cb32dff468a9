"""Flags that several commands share."""

import argparse
import dataclasses
import runpy
from pathlib import Path
from typing import TYPE_CHECKING

from mpo_jax.cli.console import Console
from mpo_jax.errors import InputError

if TYPE_CHECKING:
    from mpo_jax.geometry.mount import Mount
    from mpo_jax.inference.model import Model
    from mpo_jax.jobs.config import Experiment


def add_config(parser: argparse.ArgumentParser) -> None:
    """--config. The parser itself collects each --config.KEY=VALUE as `changes`."""
    parser.add_argument(
        "--config",
        required=True,
        help="a shipped config (demo, sparse, dense, folder, ...) or a file; change any of its "
        "settings with --config.KEY=VALUE, as in --config.train.batch_size=32",
    )
    add_plugin(parser)


def add_plugin(parser: argparse.ArgumentParser) -> None:
    """--plugin."""
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a Python file to run first, which registers your own network or other parts",
    )


def run_plugins(flags: argparse.Namespace) -> None:
    """Runs each file that --plugin names."""
    for path in vars(flags).get("plugin", ()):
        if not path.is_file():
            raise InputError(f"{path}: no such plugin file")
        try:
            runpy.run_path(str(path))
        except Exception as error:  # The file is the user's own code.
            raise InputError(f"{path}: the plugin failed ({error!r})") from error


def experiment(flags: argparse.Namespace) -> "Experiment":
    """The checked config."""
    from mpo_jax.jobs.config import Experiment, get_config

    return Experiment.of(get_config(flags.config, flags.changes))


def add_sensor(parser: argparse.ArgumentParser) -> None:
    """The flags that describe the sensor and how it is mounted."""
    add = parser.add_argument_group("the sensor").add_argument
    add("--sensor", default="auto", help="a profile or a beam table; by default, worked out")
    add("--mount", metavar="ROLL,PITCH,YAW", help="its orientation in degrees")
    add("--height", type=float, metavar="METRES", help="its height above the ground")
    add("--body", metavar="XMIN,XMAX,YMIN,YMAX,ZMIN,ZMAX", help="the vehicle's box, to mask")
    add("--topic", help="the PointCloud2 topic, if a recording has several")


def mount(flags: argparse.Namespace, usual: "Mount | None" = None) -> "Mount":
    """The mount that the flags give. What they leave out is as in `usual`."""
    from mpo_jax.geometry.mount import Mount, make_mount

    usual = usual or Mount()
    return make_mount(
        usual.orientation if flags.mount is None else flags.mount,
        usual.height if flags.height is None else flags.height,
        usual.body if flags.body is None else flags.body,
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    """--model."""
    parser.add_argument(
        "--model",
        required=True,
        type=Path,
        metavar="RUN",
        help="a fold's folder, or a run: its final model, else its first fold",
    )
    add_plugin(parser)


def model(flags: argparse.Namespace) -> "Model":
    """Loads the model for the sensor that the flags describe, if any, and says which it is."""
    from mpo_jax.inference.loading import load, model_folder

    folder = model_folder(flags.model)  # Once, as a run may finish another fold meanwhile.
    loaded = load(folder)
    if "sensor" in flags:
        view = loaded.view.for_prediction(flags.sensor, mount(flags, loaded.view.mount))
        loaded = dataclasses.replace(loaded, view=view)
    warning = ", trained on simulated scans only" if loaded.simulated else ""
    Console().note(f"Model: {folder} ({loaded.settings.name}{warning})")
    return loaded


def scan_files(path: Path) -> list[Path]:
    """The file itself, or a folder's scans without the tables that `predict` has left there."""
    from mpo_jax.inference.outputs import is_output
    from mpo_jax.scans.files import find_scan_files

    if not path.is_dir():
        return [path]
    if not (files := [file for file in find_scan_files(path) if not is_output(file)]):
        raise InputError(f"{path}: holds no scan files")
    return files


def check_output(output: Path, suffixes: tuple[str, ...], *inputs: Path) -> None:
    """Refuses an output of another kind, or one that would replace an input."""
    if output.suffix.lower() not in suffixes:
        raise InputError(f"{output}: --output must end in {' or '.join(suffixes)}")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output}: is also an input; choose another --output")
