"""Summarizing and reading long bags against rosbags: `python -m benchmarks.recordings`."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

from benchmarks.reading import random_points
from benchmarks.timing import median_seconds, print_comparison
from mpo_jax.extras import require
from mpo_jax.scans.read import read_scans, summarize

RATE = 10
POINTS = 300  # Few, so that an hour fits on any disk. Each sweep is a chunk, as real ones are.


def write_bag(path: Path, minutes: int) -> None:
    """A drive whose clouds are in the odometry frame, with TF at five times their rate."""
    rosbag1, typesys = (require(f"rosbags.{name}", "ros") for name in ("rosbag1", "typesys"))
    store = typesys.get_typestore(typesys.Stores.ROS1_NOETIC)
    cloud, tf = "sensor_msgs/msg/PointCloud2", "tf2_msgs/msg/TFMessage"
    store.register(typesys.get_types_from_msg("geometry_msgs/TransformStamped[] transforms", tf))

    def new(kind: str, *fields: object) -> object:
        return store.types[kind.replace("/", "/msg/")](*fields)

    names = enumerate(("x", "y", "z", "intensity"))
    fields = [new("sensor_msgs/PointField", name, 4 * i, 7, 1) for i, name in names]
    data = random_points(POINTS).view(np.uint8).ravel()
    shift, turn = new("geometry_msgs/Vector3", 1, 0, 0), new("geometry_msgs/Quaternion", 0, 0, 0, 1)
    pose = new("geometry_msgs/Transform", shift, turn)
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = len(data)
    with writer:
        clouds = writer.add_connection("/points", cloud, typestore=store)
        poses = writer.add_connection("/tf", tf, typestore=store)
        for i in range(minutes * 60 * RATE * 5):
            stamp = 1_700_000_000 * 10**9 + i * 10**9 // (RATE * 5)
            time = new("builtin_interfaces/Time", *divmod(stamp, 10**9))
            header = new("std_msgs/Header", 0, time, "odom")
            link = new("geometry_msgs/TransformStamped", header, "lidar", pose)
            writer.write(poses, stamp, store.serialize_ros1(store.types[tf]([link]), tf))
            if i % 5 == 0:
                message = store.types[cloud](header, 1, POINTS, fields, 0, 16, len(data), data, 1)
                writer.write(clouds, stamp, store.serialize_ros1(message, cloud))


def measure(path: Path, minutes: int) -> None:
    write_bag(path, minutes)

    def open_with_rosbags() -> object:
        with require("rosbags.rosbag1", "ros").Reader(path) as reader:
            return reader.topics

    work = {"mpo-jax": lambda: summarize(path), "rosbags": open_with_rosbags}
    print_comparison(f"Summary of {minutes} minutes", median_seconds(work, repeats=3))
    next(read_scans(path))  # Imports are no part of it.
    tracemalloc.start()
    sweeps = sum(1 for _ in read_scans(path, stride=RATE))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"  peak memory while reading {sweeps:,} of its sweeps: {peak / 1e6:.1f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for minutes in (6, 60):
            measure(Path(folder, f"{minutes}.bag"), minutes)


if __name__ == "__main__":
    main()
