import collections
import sqlite3

import numpy as np
import pytest

from mpo_jax.errors import InputError
from mpo_jax.geometry.projection import to_panorama
from mpo_jax.geometry.view import View, make_view
from mpo_jax.scans.files import companions
from mpo_jax.scans.read import (
    as_scan,
    find_scan_files,
    is_recording,
    read_scan,
    read_scans,
    summarize,
)

typesys = pytest.importorskip("rosbags.typesys")
rosbag1 = pytest.importorskip("rosbags.rosbag1")
mcap = pytest.importorskip("mcap.writer")
zstandard = pytest.importorskip("zstandard")
yaml = pytest.importorskip("yaml")

CLOUD = "sensor_msgs/msg/PointCloud2"
START = 1_700_000_000_123_456_789
STEP = 100_000_000
STORES = {
    "ros1": typesys.get_typestore(typesys.Stores.ROS1_NOETIC),
    "cdr": typesys.get_typestore(typesys.Stores.ROS2_HUMBLE),
}


def cloud(points, encoding, height=1, order="<", row_padding=0, **changes):
    """A serialized message with float64 x and padding between the fields."""
    types = STORES[encoding].types
    layout = [("intensity", 0, "u2", 4), ("x", 4, "f8", 8), ("y", 12, "f4", 7), ("z", 16, "f4", 7)]
    names, offsets, formats, _ = zip(*layout, strict=True)
    dtype = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": 24})
    records = np.zeros(len(points), dtype.newbyteorder(order))
    records["x"], records["y"], records["z"], records["intensity"] = points.T
    data = np.pad(records.view(np.uint8).reshape(height, -1), [(0, 0), (0, row_padding)])
    sequence = [0] if encoding == "ros1" else []
    field = types["sensor_msgs/msg/PointField"]
    content = {
        "header": types["std_msgs/msg/Header"](
            *sequence, types["builtin_interfaces/msg/Time"](5, 0), "lidar"
        ),
        "height": height,
        "width": len(points) // height,
        "fields": [field(name, at, code, 1) for name, at, _, code in layout if len(points)],
        "is_bigendian": order == ">",
        "point_step": 24,
        "row_step": data.shape[1],
        "data": data.reshape(-1),
        "is_dense": False,
    }
    serialize = getattr(STORES[encoding], f"serialize_{encoding}")
    return bytes(serialize(types[CLOUD](**content | changes), CLOUD))


def kind_of(topic):
    return "sensor_msgs/msg/Imu" if topic == "/imu" else CLOUD


def write_ros1(path, messages, compression=None):
    writer = rosbag1.Writer(path)
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        connections = {
            topic: writer.add_connection(topic, kind_of(topic), typestore=STORES["ros1"])
            for topic in {topic for topic, _, _ in messages}
        }
        for topic, stamp, data in messages:
            writer.write(connections[topic], stamp, data)


def write_mcap(path, messages, encoding="cdr", **options):
    with path.open("wb") as file:
        writer = mcap.Writer(file, chunk_size=4000, **options)
        writer.start()
        channels = {
            topic: writer.register_channel(
                topic, encoding, writer.register_schema(kind_of(topic), "", b"")
            )
            for topic in sorted({topic for topic, _, _ in messages} | {"/silent"})
        }
        for topic, stamp, data in messages:
            writer.add_message(channels[topic], stamp, data, stamp)
        writer.finish()


def write_sqlite(path, messages):
    topics = sorted({topic for topic, _, _ in messages} | {"/silent"})
    database = sqlite3.connect(path)
    with database:
        database.execute("CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type)")
        database.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        rows = [(i, topic, kind_of(topic)) for i, topic in enumerate(topics)]
        database.executemany("INSERT INTO topics VALUES (?, ?, ?)", rows)
        rows = [(topics.index(topic), stamp, data) for topic, stamp, data in reversed(messages)]
        database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)
    database.close()


def write_folder(path, messages):
    """Split in two: compressed messages in one file, then a file compressed whole."""
    path.mkdir()
    write_sqlite(path / "a_0.db3", [(*m[:2], zstandard.compress(m[2])) for m in messages[:3]])
    packed = path / "a_1.mcap.zstd"
    write_mcap(packed, messages[3:])
    packed.write_bytes(zstandard.compress(packed.read_bytes()))
    about = {
        "relative_file_paths": ["a_0.db3", packed.name],
        "starting_time": {"nanoseconds_since_epoch": messages[0][1]},
        "topics_with_message_count": [
            {"topic_metadata": {"name": topic, "type": kind_of(topic)}, "message_count": count}
            for topic, count in collections.Counter(topic for topic, _, _ in messages).items()
        ],
    }
    (path / "metadata.yaml").write_text(yaml.dump({"rosbag2_bagfile_information": about}))


