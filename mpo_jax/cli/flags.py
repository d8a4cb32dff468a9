"""Flags that several commands share."""

import argparse
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mpo_jax.cli.console import Console
from mpo_jax.cli.reading import add_reading
from mpo_jax.errors import InputError
from mpo_jax.scans.files import RESULT, describe_passed_over, is_result, search_folder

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


def experiment(flags: argparse.Namespace) -> "Experiment":
    """The checked config."""
    from mpo_jax.jobs.config import Experiment

    return Experiment.of(flags.config, flags.changes)


def add_sensor(parser: argparse.ArgumentParser) -> None:
    """The flags that describe the sensor, how it is mounted, and how to read its files."""
    group = parser.add_argument_group("the sensor")
    group.add_argument(
        "--sensor", default="auto", help="a profile or a beam table; by default, worked out"
    )
    add_mount(group.add_argument)
    add_reading(parser)


def add_mount(add: Callable[..., object]) -> None:
    """Adds the flags that `mount` reads, through a parser's or a group's `add_argument`."""
    add("--mount", metavar="ROLL,PITCH,YAW", help="its orientation in degrees")
    add("--height", type=float, metavar="METRES", help="its height above the ground")
    add("--body", metavar="XMIN,XMAX,YMIN,YMAX,ZMIN,ZMAX", help="the vehicle's box, to mask")


def mount(flags: argparse.Namespace, default: "Mount | None" = None) -> "Mount":
    """The mount that the flags give. What they leave out is as in `default`."""
    from mpo_jax.geometry.mount import Mount, make_mount

    default = default or Mount()
    return make_mount(
        default.orientation if flags.mount is None else flags.mount,
        default.height if flags.height is None else flags.height,
        default.body if flags.body is None else flags.body,
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    """--model."""
    parser.add_argument(
        "--model",
        default="built-in",
        type=Path,
        metavar="RUN",
        help="a fold's folder, or a run: its final model, else its first fold (built-in)",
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
    name = folder if flags.model.exists() else flags.model
    Console().note(f"Model: {name} ({loaded.settings.name}{warning})")
    return loaded


def scan_files(path: Path) -> list[Path]:
    """The file itself, or a folder's scans. It says what else the folder holds."""
    from mpo_jax.storage import is_ours

    if not path.is_dir():
        return [path]
    found = search_folder(path)
    tables = [file for file in found.scans if file.suffix.lower() == ".csv" and is_ours(file)]
    passed_over = describe_passed_over(found.passed_over | dict.fromkeys(tables, RESULT))
    if not (files := [file for file in found.scans if file not in tables]):
        raise InputError(f"{path}: holds no scan files. {passed_over}".removesuffix(". "))
    if passed_over:
        Console().note(passed_over)
    return files


def check_output(
    output: Path, suffixes: tuple[str, ...], *inputs: Path, flag: str = "--output"
) -> None:
    """Refuses an output of another kind, or one that would replace an input or a foreign file."""
    from mpo_jax.storage import check_replaceable

    if output.suffix.lower() not in suffixes:
        raise InputError(f"{output}: {flag} must end in {' or '.join(suffixes)}")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output}: is also an input; choose another {flag}")
    if not is_result(output):
        check_replaceable(output, flag)
