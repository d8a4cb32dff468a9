import numpy as np
import pytest

from mpo_jax.errors import InputError
from mpo_jax.scans.read import read_scans


@pytest.fixture
def points():
    """(600, 4) float32 that survive being printed with three decimals."""
    rng = np.random.default_rng(0)
    xyz = np.round(rng.normal(size=(600, 3)) * [15, 15, 2], 3)
    return np.column_stack([xyz, rng.integers(0, 256, 600)]).astype(np.float32)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def as_text():
    def as_text(rows, delimiter=" "):
        return "".join(delimiter.join(f"{value:.7g}" for value in row) + "\n" for row in rows)

    return as_text


@pytest.fixture
def assert_holds():
    def assert_holds(scan, points, atol=0.0):
        assert scan.xyz.dtype == np.float32
        np.testing.assert_allclose(scan.xyz, points[:, :3], rtol=0, atol=atol)
        if points.shape[1] == 3:
            assert scan.intensity is None
        else:
            np.testing.assert_array_equal(
                scan.intensity, points[:, 3].astype(np.float32), strict=True
            )

    return assert_holds


@pytest.fixture
def assert_refused():
    def assert_refused(path, cause, **options):
        with pytest.raises(InputError, match=cause) as caught:
            list(read_scans(path, **options))
        assert str(caught.value).startswith(f"{path}: ")
        assert "\n" not in str(caught.value)

    return assert_refused


class Ros:
    """Makes (stamp, topic, type, bytes) messages from seconds after START, and writes bags."""

    START = 1_700_000_000 * 10**9

    def __init__(self, folder, encoding, store):
        self.folder, self.encoding, self.store = folder, encoding, store
        self.written = 0

    def new(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def stamp(self, seconds):
        return self.START + round(seconds * 1e9)

    def header(self, seconds, frame):
        time = self.new("builtin_interfaces/Time", *divmod(self.stamp(seconds), 10**9))
        return self.new("std_msgs/Header", *([0] if self.encoding == "ros1" else []), time, frame)

    def message(self, seconds, topic, kind, content):
        data = getattr(self.store, f"serialize_{self.encoding}")(content, kind)
        return self.stamp(seconds), topic, kind, bytes(data)

    def of(self, seconds, topic, kind, *fields):
        return self.message(seconds, topic, kind.replace("/", "/msg/"), self.new(kind, *fields))

    def cloud(self, seconds, points, frame, topic="/points", stamp=None, names=("intensity",)):
        names = enumerate(("x", "y", "z", *names))
        fields = [self.new("sensor_msgs/PointField", name, 4 * i, 7, 1) for i, name in names]
        data = np.ascontiguousarray(points, "<f4").view(np.uint8).ravel()
        header = self.header(seconds if stamp is None else stamp, frame)
        layout = (1, len(points), fields, False, 4 * len(fields), len(data), data, True)
        return self.of(seconds, topic, "sensor_msgs/PointCloud2", header, *layout)

    def tf(self, seconds, parent, child, place, turn, static=False, late=0):
        shift = self.new("geometry_msgs/Vector3", *place)
        rotation = self.new("geometry_msgs/Quaternion", *turn.as_quat())
        pose = self.new("geometry_msgs/Transform", shift, rotation)
        link = self.new("geometry_msgs/TransformStamped", self.header(seconds, parent), child, pose)
        topic = "/tf_static" if static else "/tf"
        return self.of(seconds + late, topic, "tf2_msgs/TFMessage", [link])

    def odometry(self, seconds, place, turn):
        rotation = self.new("geometry_msgs/Quaternion", *turn.as_quat())
        pose = self.new("geometry_msgs/Pose", self.new("geometry_msgs/Point", *place), rotation)
        twist = self.new("geometry_msgs/Twist", *[self.new("geometry_msgs/Vector3", 0, 0, 0)] * 2)
        pose = self.new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
        twist = self.new("geometry_msgs/TwistWithCovariance", twist, np.zeros(36))
        header = self.header(seconds, "odom")
        return self.of(seconds, "/odom", "nav_msgs/Odometry", header, "base_link", pose, twist)

    def fix(self, seconds, latitude, longitude, status=0):
        head = self.header(seconds, "gps"), self.new("sensor_msgs/NavSatStatus", status, 1)
        rest = latitude, longitude, 0, np.zeros(9), 0
        return self.of(seconds, "/fix", "sensor_msgs/NavSatFix", *head, *rest)

    def write(self, messages):
        self.written += 1
        path = self.folder / f"drive{self.written}.mcap"
        with path.open("wb") as file:
            writer = pytest.importorskip("mcap.writer").Writer(file, chunk_size=20_000)
            writer.start()
            channels = {}
            for stamp, topic, kind, data in sorted(messages, key=lambda message: message[0]):
                if topic not in channels:
                    schema = writer.register_schema(kind, "", b"")
                    channels[topic] = writer.register_channel(topic, self.encoding, schema)
                writer.add_message(channels[topic], stamp, data, stamp)
            writer.finish()
        return path


_LIVOX = "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8[4] id_and_rsvd\n"
_LIVOX_POINT = "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\n"
_DRIVER_TYPES = {
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    "velodyne_msgs/msg/VelodynePacket": "builtin_interfaces/Time stamp\nuint8[1206] data",
    "velodyne_msgs/msg/VelodyneScan": "std_msgs/Header header\nVelodynePacket[] packets",
    "ouster_ros/msg/PacketMsg": "uint8[] buf",
    **{
        f"{driver}/msg/{name}": text
        for driver in ("livox_ros_driver", "livox_ros_driver2")
        for name, text in (
            ("CustomPoint", _LIVOX_POINT + "uint8 reflectivity\nuint8 tag\nuint8 line"),
            ("CustomMsg", _LIVOX + "CustomPoint[] points"),
        )
    },
}


@pytest.fixture(scope="session", params=["ros1", "cdr"])
def ros_types(request):
    typesys = pytest.importorskip("rosbags.typesys")
    stores = typesys.Stores
    store = typesys.get_typestore(
        stores.ROS1_NOETIC if request.param == "ros1" else stores.ROS2_HUMBLE
    )
    for name, text in _DRIVER_TYPES.items():
        if name not in store.types:
            store.register(typesys.get_types_from_msg(text, name))
    return request.param, store


@pytest.fixture
def ros(tmp_path, ros_types):
    return Ros(tmp_path, *ros_types)
