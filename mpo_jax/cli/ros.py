"""Classify a live PointCloud2 topic, as a ROS 2 node.

mpo-jax ros --topic=/points
mpo-jax ros --ros-args -p topic:=/points -r __ns:=/robot
ros2 launch $(mpo-jax ros --launch_file) topic:=/points

It publishes ~/category, ~/probabilities and /diagnostics. Each setting is also a ROS parameter of
the same name, which overrides the flag.
"""

import argparse
import gc
import logging
import signal
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mpo_jax.cli import flags as shared
from mpo_jax.errors import InputError
from mpo_jax.scans.options import ReadOptions

if TYPE_CHECKING:
    from mpo_jax.live.node import PlaceNode

LAUNCH_FILE = Path(__file__).parents[1] / "live" / "mpo_jax_launch.py"

# The flags that are parameters too. --plugin is none, so that a parameter file never runs code.
_PARAMETERS = (
    *("topic", "frame", "odometry", "timeout", "votes", "no_check", "qos", "intensity_max"),
    *("model", "sensor", "mount", "height", "body"),
)


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--topic", default="points", help="the PointCloud2 topic (points)")
    add("--frame", help="the sensor's TF frame, where TF does not settle it")
    add("--odometry", metavar="TOPIC", help="an Odometry topic, where TF has no poses")
    add("--timeout", type=float, default=1.0, metavar="SECONDS", help="an answer's lifetime (1)")
    add("--votes", type=int, metavar="N", help="the last N sweeps vote, in place of the filter")
    add("--no_check", action="store_true", help="classify sweeps that do not fit the model, too")
    add(
        "--qos",
        type=str.lower,
        choices=("auto", "sensor_data", "reliable"),
        default="auto",
        help="auto is sensor_data, made reliable if clouds get lost and the driver offers that",
    )
    add("--intensity_max", type=float, metavar="VALUE", help="the intensity of a reflectance of 1")
    add("--launch_file", action="store_true", help="print the path of the launch file, and exit")
    shared.add_model(parser)
    add("--sensor", default="auto", help="a profile or a beam table; by default, worked out")
    shared.add_mount(add)


def split_ros_args(argv: Sequence[str]) -> tuple[list[str], list[str]]:
    """The command's own words, and ROS's, which run from each --ros-args to a -- or the end."""
    own: list[str] = []
    ros: list[str] = []
    words = own
    for word in argv:
        if word == "--ros-args" and argv[0] == "ros":
            words = ros
        words.append(word)
        if word == "--":
            words = own
    return own, ros


def run(flags: argparse.Namespace) -> None:
    if flags.launch_file:
        print(LAUNCH_FILE)
        return
    try:
        import rclpy  # noqa: F401 - Before JAX, which takes a second.

        signals: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: signals.append(number))
        from mpo_jax.live.node import started
    except ImportError as error:
        raise InputError(
            f"cannot import ROS 2 ({str(error).splitlines()[0]}); source its setup.bash, and "
            "install mpo-jax for the Python that rclpy was built for"
        ) from error
    with started(flags.ros_args) as node:
        set_up(node, flags)
        node.follow(lambda: bool(signals))


def set_up(node: "PlaceNode", flags: argparse.Namespace) -> None:
    """Loads and compiles the model, and only then subscribes."""
    from mpo_jax.inference.model import SimulatedModelWarning
    from mpo_jax.live.follower import Follower

    _take_parameters(node, flags)
    topic = node.full_topic(flags.topic)
    if flags.odometry:
        node.full_topic(flags.odometry)
    options = ReadOptions(topic=topic, frame=flags.frame, intensity_max=flags.intensity_max)
    # The command and the node say both already.
    warnings.simplefilter("ignore", SimulatedModelWarning)
    logging.getLogger("mpo_jax").setLevel(logging.ERROR)
    model = shared.model(flags)
    follower = Follower(model, options, flags.timeout, flags.votes, not flags.no_check)
    follower.compile()
    # Collections must be short, and frequent enough that no cycle keeps clouds alive.
    gc.freeze()
    gc.set_threshold(700)
    node.connect(follower, flags.topic, flags.odometry, flags.qos)


def _take_parameters(node: "PlaceNode", flags: argparse.Namespace) -> None:
    """Declares each flag as a parameter, and parses one that ROS overrides as the flag would be."""
    parser = argparse.ArgumentParser(exit_on_error=False)
    add_flags(parser)
    for name in _PARAMETERS:
        given = getattr(flags, name)
        default = given if isinstance(given, int | float) else str(given or "")
        value = node.setting(name, default)
        if value in (default, ""):
            continue
        if isinstance(given, bool):
            if not isinstance(value, bool):
                raise InputError(f"the parameter {name} must be true or false, not {value!r}")
            setattr(flags, name, value)
            continue
        text = str(value) if isinstance(value, str | int | float) else ",".join(map(str, value))
        try:
            parser.parse_args([f"--{name}={text}"], flags)
        except argparse.ArgumentError as error:
            raise InputError(f"the parameter {name}: {error.message}") from error
