"""ROS 2 cut off from every other node, for the benchmark and the tests of the live node."""

import array
import os
import shutil
import subprocess
from typing import Any

import numpy as np

# Nodes also find each other's shared memory, so the namespace gets its own.
_SCRIPT = 'ip link set lo up && mount -t tmpfs tmpfs /dev/shm && exec "$@"'
_MARK = "MPO_JAX_ON_LOOPBACK"


def isolated(*command: str) -> list[str]:
    """The command, in a new network namespace that has loopback alone."""
    unshare = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", _SCRIPT, "sh"]
    return [*unshare, "env", "ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST", f"{_MARK}=1", *command]


def can_isolate() -> bool:
    """Whether this system lets us make such a namespace."""
    if not shutil.which("unshare"):
        return False
    return not subprocess.run(isolated("true"), capture_output=True, check=False).returncode


def is_isolated() -> bool:
    """Whether this process runs in one."""
    return _MARK in os.environ


def header(stamp: int, frame: str) -> Any:
    """A Header, from nanoseconds."""
    from rclpy.time import Time
    from std_msgs.msg import Header

    return Header(stamp=Time(nanoseconds=stamp).to_msg(), frame_id=frame)


def cloud(points: np.ndarray, stamp: int, frame: str) -> Any:
    """The PointCloud2 of (N, 4+) or (H, W, 4+) points. Columns past intensity are padding."""
    from sensor_msgs.msg import PointCloud2, PointField

    height, width, columns = points.shape if points.ndim == 3 else (1, *points.shape)
    names = enumerate(("x", "y", "z", "intensity"))
    return PointCloud2(
        header=header(stamp, frame),
        height=height,
        width=width,
        fields=[PointField(name=name, offset=4 * i, datatype=7, count=1) for i, name in names],
        point_step=4 * columns,
        row_step=4 * columns * width,
        data=array.array("B", points.astype("<f4").tobytes()),
    )
