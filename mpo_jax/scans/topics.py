"""A bag's LiDAR topics: which to read, and the clouds of each kind."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mpo_jax.errors import InputError
from mpo_jax.scans import ouster, velodyne
from mpo_jax.scans.bags.bag import Bag, Message
from mpo_jax.scans.messages import Fields, deserialize, scan_from_cloud
from mpo_jax.scans.scan import Scan
from mpo_jax.scans.transforms import header_stamp
from mpo_jax.scans.turns import cut_turns

# The recorder's stamp, and a function that decodes the cloud and gives its header's stamp too.
Cloud = tuple[int, Callable[[], tuple[Scan, int]]]


def kind_of(topic: str, message_type: str) -> str | None:
    """Which of "cloud", "velodyne", "ouster" and "livox" a topic is, if it has sweeps."""
    package, name = message_type.partition("/")[0], message_type.rpartition("/")[2]
    if name == "PacketMsg" and "ouster" in package:
        return None if "imu" in topic.rpartition("/")[2] else "ouster"
    if name == "CustomMsg" and "livox" in package:
        return "livox"
    return {"PointCloud2": "cloud", "VelodyneScan": "velodyne"}.get(name)


def choose_topics(types: dict[str, str], wanted: str | None) -> list[str]:
    """The topics that `wanted` lists, or the only one. Clouds go before a driver's own types."""
    kinds = {name: kind for name in sorted(types) if (kind := kind_of(name, types[name]))}
    if not kinds:
        listing = ", ".join(f"{name} ({kind})" for name, kind in sorted(types.items()))
        raise InputError(
            "has no PointCloud2, Velodyne, Ouster or Livox messages; "
            f"its topics are: {listing or 'none'}. "
            "Play other packets through the sensor's driver and record its points"
        )
    remedy = f"choose one, or several to merge, with --topic: {', '.join(kinds)}"
    names = [name.strip() for name in (wanted or "").split(",") if name.strip()]
    if not names:
        chosen = [name for name, kind in kinds.items() if kind == "cloud"] or list(kinds)
        if len(chosen) > 1:
            raise InputError(f"has several LiDAR topics; {remedy}")
        return chosen
    known = {name.lstrip("/"): name for name in kinds}
    if missing := [name for name in names if name.lstrip("/") not in known]:
        raise InputError(f"has no LiDAR topic {missing[0]}; {remedy}")
    return list(dict.fromkeys(known[name.lstrip("/")] for name in names))


def first_frame(bag: Bag, topic: str) -> str | None:
    """The frame in the header of a topic's first message."""
    message = next(bag.messages([topic]), None)
    if message is None or kind_of(topic, bag.types[topic]) == "ouster":
        return None
    return Fields(message).header()[1] or None


def clouds(
    path: Path, bag: Bag, topic: str, messages: Iterable[Message], end: int
) -> Iterator[Cloud]:
    """The clouds in a topic's messages. Ouster's packets are cut into those that begin by `end`."""
    kind = kind_of(topic, bag.types[topic])
    if kind == "ouster":
        return _ouster_clouds(_ouster(path, bag, topic), messages, end)
    decode: Callable[[Message], tuple[Scan, int]] = _livox
    if kind == "cloud":
        decode = functools.partial(_cloud, [None])
    if kind == "velodyne":
        packets = itertools.chain.from_iterable(_velodyne(m)[0] for m in bag.messages([topic]))
        decode = functools.partial(_velodyne_cloud, velodyne.Velodyne(path, packets))
    return ((message.stamp, functools.partial(decode, message)) for message in messages)


def _cloud(latest: list[object], message: Message) -> tuple[Scan, int]:
    # A message is kept until the next is loaded. Else glibc hands its pages back to the system
    # and asks for them again, which can take longer than all the rest.
    latest[0] = cloud = deserialize(message, "sensor_msgs/msg/PointCloud2")
    return scan_from_cloud(cloud), header_stamp(cloud.header)


def _livox(message: Message) -> tuple[Scan, int]:
    fields = Fields(message)
    stamp, frame = fields.header()
    return dataclasses.replace(fields.livox_points(), frame=frame), stamp


def _velodyne(message: Message) -> tuple[list[bytes], int, str]:
    fields = Fields(message)
    header = fields.header()
    return fields.velodyne_packets(), *header


def _velodyne_cloud(decoder: velodyne.Velodyne, message: Message) -> tuple[Scan, int]:
    packets, stamp, frame = _velodyne(message)
    return dataclasses.replace(decoder.decode(packets), frame=frame), stamp


def _ouster(path: Path, bag: Bag, topic: str) -> ouster.Ouster:
    """The sensor, from the metadata topic in its namespace, else from a file beside the bag."""
    names = [
        name
        for name, kind in bag.types.items()
        if kind == "std_msgs/msg/String" and name.endswith("metadata")
    ]
    own = [name for name in names if topic.startswith(name.removesuffix("metadata"))]
    if own or len(names) > 1:  # Never that of another sensor.
        names = sorted(own, key=len, reverse=True)
    sent = itertools.islice(bag.messages(names[:1]), 1)
    described = [ouster.Metadata(each.topic, Fields(each).text()) for each in sent]
    if not (described := described or ouster.metadata_beside(path)):
        raise InputError(
            f"{topic} holds Ouster packets, but there is no metadata topic; put the sensor's "
            f"metadata beside the bag, as {path.with_suffix('.json').name}"
        )
    samples = [(topic, _packet(each)) for each in itertools.islice(bag.messages([topic]), 1)]
    if not (sensors := ouster.match(described, samples).get(topic)):
        raise InputError(f"{topic} has no packets of the size that {described[0].name} describes")
    return ouster.only(sensors, topic)


def _packet(message: Message) -> bytes:
    """An Ouster's packet, without the spare byte that the older drivers leave after it."""
    packet = Fields(message).blob()
    return packet[:-1] if len(packet) % 2 else packet


def _ouster_clouds(sensor: ouster.Ouster, messages: Iterable[Message], end: int) -> Iterator[Cloud]:
    def decode(turn: list[bytes], stamp: int) -> tuple[Scan, int]:
        return dataclasses.replace(sensor.decode(turn), frame="os_sensor"), stamp

    packets = ((message.stamp, _packet(message)) for message in messages)
    for stamp, turn in cut_turns(
        (pair for pair in packets if sensor.accepts(pair[1])), sensor, end
    ):
        yield stamp, functools.partial(decode, turn, stamp)
