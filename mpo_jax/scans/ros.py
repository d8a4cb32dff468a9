"""PointCloud2 messages in ROS 1 bags, ROS 2 bags and MCAP files."""

import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.scans import limits
from mpo_jax.scans.bags import open_bag
from mpo_jax.scans.points import point_fields, scan_from_columns
from mpo_jax.scans.recording import NANOSECONDS, Stretch
from mpo_jax.scans.scan import Scan

_CLOUD = "sensor_msgs/msg/PointCloud2"
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}


def read(path: Path, topic: str | None, stretch: Stretch) -> Iterator[Scan]:
    """Each message of the chosen topic, at the time when it was recorded."""
    with open_bag(path) as bag:
        topic = _choose_topic(bag.topics, topic)
        for stamp, encoding, data in bag.messages(topic, *stretch.bounds(bag.first)):
            store = _typestore(encoding)
            decode = store.deserialize_ros1 if encoding == "ros1" else store.deserialize_cdr
            yield dataclasses.replace(_scan(decode(data, _CLOUD)), time=stamp / NANOSECONDS)


def _choose_topic(topics: dict[str, str], wanted: str | None) -> str:
    clouds = sorted(name for name, kind in topics.items() if kind.endswith("/PointCloud2"))
    if not clouds:
        listing = ", ".join(f"{name} ({kind})" for name, kind in sorted(topics.items()))
        raise InputError(
            f"has no PointCloud2 messages; its topics are: {listing or 'none'}. "
            "Play raw packets through the sensor's driver and record its points"
        )
    chosen = [name for name in clouds if not wanted or name.lstrip("/") == wanted.lstrip("/")]
    if len(chosen) != 1:
        cause = f"has no PointCloud2 topic {wanted}" if wanted else "has several PointCloud2 topics"
        raise InputError(f"{cause}; choose one with --topic: {', '.join(clouds)}")
    return chosen[0]


@functools.cache
def _typestore(encoding: str) -> Any:
    if encoding not in ("ros1", "cdr"):
        raise InputError(f"its messages are encoded as {encoding!r}, not as ROS 1 or CDR")
    typesys = require("rosbags.typesys", "ros")
    stores = typesys.Stores
    return typesys.get_typestore(stores.ROS1_NOETIC if encoding == "ros1" else stores.ROS2_HUMBLE)


def _scan(cloud: Any) -> Scan:
    shape = (cloud.height, cloud.width)
    if 0 in shape:
        return Scan(np.empty((0, 3), np.float32))
    limits.check_points(cloud.height * cloud.width)
    packed_row = cloud.width * cloud.point_step
    # Some drivers leave row_step at 0, or set it to the size of the whole cloud.
    is_packed = len(cloud.data) == cloud.height * packed_row
    row_step = packed_row if is_packed else max(cloud.row_step, packed_row)
    limits.check_holds((cloud.height - 1) * row_step + packed_row, len(cloud.data))
    columns = []
    for i in point_fields([field.name for field in cloud.fields]):
        field = cloud.fields[i]
        dtype = np.dtype((">" if cloud.is_bigendian else "<") + _TYPES[field.datatype])
        if field.offset + dtype.itemsize > cloud.point_step:
            raise InputError(
                f"the field {field.name!r} lies outside its {cloud.point_step}-byte point"
            )
        strides = (row_step, cloud.point_step)
        columns.append(np.ndarray(shape, dtype, cloud.data, field.offset, strides))
    return scan_from_columns(columns, "")
