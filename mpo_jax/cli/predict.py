"""Classify scan files.

mpo-jax predict --model=RUN scan.pcd FOLDER
"""

import argparse
from pathlib import Path

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import table


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="scan files")
    shared.add_model(parser)
    shared.add_sensor(parser)


def run(flags: argparse.Namespace) -> None:
    model = shared.model(flags)
    print(table([[path, model.predict(path).label] for path in flags.paths], 2))
