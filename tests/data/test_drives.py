"""No drive, and no part of one, gets to both sides of a fold."""

import inspect
import shutil

import numpy as np
import pytest

from mpo_jax.errors import InputError

MONDAY = 1_700_000_000


@pytest.fixture
def bag(tmp_path, write_bag):
    """Writes 20 sweeps, one a second."""

    def bag(name, start=0, topics=("/points",)):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        sweeps = [(t, MONDAY + start + s, np.ones((3, 4))) for s in range(20) for t in topics]
        return write_bag(tmp_path / name, sweeps)

    return bag


def drives(source):
    names = {}
    for s in source.sets:
        names.setdefault(s.group, []).append(f"{source.categories[s.category]}/{s.name}")
    assert len({(s.group, s.split) for s in source.sets}) == len(names)
    return sorted(map(" ".join, names.values()))


def test_a_drives_name_joins_folders(touch, source):
    touch(*(f"{name}/x.pcd" for name in ("garage/fri", "garage/mon", "woods/Mon", "woods/tue")))
    assert drives(source()) == ["garage/fri", "garage/mon woods/mon", "woods/tue"]


@pytest.mark.parametrize(("name", "count"), [("mon", 1), ("20240501", 1), ("set01", 2), ("3", 2)])
def test_a_name_joins_scan_files_unless_it_only_numbers_them(touch, source, name, count):
    touch(f"a/{name}/x.pcd", f"b/{name}/y.pcd")
    assert len(drives(source())) == count
    assert len(drives(source(rows=[f"a,a,{name}", f"b,b,{name}"]))) == count


def test_a_recordings_name_joins_it_to_a_folder(touch, bag, source):
    touch("garage/mon/x.pcd")
    bag("woods/mon.bag")
    assert drives(source()) == ["garage/mon woods/mon.bag"]


def test_segments_of_one_recording_share_a_drive(bag, source):
    bag("mon.bag"), bag("tue.bag", 1000)
    rows = ["mon.bag,a,mon", "tue.bag,a,tue,0,5", "tue.bag,b,later,5,20"]
    assert drives(source(rows=rows)) == ["a/mon", "a/tue b/later"]


def test_the_parts_of_a_split_bag_are_one_drive(bag, source):
    bag("a/x.bag"), bag("b/y.bag", 20), bag("b/later.bag", 100), bag("c/other_robot.bag", 7)
    assert drives(source()) == ["a/x.bag b/y.bag", "b/later.bag", "c/other_robot.bag"]
    bag("a/z.bag", 40)
    with pytest.raises(InputError, match=r"is in the sets x\.bag and y\.bag and z\.bag"):
        source()


def test_a_copy_of_a_recording_is_the_same_drive(tmp_path, bag, source):
    shutil.copy(bag("x.bag"), tmp_path / "y.bag")
    assert drives(source(rows=["x.bag,a,p,0,5", "y.bag,b,q,5,9"])) == ["a/p b/q"]
    with pytest.raises(InputError, match=r"seconds 0 to 19 are listed twice.*as .*y\.bag"):
        source(rows=["x.bag,a,p", "y.bag,a,q"])


def test_a_ros2_bag_is_the_same_by_its_folder_and_by_its_file(tmp_path, source):
    rosbag2, typesys = (pytest.importorskip(f"rosbags.{name}") for name in ("rosbag2", "typesys"))
    store = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
    version = {"version": 8} if "version" in inspect.signature(rosbag2.Writer).parameters else {}
    with rosbag2.Writer(tmp_path / "x", **version) as writer:
        topic = writer.add_connection("/points", "sensor_msgs/msg/PointCloud2", typestore=store)
        for second in range(10):
            writer.write(topic, (MONDAY + second) * 10**9, b"\0\1\0\0" + bytes(64))
    assert drives(source(rows=["x,a,p,0,5", "x/x.db3,b,q,5"])) == ["a/p b/q"]
    with pytest.raises(InputError, match="listed twice"):
        source(rows=["x,a,p", "x/x.db3,a,q"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["x.bag,a,1,0,5", "x.bag,a,2,5,9"], "its drive is in the sets 1 and 2"),
        (["x.bag,a,1,0,15,/points", "x.bag,b,1,5"], "seconds 5 to 15 are listed twice"),
        (["x.bag,a,1,0,15", f"x.bag,b,1,{MONDAY + 5}"], "seconds 5 to 15 are listed twice"),
        (["x.bag,a,1,0,19", "x.bag,a,1,2,3", "x.bag,b,1,4,5"], "seconds 2 to 3 are listed twice"),
        (["x.bag,a,1,10,30"], r"x\.bag: .* beyond the end"),
        (["x.bag,a,1,0,5", "x.bag,a,1,25"], "beyond the end"),
    ],
)
def test_stretches_that_would_leak_or_mislabel_are_refused(bag, source, rows, message):
    bag("x.bag")
    with pytest.raises(InputError, match=message):
        source(rows=rows)


def test_two_topics_may_overlap_only_with_one_label(bag, source):
    bag("x.bag", topics=("/front", "/rear"))
    assert drives(source(rows=["x.bag,a,1,,,/front", "x.bag,a,1,,,/rear"])) == ["a/1"]
    with pytest.raises(InputError, match="listed twice"):
        source(rows=["x.bag,a,1,,,/front", "x.bag,b,1,,,/rear"])
    with pytest.raises(InputError, match="listed twice"):
        source(rows=["x.bag,a,1,,,/front", "x.bag,a,1"], topic="/front")


def test_columns_named_nearly_start_and_end_give_the_stretch(tmp_path, bag, source):
    bag("mon.bag"), bag("tue.bag", 1000)
    rows = "path,category,set,start_time,end_time\nmon.bag,hall,mon,0,10\ntue.bag,yard,tue,10,20"
    (tmp_path / "near.csv").write_text(rows)
    found = source(manifest=tmp_path / "near.csv")
    times = [[job.scans()[0].time - MONDAY for job in found.jobs(i)] for i in (0, 1)]
    assert times == [list(range(10)), list(range(1010, 1020))]


def test_a_converted_copy_of_a_recording_is_the_same_drive(tmp_path, bag, write_bag, source):
    bag("mon.bag", 0.123456)
    sweeps = [("/points", MONDAY + 0.123456 + s, np.ones((4, 4))) for s in range(20)]
    write_bag(tmp_path / "packed.bag", sweeps)
    assert drives(source(rows=["mon.bag,a,x,0,10", "packed.bag,b,y,10,20"])) == ["a/x b/y"]
    with pytest.raises(InputError, match="seconds 5 to 10 are listed twice"):
        source(rows=["mon.bag,a,x,0,10", "packed.bag,b,y,5,20"])
