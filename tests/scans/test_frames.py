"""Bags with transforms, positions, partial turns and the drivers' own messages."""

import logging

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mpo_jax.scans.read import read_scan, read_scans
from mpo_jax.scans.scan import Scan
from mpo_jax.scans.transforms import TransformTree
from mpo_jax.scans.turns import TurnJoiner

MOUNT = ([0.9, 0, 2], Rotation.from_euler("zy", [0.5, 0.1]))
STILL = Rotation.identity()


def vehicle(seconds):
    """Its pose in odom: a bend at 10 m/s."""
    return [10 * seconds, 0, 0], Rotation.from_euler("z", 0.2 * seconds)


def moved(points, *poses):
    xyz = points[:, :3]
    for place, turn in poses:
        xyz = turn.apply(xyz) + place
    return np.column_stack([xyz, points[:, 3]])


@pytest.fixture
def drive(ros, points):
    """Messages of a drive whose clouds are in `frame`. TF comes 30 ms late, at other times."""
    in_map = ([500, -300, 4], Rotation.from_euler("z", 2))

    def drive(frame, mounts=(("velodyne", *MOUNT),), seconds=(0.25, 0.35, 6.25)):
        messages = [ros.tf(0, "base_link", *mount, static=True) for mount in mounts]
        for time in np.arange(0, max(seconds) + 0.2, 0.1):
            messages.append(ros.tf(time, "odom", "base_link", *vehicle(time), late=0.03))
            messages.append(ros.tf(time, "map", "/odom", *in_map))
        for time in seconds:
            steps = ["velodyne", "base_link", "odom", "map"].index(frame)
            poses = [MOUNT, vehicle(time), in_map][:steps]
            with_a_miss = np.vstack([points, np.zeros(4)])
            messages.append(ros.cloud(time, moved(with_a_miss, *poses), frame))
        return messages

    drive.place = lambda time: moved(np.zeros((1, 4)), MOUNT, vehicle(time), in_map)[0, :3]
    return drive


@pytest.mark.parametrize("frame", ["velodyne", "base_link", "odom", "map"])
def test_any_frame_gives_the_sensors_points_and_place(ros, drive, points, assert_holds, frame):
    path = ros.write(drive(frame))
    sweeps = [*read_scans(path), *read_scans(path, start=6)]  # /tf_static lies before that.
    assert [sweep.elapsed for sweep in sweeps] == [0.25, 0.35, 6.25, 6.25]
    for sweep in sweeps:
        assert_holds(sweep, points, atol=2e-3)
        assert sweep.frame == "velodyne"
        assert sweep.position == pytest.approx(drive.place(sweep.elapsed), abs=1e-3)


def test_without_a_sensor_frame_the_vehicles_will_do(ros, drive, points, assert_holds):
    scan = read_scan(ros.write(drive("map", mounts=[("imu_link", [0, 0, 1], STILL)])))
    assert scan.frame == "base_link"
    assert_holds(scan, moved(np.vstack([points, np.zeros(4)]), MOUNT), atol=2e-3)


def test_two_sensors_need_a_choice(ros, drive, points, assert_holds, assert_refused):
    mounts = [("velodyne", *MOUNT), ("laser", [1, 0, 0.2], STILL)]
    messages = drive("odom", mounts, [0.25])
    assert_refused(ros.write(messages), "--frame: laser, velodyne$")
    assert_holds(read_scan(ros.write(messages), frame="velodyne"), points, atol=2e-3)
    assert_refused(ros.write(messages), "does not link the frames odom and top", frame="top")
    planar = ros.message(0, "/scan", "std_msgs/msg/Header", ros.header(0, "laser"))
    planar = (*planar[:2], "sensor_msgs/msg/LaserScan", planar[3])
    assert read_scan(ros.write([*messages, planar])).frame == "velodyne"


def test_a_map_cloud_without_tf_is_refused(ros, points, assert_holds, assert_refused):
    path = ros.write([ros.cloud(0, points, "map")])
    assert_refused(path, "no TF or odometry.*--frame=map")
    assert_holds(read_scan(path, frame="map"), points)


def test_a_cloud_beyond_tf_is_left_out_and_counted(ros, drive, points, caplog):
    path = ros.write([*drive("odom", seconds=[0.25]), ros.cloud(3, points, "odom")])
    with caplog.at_level(logging.WARNING, "mpo_jax"):
        assert [sweep.elapsed for sweep in read_scans(path)] == [0.25]
    assert "left out 1 of the clouds: TF has no pose of base_link in odom" in caplog.text