UNINDEXED = {"use_chunking": False, "repeat_channels": False, "use_statistics": False}
CONTAINERS = {
    "plain.bag": ("ros1", write_ros1),
    "bz2.BAG": ("ros1", lambda *args: write_ros1(*args, "BZ2")),
    "lz4.bag": ("ros1", lambda *args: write_ros1(*args, "LZ4")),
    "a #1?.db3": ("cdr", write_sqlite),
    "ros2.mcap": ("cdr", write_mcap),
    "ros1.mcap": (
        "ros1",
        lambda *args: write_mcap(*args, "ros1", compression=mcap.CompressionType.LZ4),
    ),
    "unindexed.mcap": ("cdr", lambda *args: write_mcap(*args, **UNINDEXED)),
    "folder": ("cdr", write_folder),
}
SIZES = [100, 600, 0, 590, 580]


@pytest.fixture(params=CONTAINERS)
def record(request, tmp_path, points):
    """Writes an IMU message, then a sweep every 0.1 s on each of the topics."""
    encoding, writer = CONTAINERS[request.param]

    def record(*topics):
        messages = [("/imu", START - i, b"") for i in (0, 0, 0)]
        for i, size in enumerate(SIZES, 1):
            for topic in topics:
                shift = 1 if topic == "/rear" else 0
                messages.append((topic, START + i * STEP, cloud(points[:size] + shift, encoding)))
        writer(tmp_path / request.param, messages[2:] if topics else messages)
        return tmp_path / request.param

    return record


def test_every_sweep_in_order_with_its_time(record, points, assert_holds):
    path = record("/points")
    sweeps = list(read_scans(path))
    assert is_recording(path)
    assert [len(sweep.xyz) for sweep in sweeps] == SIZES
    assert [sweep.time for sweep in sweeps] == [(START + i * STEP) / 10**9 for i in range(1, 6)]
    assert_holds(sweeps[3], points[:590])
    assert read_scan(path).source == f"{path} sweep 2"


def test_adjoining_stretches_share_no_sweep(record):
    path = record("/points")
    times = [sweep.time for sweep in read_scans(path)]
    for i, time in enumerate(times):
        for cut in (time, (i + 1) / 10, (i + 0.5) / 10):
            assert [sweep.time for sweep in read_scans(path, end=cut)] == times[:i]
            assert [sweep.time for sweep in read_scans(path, start=cut)] == times[i:]


def test_the_summary_and_the_clock(record, assert_refused):
    path = record("/points")
    summary = summarize(path)
    assert [(t.name, t.type, t.count, t.frame, t.has_sweeps) for t in summary.topics] == [
        ("/imu", "sensor_msgs/msg/Imu", 1, None, False),
        ("/points", CLOUD, 5, "lidar", True),
    ]
    assert (summary.first_stamp, summary.last_stamp) == (START, START + 5 * STEP)
    assert summary.files == (tuple(companions(path)[1:]) or (path,))
    assert summary.choose(None) == summary.choose("points") == ["/points"]
    for start in (0.2, START / 1e9 + 0.2):
        assert summary.span(start, 1) == pytest.approx(
            (START + 2 * STEP, START + 5 * STEP), abs=3000
        )
    assert [sweep.elapsed for sweep in read_scans(path, start=0.2, end=1)] == [0.2, 0.3, 0.4, 0.5]
    for stretch in ({"start": 0.6}, {"end": 3}, {"start": 0.1, "end": START / 1e9 + 60}):
        assert_refused(path, "beyond the end of the recording.*lasts 0.5 s", **stretch)
        with pytest.raises(InputError, match="beyond the end"):
            summary.span(**stretch)
    assert_refused(path, "before the start", start=START / 1e9 - 60)


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_stride_does_not_decode_what_it_skips(tmp_path, points, name):
    encoding, writer = CONTAINERS[name]
    good = cloud(points, encoding)
    writer(tmp_path / name, [("/p", START + i * STEP, b"bad" if i % 3 else good) for i in range(7)])
    sweeps = list(read_scans(tmp_path / name, stride=3))
    assert [sweep.elapsed for sweep in sweeps] == [0, 0.3, 0.6]
    assert sweeps[2].source.endswith("sweep 7")


@pytest.mark.parametrize("compression", [None, "LZ4"])
def test_a_ros1_bag_whose_recorder_was_cut_off(tmp_path, points, assert_holds, compression):
    path = tmp_path / "a.bag.active"
    many = np.tile(points, (40, 1))  # Two fill a chunk.
    write_ros1(path, [("/p", START + i, cloud(many, "ros1")) for i in range(4)], compression)
    data = bytearray(path.read_bytes())
    field = data.index(b"index_pos=") + 10
    index = int.from_bytes(data[field : field + 8], "little")
    data[field : field + 8] = bytes(8)
    for end, count in ((index, 4), (index - 500, 2 if compression else 3)):
        path.write_bytes(data[:end])
        sweeps = list(read_scans(path))
        assert len(sweeps) == count
        assert_holds(sweeps[-1], many)


