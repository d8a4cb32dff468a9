"""Say what a scan file, a folder or a recording holds, and what to run next.

mpo-jax info drive.bag
mpo-jax info drive.bag --topic=/lidar/points
mpo-jax info FOLDER
"""

import argparse
import shlex
from pathlib import Path

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import printable, table
from mpo_jax.cli.reading import add_reading, read_options


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="a file, a folder or a recording")
    add_reading(parser)


def run(flags: argparse.Namespace) -> None:
    from mpo_jax.jobs.info import Inspection

    inspection = Inspection(flags.path, shared.scan_files(flags.path), read_options(flags))
    for name, text in inspection.facts():  # The quick ones come first.
        print(f"{name:<10}{printable(text)}", flush=True)
    if inspection.topics:
        rows = [
            (t.name, t.type, t.frame or "", f"{t.count:,}", inspection.rate(t))
            for t in inspection.topics
        ]
        print("", table([("topic", "type", "frame", "messages", "Hz"), *rows], 3), sep="\n")
    print("\nNext:", f"  {printable(shlex.join(inspection.command()))}", sep="\n")
