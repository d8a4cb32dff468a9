"""Turn a scan into a panorama.

mpo-jax project scan.pcd --output=pano.png
mpo-jax project scan.pcd --output=pano.npz --sensor=hdl32e --shape=32,384
mpo-jax project scan.pcd --output=views.png --projection=points
"""

import argparse
from pathlib import Path

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import printable
from mpo_jax.cli.reading import read_options
from mpo_jax.conversion import convert
from mpo_jax.errors import InputError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scan", type=Path, metavar="SCAN", help="a scan file or a recording")
    parser.add_argument("--output", required=True, type=Path, help="a .png picture or .npz arrays")
    parser.add_argument(
        "--projection",
        default="beams",
        choices=("beams", "points"),
        help="on the sensor's beams (the default), or the two views that the built-in model reads",
    )
    parser.add_argument("--shape", default="", metavar="ROWS,COLUMNS", help="by default, its own")
    parser.add_argument(
        "--index", type=int, metavar="N", help="which scan or sweep of the file, from 1"
    )
    shared.add_sensor(parser)


def run(flags: argparse.Namespace) -> None:
    shared.check_output(flags.output, (".png", ".npz"), flags.scan)
    shape, mount = convert("--shape", flags.shape, tuple[int, ...]), shared.mount(flags)
    if flags.projection == "points" and (shape or flags.sensor != "auto"):
        raise InputError("--shape and --sensor are for the beams; bare points have one fixed grid")

    from mpo_jax.data.picking import pick_scan

    scan = pick_scan(flags.scan, flags.index, **read_options(flags).keywords())

    from mpo_jax.geometry.projection import project, to_panorama
    from mpo_jax.geometry.view import points_view
    from mpo_jax.report.pictures import save_panorama

    if flags.projection == "points":
        pano, facts = to_panorama(scan, points_view(mount)), "; wrote two views of"
    else:
        pano = project(scan, flags.sensor, shape or None, mount=mount)
        facts = f", {pano.dropped:,} of them out of view or range; wrote"
    save_panorama(pano, flags.output)
    print(
        printable(
            f"{scan.source}: {len(scan.xyz):,} returns{facts} "
            f"{pano.depth.shape[0]} x {pano.depth.shape[1]} to {flags.output}"
        )
    )
