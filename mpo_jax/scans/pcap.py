"""Packet captures of a spinning LiDAR, cut into sweeps."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol

from mpo_jax.errors import InputError
from mpo_jax.scans import ouster, velodyne
from mpo_jax.scans.files import ouster_metadata
from mpo_jax.scans.packets import Datagram, read_datagrams
from mpo_jax.scans.recording import NANOSECONDS, Stretch
from mpo_jax.scans.scan import Scan

_PROBED_DATAGRAMS = 20_000  # Hold a few turns of each sensor, among other traffic.
_PROBED_NANOSECONDS = NANOSECONDS // 2
_PAUSE = NANOSECONDS // 4  # Longer than a turn of the slowest sensor, at 5 Hz.
_MAX_SWEEP_PACKETS = 20_000  # A VLS-128 sends 3,800 in a turn at most.


class Decoder(Protocol):
    overlaps: bool  # Whether the packet that begins a sweep also ends the one before.

    def starts_sweep(self, packet: bytes) -> bool:
        """Whether this packet, the next in order, begins a new turn."""

    def decode(self, packets: list[bytes]) -> Scan:
        """The points of one turn."""


def read(path: Path, topic: str | None, stretch: Stretch) -> Iterator[Scan]:
    """Each sweep, at the time of its first packet.

    Turns are always counted from the start of the capture, so that every stretch cuts them at the
    same packets. Only those within the stretch are decoded.
    """
    metadata = ouster_metadata(path)
    sensor = ouster.Ouster(metadata) if metadata and ouster.is_metadata(metadata) else None
    extra, accepts = ("ouster", sensor.accepts) if sensor else ("velodyne", velodyne.accepts)
    first, sender = _choose_sender(read_datagrams(path, extra), accepts, topic)
    if sender is None and sensor:
        raise InputError(
            f"has no packets of the size that {metadata} describes; is it this sensor's?"
        )
    if sender is None:
        raise InputError(
            "has no Velodyne packets; an Ouster capture needs the sensor's metadata beside it, "
            f"as {path.with_suffix('.json').name}"
        )

    def packets() -> Iterator[Datagram]:
        return (d for d in read_datagrams(path, extra) if d.sender == sender and accepts(d.payload))

    decoder = sensor or velodyne.Velodyne(path, _payloads_before_damage(packets()))
    start, end = stretch.bounds(first)
    for stamp, sweep in _sweeps(packets(), decoder, end):
        if stamp >= start:
            yield dataclasses.replace(decoder.decode(sweep), time=stamp / NANOSECONDS)


def _choose_sender(
    datagrams: Iterable[Datagram], accepts: Callable[[bytes], bool], wanted: str | None
) -> tuple[int, str | None]:
    """The time of the first datagram, and the one sensor to read."""
    first = None
    senders: dict[str, int] = {}
    try:
        for stamp, sender, payload in itertools.islice(datagrams, _PROBED_DATAGRAMS):
            first = stamp if first is None else first
            if accepts(payload):
                senders.setdefault(sender, stamp)
            if senders and stamp - min(senders.values()) > _PROBED_NANOSECONDS:
                break
    except InputError:
        if not senders:  # Else reading meets the damage again, after the sweeps before it.
            raise
    if len(senders) > 1 and wanted not in senders:
        raise InputError(f"holds several sensors; choose one with --topic: {', '.join(senders)}")
    return first or 0, wanted if wanted in senders else next(iter(senders), None)


def _payloads_before_damage(datagrams: Iterable[Datagram]) -> Iterator[bytes]:
    with contextlib.suppress(InputError):
        yield from (datagram.payload for datagram in datagrams)


def _sweeps(
    datagrams: Iterable[Datagram], decoder: Decoder, end: int
) -> Iterator[tuple[int, list[bytes]]]:
    """The time and the packets of each turn that begins before `end`."""
    sweep: list[bytes] = []
    began = last = 0
    for stamp, _, packet in datagrams:
        paused = stamp - last > _PAUSE
        if decoder.starts_sweep(packet) or paused or not sweep:
            if sweep:
                yield began, [*sweep, packet] if decoder.overlaps and not paused else sweep
            if stamp >= end:
                return
            began, sweep = stamp, []
        if len(sweep) == _MAX_SWEEP_PACKETS:
            raise InputError(f"the sensor does not finish a turn in {len(sweep):,} packets")
        sweep.append(packet)
        last = stamp
    if sweep:
        yield began, sweep
