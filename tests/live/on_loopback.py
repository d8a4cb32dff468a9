"""`mpo-jax ros` between a real publisher and subscriber. test_command.py runs this, isolated."""

import csv
import importlib.util
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point, Quaternion, Transform, TransformStamped, Vector3
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rosbags import typesys
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from benchmarks import loopback
from mpo_jax.cli.main import run
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.scans.messages import TF
from mpo_jax.scans.transforms import header_stamp
from mpo_jax.simulation.drives import reduced
from mpo_jax.simulation.tours import simulate_tour
from tests.live.test_follower import MOUNT, in_map, vehicle
from tests.scans.conftest import Ros

if not loopback.is_isolated():
    pytest.skip("needs a network namespace of its own", allow_module_level=True)

ROOT = Path(__file__).parents[2]
PATHS = [] if importlib.util.find_spec("tf2_msgs") else [str(Path(__file__).with_name("stand_in"))]
sys.path += PATHS
TFMessage = importlib.import_module("tf2_msgs.msg").TFMessage
OK, WARN, ERROR, STALE = (bytes([level]) for level in range(4))


def stamp(seconds):
    return Ros.START + round(seconds * 1e9)


def quaternion(turn):
    return Quaternion(**dict(zip("xyzw", turn.as_quat().tolist(), strict=True)))


def tf(seconds, parent, child, place, turn):
    shift = Vector3(**dict(zip("xyz", map(float, place), strict=True)))
    link = TransformStamped(
        header=loopback.header(stamp(seconds), parent),
        child_frame_id=child,
        transform=Transform(translation=shift, rotation=quaternion(turn)),
    )
    return link if PATHS else TFMessage(transforms=[link])


def values(message):
    return {pair.key: pair.value for pair in message.status[0].values}


class Robot:
    """The rest of the system: it starts the node, publishes clouds, and keeps what comes back."""

    def __init__(self, folder):
        self.node, self.process = rclpy.create_node("robot"), None
        self.categories, self.answers, self.diagnostics = [], [], []
        self.log = folder / "node.log"
        self.environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([*PATHS, os.environ.get("PYTHONPATH", "")]),
            "ROS_LOG_DIR": str(folder),
        }

    def launch(self, *words):
        with self.log.open("w") as log:
            command = [sys.executable, ROOT / "main.py", "ros", *words]
            self.process = subprocess.Popen(command, env=self.environment, stderr=log)

    def start(self, *words, name="/mpo_jax", topic="/points", qos=qos_profile_sensor_data):
        self.clouds = self.node.create_publisher(PointCloud2, topic, qos)
        subscriptions = [
            self.node.create_subscription(kind, topic, lambda m, kept=kept: kept.append(m), 100)
            for kind, topic, kept in (
                (String, f"{name}/category", self.categories),
                (DiagnosticArray, f"{name}/probabilities", self.answers),
                (DiagnosticArray, "/diagnostics", self.diagnostics),
            )
        ]
        self.launch(*words)
        self.until(lambda: all(self.node.count_publishers(s.topic_name) for s in subscriptions))
        # Discovery is over by the second.
        self.until(lambda: self.clouds.get_subscription_count() and len(self.diagnostics) > 1)

    def until(self, condition):
        end = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < end, self.log.read_text()
            rclpy.spin_once(self.node, timeout_sec=0.05)

    def ask(self, cloud):
        """The answer that bears this cloud's stamp."""
        count = len(self.answers)
        self.clouds.publish(cloud)
        self.until(lambda: any(each.header == cloud.header for each in self.answers[count:]))
        self.until(lambda: len(self.categories) == len(self.answers))
        assert self.categories[-1].data == self.answers[-1].status[0].message
        return next(each for each in self.answers[count:] if each.header == cloud.header)

    def diagnosed(self, level, text):
        def found():
            statuses = (each.status[0] for each in self.diagnostics)
            return any(each.level == level and text in each.message for each in statuses)

        self.until(found)

    def stop(self, number):
        self.process.send_signal(number)
        assert self.process.wait(60) == 0
        assert "Traceback" not in self.log.read_text()

    def send_mount(self):
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        publisher = self.node.create_publisher(TFMessage, "/tf_static", latched)
        publisher.publish(tf(0, "base_link", "velodyne", *MOUNT))


@pytest.fixture
def robot(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    rclpy.init(args=[])
    robot = Robot(tmp_path)
    yield robot
    robot.process.kill()
    robot.process.wait()
    robot.node.destroy_node()
    rclpy.shutdown()


def stretches(labels):
    return [(label, len(list(members))) for label, members in itertools.groupby(labels)]


def test_a_tour_in_the_map_frame_gives_the_stretches_of_its_bag(robot, tmp_path):
    bag = Ros(tmp_path, "cdr", typesys.get_typestore(typesys.Stores.ROS2_HUMBLE))
    bag.store.register(
        typesys.get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF)
    )
    robot.send_mount()  # Before the node is there.
    poses = robot.node.create_publisher(TFMessage, "/tf", 100)
    robot.start("--topic=/points", "--timeout=60")
    (listener,) = robot.node.get_subscriptions_info_by_topic("/points")
    assert listener.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT

    recorded, live = [bag.tf(0, "base_link", "velodyne", *MOUNT, static=True)], []

    def send_pose(seconds):
        poses.publish(tf(seconds, "map", "base_link", *vehicle(seconds)))
        recorded.append(bag.tf(seconds, "map", "base_link", *vehicle(seconds)))

    send_pose(0.03)
    tour = simulate_tour(
        3, reduced(get_sensor("hdl32e"), (32, 384)), categories=["forest", "urban"]
    )
    for number, (_, scan) in enumerate(tour, 1):
        seconds = number / 10
        points = in_map(np.column_stack([scan.xyz, scan.intensity]), vehicle(seconds))
        send_pose(seconds + 0.03)
        recorded.append(bag.cloud(seconds, points, "map"))
        live.append(robot.ask(loopback.cloud(points, stamp(seconds), "map")))
    robot.stop(signal.SIGINT)

    assert run(["predict", str(bag.write(recorded)), f"--output={tmp_path / 'tour.csv'}"]) == 0
    rows = list(csv.DictReader((tmp_path / "tour.csv").read_text().splitlines()))
    expected = stretches(row["category"] for row in rows)
    assert len(expected) > 1
    assert stretches(answer.status[0].message for answer in live) == expected
    shares = [list(map(float, values(answer).values())) for answer in live]
    columns = [[float(row[f"p_{name}"]) for name in values(live[0])] for row in rows]
    np.testing.assert_allclose(shares, columns, atol=0.02)


