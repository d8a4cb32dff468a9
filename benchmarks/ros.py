"""The live node's latency, lost sweeps and memory, with a simulated 128-beam sensor at 20 Hz.

python -m benchmarks.ros --minutes=10

It needs rclpy, and runs in a network namespace of its own. The sensor is a second process, on the
same cores. Other flags, such as --qos or --model, go to the node.
"""

import argparse
import array
import itertools
import os
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import loopback
from mpo_jax.cli import ros
from mpo_jax.cli.startup import set_up_process

TARGET_MS = 10


def sweeps(columns: int, point_bytes: int) -> list[np.ndarray]:
    """Organized (128, columns, fields) sweeps of three places, with zeros for misses."""
    from mpo_jax.geometry.sensors import get_sensor
    from mpo_jax.simulation.drives import reduced, simulate_scan

    sensor, clouds = reduced(get_sensor("os1-128"), (128, columns)), []
    for category in ("urban", "forest", "indoor_parking"):
        scan = simulate_scan(category, 0, 0, 1, sensor)
        points = np.zeros((128 * columns, point_bytes // 4), np.float32)
        points[scan.grid.cells, :4] = np.column_stack([scan.xyz, scan.intensity])
        clouds.append(points.reshape(128, columns, -1))
    return clouds


def be_sensor(flags: argparse.Namespace) -> None:
    """Publishes reliably, as most drivers do, from when the node has subscribed."""
    import rclpy
    from rclpy.serialization import serialize_message
    from sensor_msgs.msg import PointCloud2

    clouds = (loopback.cloud(p, 0, flags.cloud_frame) for p in sweeps(flags.columns, flags.bytes))
    messages = [bytearray(serialize_message(cloud)) for cloud in clouds]
    rclpy.init(args=[])
    publisher = rclpy.create_node("sensor").create_publisher(PointCloud2, "points", 5)
    while not publisher.get_subscription_count():
        time.sleep(0.1)
    start = time.monotonic() + 1
    for number, message in zip(range(count(flags)), itertools.cycle(messages)):
        time.sleep(max(start + number / flags.rate - time.monotonic(), 0))
        struct.pack_into("<iI", message, 4, *divmod(time.time_ns(), 10**9))
        publisher.publish(bytes(message))
    time.sleep(0.5)


def count(flags: argparse.Namespace) -> int:
    """How many sweeps the sensor sends."""
    return round(flags.minutes * 60 * flags.rate)


def resident_megabytes() -> float:
    """This process's memory now."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def be_node(flags: argparse.Namespace, node_flags: list[str]) -> None:
    """Runs the node as the command does, until the sensor has finished."""
    set_up_process()
    from mpo_jax.live.node import started

    parser = argparse.ArgumentParser()
    ros.add_flags(parser)
    latencies, memory, cpu, times = (array.array("d") for _ in range(4))

    def published(seconds: float) -> None:
        latencies.append(seconds * 1e3)
        times.append(time.monotonic())
        memory.append(resident_megabytes())
        cpu.append(time.process_time() * 1e3)

    with started([]) as node:
        ros.set_up(node, parser.parse_args(node_flags))
        node.published = published
        command = [sys.executable, "-m", "benchmarks.ros", *sys.argv[1:], "--be_sensor"]
        with subprocess.Popen(command) as sensor:
            try:
                node.follow(lambda: sensor.poll() is not None)
            finally:
                sensor.terminate()
    if sensor.returncode:
        sys.exit("the sensor failed")
    sent = count(flags)
    print(f"128 x {flags.columns} points of {flags.bytes} bytes, at {flags.rate:g} Hz")
    print(f"sweeps: {sent:,} sent, {len(latencies):,} answered, {sent - len(latencies):,} lost")
    if len(latencies) < 10:
        return
    # Under --qos=auto, large clouds are lost until the subscription has turned reliable.
    began = times[-1] - (sent - 1) / flags.rate
    settled = np.count_nonzero(np.array(times) > began + 2 - 0.5 / flags.rate)
    print(f"lost after the first 2 s: {max(sent - round(2 * flags.rate) - settled, 0):,}")
    median, high, most = np.percentile(latencies, [50, 99, 100])
    print(
        f"callback to publishing: first {latencies[0]:.1f} ms, median {median:.1f}, "
        f"99th percentile {high:.1f} (target {TARGET_MS}), most {most:.1f}"
    )
    print(f"CPU time a sweep, with ROS's own: median {np.median(np.diff(cpu)):.1f} ms")
    tenths = (f"{np.median(part):.0f}" for part in np.array_split(memory, 10))
    print("resident MB in each tenth of the run:", *tenths)


def main() -> None:
    """Starts itself again in the namespace, and there as the node and the sensor."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--rate", type=float, default=20, help="sweeps a second")
    parser.add_argument("--columns", type=int, default=1024, help="an Ouster's most at 20 Hz")
    parser.add_argument("--bytes", type=int, default=48, help="a point's, as in Ouster's driver")
    parser.add_argument("--cloud_frame", default="os_lidar", help="this one needs a transform")
    parser.add_argument("--be_sensor", action="store_true", help=argparse.SUPPRESS)
    flags, node_flags = parser.parse_known_args()
    if not loopback.is_isolated():
        command = loopback.isolated(sys.executable, "-m", "benchmarks.ros", *sys.argv[1:])
        os.execvp(command[0], command)
    elif flags.be_sensor:
        be_sensor(flags)
    else:
        be_node(flags, node_flags)


if __name__ == "__main__":
    main()
