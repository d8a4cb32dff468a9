"""Write simulated scans as raw files in one of MPO's layouts, or as bare clouds.

mpo-jax simulate --config=sim_sparse --output=DIR --config.data.scans_per_set=5
mpo-jax simulate --config=sim_dense --output=DIR --layout=dense_ptx --full_size=1
mpo-jax simulate --config=any_sensor --output=DIR --config.data.sets=3 --config.data.scans_per_set=4
"""

import argparse
from pathlib import Path

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import Console, printable


def add_flags(parser: argparse.ArgumentParser) -> None:
    shared.add_config(parser)
    parser.add_argument("--output", required=True, type=Path, metavar="DIR", help="a new folder")
    parser.add_argument(
        "--layout",
        help="sparse_pcd or dense_ptx (category folders, the default), or sparse_npy or dense_npy "
        "(as the laboratory converts them), or clouds (bare points, as any_sensor has them)",
    )
    parser.add_argument(
        "--full_size",
        type=int,
        default=0,
        metavar="N",
        help="make the first N scans with all the sensor's rays, whatever data.rays says",
    )


def run(flags: argparse.Namespace) -> None:
    settings = shared.experiment(flags).data

    from mpo_jax.jobs.simulate import write_simulated

    count = write_simulated(settings, flags.output, flags.layout, flags.full_size, Console())
    print(f"Wrote {count:,} simulated scans to {printable(str(flags.output))}")