def test_faults_are_shown_and_survived(robot, sweep, two_way_model, tmp_path):
    file = tmp_path / "robot.yaml"
    file.write_text(f"/**:\n  ros__parameters:\n    model: {two_way_model}\n    timeout: 3\n")
    robot.start(
        *("--topic=/overridden", "--ros-args", "--params-file", file, "-p", "topic:=top"),
        *("-p", "mount:=[0,0,0]", "-r", "__ns:=/car", "-r", "top:=lidar"),
        name="/car/mpo_jax",
        topic="/car/lidar",
    )
    robot.diagnosed(STALE, "no sweep on /car/lidar yet")
    assert values(robot.diagnostics[-1])["cloud_topics"] == "/car/lidar"
    forest, urban = sweep("forest"), sweep("urban")

    def cloud(points, seconds):
        return loopback.cloud(points, stamp(seconds), "velodyne")

    answer = robot.ask(cloud(forest, 100))
    assert (answer.status[0].level, answer.status[0].message) == (OK, "forest")
    assert float(values(answer)["forest"]) == pytest.approx(0.88, abs=0.01)

    bad = cloud(forest, 100.1)
    bad.width *= 2
    answer = robot.ask(bad)
    assert (answer.status[0].level, answer.status[0].message, values(answer)) == (ERROR, "", {})
    robot.diagnosed(ERROR, "/car/lidar: truncated")

    robot.ask(cloud(forest, 100.2))
    assert robot.ask(cloud(urban, 99)).status[0].message == "urban"
    robot.diagnosed(WARN, "jumped back 1.2 s")

    robot.diagnosed(STALE, "no message on /car/lidar for over 3 s")
    robot.until(lambda: robot.categories[-1].data == "" and robot.answers[-1].status[0].level)

    robot.ask(cloud(urban, 99.1))
    robot.stop(signal.SIGTERM)
    robot.diagnosed(STALE, "the node has stopped")
    robot.until(lambda: robot.categories[-1].data == "")


def test_a_sensor_that_is_too_fast_builds_no_queue(robot, sweep, tmp_path):
    plugin = tmp_path / "slow.py"
    plugin.write_text(
        "import time; from mpo_jax.inference.stream import Stream\n"
        "update = Stream.update\n"
        "Stream.update = lambda *args: (time.sleep(2), update(*args))[1]\n"
    )
    robot.start(f"--plugin={plugin}", "--timeout=60")
    clouds = [loopback.cloud(sweep("urban"), stamp(i / 10), "velodyne") for i in range(5)]
    robot.clouds.publish(clouds[0])
    time.sleep(0.7)
    for cloud in clouds[1:-1]:
        robot.clouds.publish(cloud)
        time.sleep(0.05)
    robot.ask(clouds[-1])
    assert [header_stamp(each.header) for each in robot.answers] == [stamp(0), stamp(0.4)]
    robot.diagnosed(WARN, "skipped sweeps")


def test_large_clouds_arrive_from_a_reliable_driver_and_odometry_places_them(robot, sweep):
    robot.send_mount()
    poses = robot.node.create_publisher(Odometry, "/odom", 10)
    robot.start("--odometry=/odom", "--timeout=60", qos=5)
    robot.until(lambda: values(robot.diagnostics[-1])["reliable"] == "True")
    seen = len(robot.diagnostics)
    robot.until(lambda: len(robot.diagnostics) > seen)
    place, turn = vehicle(0)
    pose = Odometry(header=loopback.header(stamp(0), "odom"), child_frame_id="base_link")
    pose.pose.pose.position = Point(**dict(zip("xyz", map(float, place), strict=True)))
    pose.pose.pose.orientation = quaternion(turn)
    poses.publish(pose)
    points = np.tile(in_map(sweep("urban"), vehicle(0)), (50, 1))
    assert robot.ask(loopback.cloud(points, stamp(0), "odom")).status[0].level == OK


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--ros-args", "-p", "votes:=many"], "the parameter votes: invalid int value"),
        (["--ros-args", "-p", "no_check:=2"], "must be true or false"),
        (["--ros-args", "--params-file", "missing.yaml"], "missing.yaml"),
        (["--ros-args", "--wrong"], "--wrong"),
        (["--topic=/a,/b"], "not the name of one ROS topic"),
    ],
)
def test_bad_settings_get_one_line(robot, words, cause):
    robot.launch(*words)
    assert robot.process.wait(60) == 2, robot.log.read_text()
    last = robot.log.read_text().splitlines()[-1]
    assert last.startswith("error: ") and cause in last
