"""Whole turns of a spinning LiDAR, from its packets or from clouds that each hold a part."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans.recording import NANOSECONDS
from mpo_jax.scans.scan import Scan

UNJOINED = 8  # So many clouds without a join show that each is a sweep, if only of a sector.

_PAUSE = NANOSECONDS // 4  # Longer than a turn of the slowest sensor, at 5 Hz.
_MAX_SWEEP_PACKETS = 20_000  # A VLS-128 sends 3,800 in a turn at most.
_MAX_TURN_SECONDS = 0.5  # With room for a recorder that is late.
_MOST_OF_A_TURN = 240.0  # Degrees.
_OVERLAP = 15.0  # Degrees that parts may share, as beams that fire together point apart.
_SAMPLE = 1024


class Decoder(Protocol):
    overlaps: bool  # Whether the packet that begins a sweep also ends the one before.

    def starts_sweep(self, packet: bytes) -> bool:
        """Whether this packet, the next in order, begins a new turn."""

    def decode(self, packets: list[bytes]) -> Scan:
        """The points of one turn."""


def cut_turns(
    packets: Iterable[tuple[int, bytes]], decoder: Decoder, end: int
) -> Iterator[tuple[int, list[bytes]]]:
    """The time and the packets of each turn that begins before `end`."""
    sweep: list[bytes] = []
    began = last = 0
    for stamp, packet in packets:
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


class TurnJoiner:
    """Joins one topic's clouds, which must be in the sensor's frame and have a `time`, into turns.

    Clouds are joined only if the arcs that they cover move on round the sensor and add up to a
    turn. A sensor that only sees a sector shows the same arc each time, and is left alone.
    A turn has the time and the position of its first part.

    Attributes:
      has_joined: Whether a turn has been put together yet.
    """

    def __init__(self) -> None:
        self.has_joined = False
        self._parts: list[Scan] = []
        self._centre = self._width = self._turned = self._direction = 0.0

    def add(self, scan: Scan) -> list[Scan]:
        """Takes the next cloud, and returns the sweeps that are now complete, oldest first."""
        if not len(scan.xyz):
            is_part = self.has_joined or len(self._parts) > 1  # Such as open sky or water.
            return [] if is_part else [*self.flush(), scan]
        centre, width = _arc(scan.xyz)
        if width > _MOST_OF_A_TURN:
            return [*self.flush(), scan]
        done = []
        if not self._parts or not self._advance(scan, centre, width):
            done = self.flush()
        self._parts.append(scan)
        self._centre, self._width = centre, width
        count = len(self._parts)
        if count > 1 and self._turned * count / (count - 1) >= 359:  # The next would overlap.
            done = self.flush()
        return done

    def flush(self) -> list[Scan]:
        """What is still held, for when no more clouds follow."""
        parts, self._parts = self._parts, []
        if len(parts) > 1 and self._turned + self._width > _MOST_OF_A_TURN:
            self.has_joined = True
        self._turned = self._direction = 0.0
        return [concatenate(parts)] if self.has_joined and parts else parts

    def _advance(self, scan: Scan, centre: float, width: float) -> bool:
        """Moves on to a cloud's arc, unless that cloud belongs to another turn."""
        first = self._parts[0]
        seconds = abs((scan.time or 0) - (first.time or 0))
        direction = self._direction or (1 if (centre - self._centre) % 360 <= 180 else -1)
        step = (centre - self._centre) * direction % 360
        mean = (width + self._width) / 2
        moves_on = step > max(0.9 * mean - _OVERLAP, 0.1 * mean)
        wraps = self._turned + step >= 360 - step / 4
        if wraps or not moves_on or scan.frame != first.frame or seconds > _MAX_TURN_SECONDS:
            return False
        self._turned, self._direction = self._turned + step, direction
        return True


def concatenate(scans: Sequence[Scan]) -> Scan:
    """The returns of several scans in one frame. All else is the first one's."""
    if len(scans) == 1:
        return scans[0]
    full = [scan for scan in scans if len(scan.xyz)] or scans
    limits = {scan.intensity_limits for scan in full}

    def joined(field: str) -> np.ndarray | None:
        parts = [getattr(scan, field) for scan in full]
        return None if any(part is None for part in parts) else np.concatenate(parts)

    return dataclasses.replace(
        scans[0],
        xyz=np.concatenate([scan.xyz.T for scan in full], axis=1).T,
        intensity=joined("intensity"),
        signal=joined("signal"),
        intensity_limits=limits.pop() if len(limits) == 1 else None,
        grid=None,
    )


def _arc(xyz: np.ndarray) -> tuple[float, float]:
    """The centre and the width, in degrees, of the shortest arc that holds the points."""
    sample = xyz[:: len(xyz) // _SAMPLE | 1]
    azimuths = np.sort(np.degrees(np.arctan2(sample[:, 1], sample[:, 0])))
    gaps = np.diff(azimuths, append=azimuths[0] + 360)
    widest = gaps.argmax()
    width = 360 - float(gaps[widest])
    return float(azimuths[widest]) - width / 2, width
