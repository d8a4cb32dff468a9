"""From ROS messages to scans. A PointCloud2 may be rosbags' or rclpy's."""

import dataclasses
import functools
import struct
from typing import Any

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.scans import limits
from mpo_jax.scans.bags.bag import Bytes, Message
from mpo_jax.scans.points import point_fields, scan_from_columns
from mpo_jax.scans.recording import NANOSECONDS
from mpo_jax.scans.scan import Scan
from mpo_jax.scans.transforms import frame_name
from mpo_jax.scans.velodyne import PACKET_BYTES

TF = "tf2_msgs/msg/TFMessage"
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
_LIVOX_POINT = 19  # Bytes: a time, x, y, z, the reflectivity, a tag and a line.


def scan_from_cloud(cloud: Any) -> Scan:
    """The returns of a PointCloud2 message, in its own frame."""
    shape, frame = (cloud.height, cloud.width), frame_name(cloud.header.frame_id)
    if 0 in shape:
        return Scan(np.empty((0, 3), np.float32), frame=frame)
    limits.check_points(cloud.height * cloud.width)
    packed_row = cloud.width * cloud.point_step
    # Some drivers leave row_step at 0, or set it to the size of the whole cloud.
    is_packed = len(cloud.data) == cloud.height * packed_row
    row_step = packed_row if is_packed else max(cloud.row_step, packed_row)
    limits.check_holds((cloud.height - 1) * row_step + packed_row, len(cloud.data))
    names = [field.name for field in cloud.fields]
    chosen = point_fields(names)
    columns = []
    for field in (cloud.fields[i] for i in chosen):
        if field.datatype not in _TYPES:
            raise InputError(f"the field {field.name!r} has the unknown type {field.datatype}")
        dtype = np.dtype((">" if cloud.is_bigendian else "<") + _TYPES[field.datatype])
        if field.offset + dtype.itemsize > cloud.point_step:
            raise InputError(
                f"the field {field.name!r} lies outside its {cloud.point_step}-byte point"
            )
        strides = (row_step, cloud.point_step)
        columns.append(np.ndarray(shape, dtype, cloud.data, field.offset, strides))
    is_ouster, signal = {"reflectivity", "range"} <= set(names), None
    if is_ouster and names[chosen[3]] != "reflectivity":  # The channel that its captures give.
        signal, columns[3:] = columns[3], columns[:2:-1]
    scan = scan_from_columns(columns, "", signal=signal)
    # Calibrated reflectivity fills a byte, whatever the field's type. The earlier kind has 16 bits.
    is_byte = is_ouster and 0 < columns[3].max() <= 255
    scale = (0.0, 255.0) if is_byte else scan.intensity_limits
    return dataclasses.replace(scan, frame=frame, intensity_limits=scale)


def deserialize(message: Message, kind: str) -> Any:
    """A message of one of ROS's standard types."""
    store = _typestore(message.encoding)
    decode = store.deserialize_ros1 if message.encoding == "ros1" else store.deserialize_cdr
    return decode(message.load(), kind)


class Fields:
    """Reads a message field by field, for the drivers' own types, which bags need not define.

    rosbags would make a Python object of each of a Livox's points.
    """

    def __init__(self, message: Message) -> None:
        _check_encoding(message.encoding)
        data = memoryview(message.load())
        self._is_cdr = message.encoding == "cdr"
        self._order = ">" if self._is_cdr and not data[1] & 1 else "<"
        self._data, self._position = data[4:] if self._is_cdr else data, 0

    def header(self) -> tuple[int, str]:
        """The stamp in nanoseconds, and the frame."""
        if not self._is_cdr:
            self._number("I")
        stamp = self._number("I") * NANOSECONDS + self._number("I")
        return stamp, frame_name(self.text())

    def text(self) -> str:
        """A string."""
        return self.blob().decode().rstrip("\0")

    def blob(self) -> bytes:
        """An array of bytes, such as an Ouster's packet."""
        return bytes(self._take(self._number("I")))

    def velodyne_packets(self) -> list[bytes]:
        """What follows the header of a VelodyneScan."""
        packets = []
        for _ in range(self._number("I")):
            self._number("I"), self._number("I")  # The packet's stamp.
            packets.append(bytes(self._take(PACKET_BYTES)))
        return packets

    def livox_points(self) -> Scan:
        """What follows the header of a CustomMsg, which both of Livox's drivers lay out alike."""
        self._number("Q"), self._number("I"), self._take(4)
        if not (count := self._number("I")):
            return Scan(np.empty((0, 3), np.float32))
        step = _LIVOX_POINT + self._is_cdr
        data = self._take((count - 1) * step + _LIVOX_POINT)
        fields = ("f4", 4), ("f4", 8), ("f4", 12), ("u1", 16)
        columns = [np.ndarray(count, self._order + kind, data, at, (step,)) for kind, at in fields]
        return scan_from_columns(columns, "")

    def _number(self, kind: str) -> int:
        size = struct.calcsize(f"<{kind}")
        if self._is_cdr:
            self._position += -self._position % size
        return struct.unpack(self._order + kind, self._take(size))[0]

    def _take(self, size: int) -> Bytes:
        limits.check_holds(size, len(self._data) - self._position, "bytes in a message")
        self._position += size
        return self._data[self._position - size : self._position]


def _check_encoding(encoding: str) -> None:
    if encoding not in ("ros1", "cdr"):
        raise InputError(f"its messages are encoded as {encoding!r}, not as ROS 1 or CDR")


@functools.cache
def _typestore(encoding: str) -> Any:
    _check_encoding(encoding)
    typesys = require("rosbags.typesys", "ros")
    stores = typesys.Stores
    store = typesys.get_typestore(stores.ROS1_NOETIC if encoding == "ros1" else stores.ROS2_HUMBLE)
    if TF not in store.types:
        store.register(
            typesys.get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF)
        )
    return store