@pytest.mark.parametrize("metadata", [None, b"", bytes(100)])
def test_a_ros2_bag_whose_recorder_was_cut_off(tmp_path, write, points, metadata):
    messages = [("/p", START + i * STEP, cloud(points + i, "cdr")) for i in range(4)]
    write_sqlite(tmp_path / "first", messages[:2])
    write_mcap(tmp_path / "second", messages[2:], compression=mcap.CompressionType.NONE)
    packed = zstandard.compress((tmp_path / "first").read_bytes())
    write("bag/r_0.db3.zstd", packed)
    write("bag/r_1.mcap", (tmp_path / "second").read_bytes()[:-5000])
    write("bag/r_2.mcap", b"")
    if metadata is not None:
        write("bag/metadata.yaml", metadata)
    assert [sweep.elapsed for sweep in read_scans(tmp_path / "bag")] == [0, 0.1, 0.2]
    lone = write("lone/storage.db3.zstd", packed)
    assert len(list(read_scans(lone))) == len(list(read_scans(lone.parent))) == 2


@pytest.mark.parametrize("driver", ["livox_ros_driver", "livox_ros_driver2"])
def test_livox_messages(ros, points, assert_holds, driver):
    rows = [(7, *row[:3], int(row[3]), 16, 3) for row in [*points.tolist(), [0, 0, 0, 9]]]
    listed = [ros.new(f"{driver}/CustomPoint", *row) for row in rows]
    content = (ros.header(0, "livox"), 5, len(rows), np.zeros(4, np.uint8), listed)
    scan = read_scan(ros.write([ros.of(0, "/livox/lidar", f"{driver}/CustomMsg", *content)]))
    assert_holds(scan, points)
    assert (scan.frame, scan.intensity_limits) == ("livox", (0, 255))


def test_several_topics_need_a_choice(record, points, assert_holds, assert_refused):
    path = record("/front", "/rear")
    assert_refused(path, "several LiDAR topics.*--topic: /front, /rear$")
    assert_refused(path, "no LiDAR topic /imu.*/front, /rear$", topic="/imu")
    assert_holds(read_scan(path, topic="rear"), points + 1)


def test_no_cloud_topic_lists_the_others(record, assert_refused):
    assert_refused(record(), r"no PointCloud2.*/imu \(sensor_msgs/msg/Imu\)")


def test_a_truncated_recording_is_refused(record, assert_refused):
    path = record("/points")
    if path.is_dir():
        assert find_scan_files(path.parent) == [path]
        assert [file.name for file in companions(path)] == [
            "metadata.yaml",
            "a_0.db3",
            "a_1.mcap.zstd",
        ]
        (path / "a_0.db3").unlink()
    else:
        path.write_bytes(path.read_bytes()[:-5000])
    assert_refused(path, "truncated|cut off|not in the folder")


@pytest.mark.parametrize("layout", [{"order": ">"}, {"row_padding": 5}, {"row_step": 0}])
def test_layouts_of_an_organized_cloud(tmp_path, points, assert_holds, layout):
    points[3, 0] = np.nan
    write_mcap(tmp_path / "a.mcap", [("/p", START, cloud(points, "cdr", height=20, **layout))])
    scan = read_scan(tmp_path / "a.mcap")
    assert_holds(scan, np.delete(points, 3, axis=0))
    assert (scan.grid.shape, scan.grid.cells[3]) == ((20, 30), 4)


def test_lying_messages_and_bad_stretches_are_refused(tmp_path, points, assert_refused):
    path = tmp_path / "a.mcap"
    for data, cause in (
        (cloud(points, "cdr", width=601), "truncated"),
        (cloud(points, "cdr", width=2**31), "past the limit"),
        (cloud(points, "cdr", point_step=16), "outside"),
        (bytes(70 << 20), "expand past the limit"),
    ):
        write_mcap(path, [("/p", START, data)])
        assert_refused(path, cause)
    assert_refused(path, "after its end", start=2, end=1)
    assert_refused(path, "seconds from 0 up", start=float("nan"))


def test_a_model_of_format_1_reads_an_ousters_cloud_as_it_was_published(ros):
    up, around = np.meshgrid(np.radians(15 - 2 * np.arange(16)), np.arange(128) * np.pi / 64)
    rays = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], -1)
    xyz = (rays * (10 + around)[..., None]).reshape(-1, 3)
    columns = np.column_stack([xyz, np.tile([51, 204, 1], (len(xyz), 1))])
    columns[::9, :3] = 0
    cloud = ros.cloud(0, columns, "os_lidar", names=("intensity", "reflectivity", "range"))
    scan, today = read_scan(ros.write([cloud])), make_view("vlp16")
    stored = {key: value for key, value in today.to_dict().items() if key != "revision"}
    earlier = View.from_dict(stored | {"format": 1})
    pano, expected = (to_panorama(each, earlier) for each in (scan, as_scan(columns[:, :4])))
    np.testing.assert_allclose(pano.depth, expected.depth, atol=1e-6)
    assert pano.reflectance.max() == pytest.approx(0.2)
    assert to_panorama(scan, today).reflectance.max() == pytest.approx(0.8)
