"""The flags of every command that reads scans."""

import argparse
import dataclasses

from mpo_jax.scans.options import METRES_PER_UNIT, SCANS_IN, ReadOptions


def add_reading(parser: argparse.ArgumentParser) -> None:
    """Adds a flag for each field of `ReadOptions`."""
    add = parser.add_argument_group("reading scans, where the files leave a doubt").add_argument
    add(
        "--topic",
        help="a bag's topic, /a,/b to merge two, or a capture's ADDRESS:PORT",
    )
    add("--frame", help="the sensor's TF frame in a bag")
    add("--poses", metavar="FILE", help="a KITTI or TUM pose file; by default, poses.txt")
    add(
        "--scans_in",
        type=str.lower,
        choices=SCANS_IN,
        help="the frame of points that come with a VIEWPOINT or a pose file",
    )
    add("--layout", help="a .bin file's record: kitti, nuscenes, or as in x,y,z,intensity:u1,_:3")
    add("--units", type=str.lower, choices=METRES_PER_UNIT, help="of a scan file's coordinates")
    add("--intensity_max", type=float, metavar="VALUE", help="the intensity of a reflectance of 1")


def read_options(flags: argparse.Namespace) -> ReadOptions:
    """The options that the flags give."""
    names = (field.name for field in dataclasses.fields(ReadOptions))
    return ReadOptions(**{name: getattr(flags, name) for name in names})