def test_odometry_and_fixes_give_positions(ros, points, assert_holds):
    messages = [ros.tf(0, "base_link", "lidar", *MOUNT, static=True)]
    messages += [ros.odometry(time, *vehicle(time)) for time in (0, 0.1, 0.2, 0.3)]
    messages += [ros.fix(0, 48, 179.9), ros.fix(0.5, 1, 1, status=-1), ros.fix(1, 49, -179.7)]
    messages.append(ros.cloud(0.125, moved(points, MOUNT, vehicle(0.125)), "odom"))
    scan = read_scan(ros.write(messages))
    assert_holds(scan, points, atol=2e-3)
    place = moved(np.zeros((1, 4)), MOUNT, vehicle(0.125))[0, :3]
    assert scan.position == pytest.approx(place, abs=1e-3)
    assert (scan.latitude, scan.longitude) == pytest.approx((48.125, 179.95))


def test_a_sensor_on_its_own_clock_still_gets_positions(ros, drive, points):
    messages = [m for m in drive("velodyne", seconds=[0.25]) if m[1] != "/points"]
    scan = read_scan(ros.write([*messages, ros.cloud(0.25, points, "velodyne", stamp=-1e9)]))
    assert scan.position == pytest.approx(drive.place(0.25), abs=1e-3)


def test_topics_are_merged_where_the_vehicle_then_was(ros, drive, points, assert_holds):
    rear = ([-2, 0, 1], Rotation.from_euler("z", np.pi))
    messages = drive("velodyne", [("velodyne", *MOUNT), ("rear_lidar", *rear)], [0.25, 0.35])
    for time in (0.25, 0.35):
        world = moved(points, MOUNT, vehicle(time))
        for place, turn in (vehicle(time + 0.02), rear):
            world[:, :3] = turn.inv().apply(world[:, :3] - place)
        messages.append(ros.cloud(time + 0.02, world, "rear_lidar", "/rear"))
    sweeps = list(read_scans(ros.write(messages), topic="points, /rear"))
    assert len(sweeps) == 2
    for sweep in sweeps:
        assert_holds(sweep, np.concatenate([points, points]), atol=2e-3)


def test_topics_without_a_link_are_not_merged(ros, points, assert_refused):
    path = ros.write([ros.cloud(0, points, "a", "/a"), ros.cloud(0, points, "b", "/b")])
    assert_refused(path, "/b cannot be merged: TF does not link", topic="/a,/b")


def test_the_tree_forgets_old_poses_and_survives_a_jump_of_the_clock():
    tree = TransformTree()
    for second in (*range(1000, 1100), 1, 2):
        tree.add("odom", "base_link", (second, 0, 0, 0, 0, 0, 1), second * 10**9)
        if second == 1099:
            with pytest.raises(ValueError, match="no pose"):
                tree.lookup("odom", "base_link", 1050 * 10**9)
    assert tree.lookup("base_link", "odom", 15 * 10**8)[0, 3] == pytest.approx(-1.5)


def arc(points, start, width):
    azimuths = np.degrees(np.arctan2(points[:, 1], points[:, 0]))
    return points[(azimuths - start) % 360 < width]


@pytest.mark.parametrize(("parts", "direction"), [(2, 1), (3, -1), (4, 1), (10, -1), (36, 1)])
def test_the_parts_of_a_turn_are_joined(ros, points, parts, direction):
    width = 360 / parts
    path = ros.write(
        [
            ros.cloud(i / parts / 10, arc(points, 17 + direction * i * width, width), "lidar")
            for i in range(3 * parts)
        ]
    )
    sweeps = list(read_scans(path))
    assert [sweep.elapsed for sweep in sweeps] == pytest.approx([0, 0.1, 0.2])
    for sweep in sweeps:
        assert sorted(sweep.xyz.tolist()) == sorted(points[:, :3].tolist())
    assert [sweep.elapsed for sweep in read_scans(path, stride=2)] == pytest.approx([0, 0.2])


def test_a_part_without_returns_does_not_end_a_turn(points):
    parts = [arc(points, 30 * i, 0 if i == 4 else 30)[:, :3] for i in range(12)]
    joiner = TurnJoiner()
    sweeps = [turn for i, xyz in enumerate(parts) for turn in joiner.add(Scan(xyz, time=i / 120))]
    (sweep,) = sweeps + joiner.flush()
    np.testing.assert_array_equal(sweep.xyz, np.concatenate(parts))


@pytest.mark.parametrize("width", [15, 70, 120, 180, 270])
def test_a_sensor_that_sees_a_sector_is_left_alone(points, width):
    rng, joiner = np.random.default_rng(0), TurnJoiner()
    scans = [  # What it sees of its sector changes from frame to frame.
        Scan(arc(points, rng.uniform(0, 0.4) * width, 0.6 * width)[:, :3], time=i / 20)
        for i in range(100)
    ]
    assert [sweep for scan in scans for sweep in joiner.add(scan)] + joiner.flush() == scans
