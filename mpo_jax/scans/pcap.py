"""Packet captures of a spinning LiDAR, cut into sweeps."""

import collections
import contextlib
import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from mpo_jax.errors import InputError
from mpo_jax.scans import ouster, velodyne
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.packets import Datagram, read_datagrams, read_frames
from mpo_jax.scans.recording import END_SLACK, LATEST, NANOSECONDS, Stretch, Summary, Topic, timed
from mpo_jax.scans.scan import Scan
from mpo_jax.scans.turns import cut_turns

_PROBED_DATAGRAMS = 20_000  # Hold a few turns of each sensor, among other traffic.
_PROBED_NANOSECONDS = NANOSECONDS // 2
# How the data packets of sensors that are not read begin.
_OTHER_MAKERS = {b"\xee\xff": "Hesai", b"\x55\xaa\x05": "RoboSense", b"\x55\xaa\x5a": "RoboSense"}
_T = TypeVar("_T")


def read(path: Path, stretch: Stretch, options: ReadOptions) -> Iterator[Scan]:
    """Each sweep, at the time of its first packet.

    Turns are always counted from the start of the capture, so that every stretch cuts them at the
    same packets. Only those that are asked for are decoded.
    """
    sensors = _sensors(path)
    (sender,) = _choose(sensors, options.topic)
    sensor = ouster.only(sensors[sender], sender) if sensors[sender] else None
    accepts = sensor.accepts if sensor else velodyne.accepts

    def packets() -> Iterator[tuple[int, bytes]]:
        for stamp, source, payload in read_datagrams(path):
            if source == sender and accepts(payload):
                yield stamp, payload

    first, start, end = _bounds(path, stretch)
    decoder = sensor or velodyne.Velodyne(path, (data for _, data in _before_damage(packets())))
    sweeps = (turn for turn in cut_turns(packets(), decoder, end) if turn[0] >= start)
    for stamp, sweep in itertools.islice(sweeps, 0, None, stretch.stride):
        yield timed(decoder.decode(sweep), stamp, first)


def summarize(path: Path) -> Summary:
    """What the capture holds. It has no index, so this takes a pass over the file."""
    sensors = _sensors(path)
    counts: collections.Counter[str] = collections.Counter()
    first = last = next(read_frames(path))[0]
    for stamp, sender, _ in _before_damage(read_datagrams(path)):
        counts[sender] += 1
        last = max(last, stamp)
    kinds = {name: "Ouster" if described else "Velodyne" for name, described in sensors.items()}
    topics = tuple(
        Topic(name, f"{kinds.get(name, 'UDP')} packets", count, None, name in sensors)
        for name, count in sorted(counts.items())
    )
    return Summary(topics, first, last, (path,), functools.partial(_choose, list(sensors)))


def _bounds(path: Path, stretch: Stretch) -> tuple[int, int, int]:
    """The time of the first packet and the ends of the stretch, once the capture reaches them."""
    stamps = (frame[0] for frame in _before_damage(read_frames(path)))
    first = last = next(stamps)
    start, end = stretch.bounds(first)
    needed = start if end == LATEST else max(start, end - END_SLACK)
    while last < needed and (stamp := next(stamps, None)) is not None:
        last = max(last, stamp)
    return first, *stretch.bounds(first, last if last < needed else LATEST)


def _sensors(path: Path) -> dict[str, list[ouster.Ouster]]:
    """Each sensor that sends early on, with the metadata that fits it; none for a Velodyne."""
    described = ouster.metadata_beside(path)
    samples: dict[tuple[str, int], Datagram] = {}
    began = None
    try:
        for datagram in itertools.islice(read_datagrams(path), _PROBED_DATAGRAMS):
            stamp, sender, payload = datagram
            samples.setdefault((sender, len(payload)), datagram)
            if began is None and (velodyne.accepts(payload) or ouster.may_accept(payload)):
                began = stamp
            if began is not None and stamp - began > _PROBED_NANOSECONDS:
                break
    except InputError:
        if began is None:  # Else reading meets the damage again, after the sweeps before it.
            raise
    sensors: dict[str, list[ouster.Ouster]] = {
        sample.sender: [] for sample in samples.values() if velodyne.accepts(sample.payload)
    }
    others = [(sample.sender, sample.payload) for sample in samples.values()]
    sensors |= ouster.match(described, others)
    if sensors:
        return sensors
    for (magic, maker), (_, payload) in itertools.product(_OTHER_MAKERS.items(), others):
        if payload.startswith(magic) and len(payload) > 500:
            raise InputError(
                f"holds {maker} packets, and only Velodyne's and Ouster's are decoded; "
                f"play it through {maker}'s ROS driver and record the points in a bag"
            )
    if described:
        raise InputError(
            f"has no packets of the size that {described[0].name} describes; is it this sensor's?"
        )
    if began is not None:
        raise InputError(
            "has no Velodyne packets; an Ouster capture needs the sensor's metadata beside it, "
            f"as {path.with_suffix('.json').name}"
        )
    raise InputError(
        "has no Velodyne or Ouster packets; for another sensor, record its driver's points in a bag"
    )


def _choose(senders: Collection[str], wanted: str | None) -> list[str]:
    if wanted is not None and wanted in senders:
        return [wanted]
    if len(senders) > 1:
        raise InputError(f"holds several sensors; choose one with --topic: {', '.join(senders)}")
    if re.fullmatch(r"[\d.]+:\d+", wanted or ""):  # Any other topic is meant for bags.
        raise InputError(f"has no sensor at {wanted}, only {', '.join(senders)}")
    return list(senders)


def _before_damage(items: Iterable[_T]) -> Iterator[_T]:
    with contextlib.suppress(InputError):
        yield from items
