"""Only build a config's TFDS dataset.

mpo-jax prepare --config=sparse --config.data.path=DIR
mpo-jax prepare --config=sparse --config.data.path=DIR --beam="--direct_num_workers=2"
"""

import argparse

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import Console, printable, table


def add_flags(parser: argparse.ArgumentParser) -> None:
    shared.add_config(parser)
    parser.add_argument(
        "--beam",
        nargs="?",
        const="",
        metavar="OPTIONS",
        help="prepare through Apache Beam with these pipeline options; locally without a --runner",
    )


def run(flags: argparse.Namespace) -> None:
    experiment, console = shared.experiment(flags), Console()

    from mpo_jax.jobs.datasets import find_dataset, prepare

    builder = find_dataset(experiment, console)
    about = prepare(builder, console, flags.beam)
    labels = [s.category for s in about.sets]
    rows = [
        [name, labels.count(label), f"{scans:,}"]
        for label, (name, scans) in enumerate(
            zip(about.categories, about.scan_counts(), strict=True)
        )
    ]
    print(table([["category", "sets", "scans"], *rows]))
    print(f"\nTFDS name: {about.name}\nFolder: {printable(builder.data_dir)}")
