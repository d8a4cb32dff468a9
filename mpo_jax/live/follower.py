"""What the node answers and how it says it fares, with no ROS in it.

Every `now` is a steady clock's seconds, so that no timeout hangs on a clock that can jump or stop.
"""

import collections
import dataclasses
import enum
import math
from typing import Any, NamedTuple

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.inference.model import Model
from mpo_jax.inference.stream import MAX_GAP, Update
from mpo_jax.live.sweeps import Sweeps
from mpo_jax.scans.intensity import with_recording_scale
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.points import scan_from_columns
from mpo_jax.scans.recording import NANOSECONDS
from mpo_jax.scans.scan import Scan
from mpo_jax.scans.transforms import header_stamp

_SHOWN = 5.0  # Seconds that a passing fault stays in the diagnostics.
_JITTER = 0.25  # Seconds by which stamps may be out of order: more than a turn.
_CLOUD_SIZES = (1 << 18, 2 << 18, 3 << 18)  # One for each buffer; see `arrays.capacity`.


class Level(enum.IntEnum):
    """As in diagnostic_msgs."""

    OK = 0
    WARN = 1
    ERROR = 2
    STALE = 3


class Health(NamedTuple):
    level: Level
    message: str


class Answer(NamedTuple):
    """An update with its sweep's header. One without a label withdraws the one before."""

    update: Update
    header: Any
    level: Level = Level.OK


class _Clock:
    """Watches a series of stamps. A stamp of 0 is no time."""

    def __init__(self) -> None:
        self._stamp = 0
        self.moved = self.read = 0.0

    def jump(self, stamp: int, now: float) -> float:
        """The seconds by which it has jumped since the last reading, or 0."""
        step = (stamp - self._stamp) / NANOSECONDS if stamp and self._stamp else 0.0
        has_jumped = step < -_JITTER or step > now - self.moved + MAX_GAP
        if stamp != self._stamp or not stamp:
            self._stamp, self.moved = stamp, now
        self.read = now
        return step if has_jumped else 0.0


class Follower:
    """Follows one sensor. Hand it each message, and call `step` when none is left to hand over.

    Args:
      model: The model, whose view may be for another sensor.
      options: Its `topic` names the sensor in messages; `frame` and `intensity_max` count too.
      timeout: Seconds without a sweep after which the answer is withdrawn.
      votes: As for `Model.stream`.
      check: As for `Model.stream`.

    Attributes:
      sweeps: Takes the transforms.
    """

    def __init__(
        self,
        model: Model,
        options: ReadOptions,
        timeout: float = 1.0,
        votes: int | None = None,
        check: bool = True,
    ) -> None:
        if not 0 < timeout < math.inf:
            raise InputError(f"timeout must be a positive number of seconds, not {timeout}")
        self.model, self.sweeps = model, Sweeps(options.frame)
        self._stream, self._timeout = model.stream(votes, check=check), timeout
        self._topic = options.topic or "sweep"
        self._limits = (0.0, options.intensity_max) if options.intensity_max else None
        self._scale: float | None = None
        self._stamps, self._ros_clock = _Clock(), _Clock()
        self._counts: collections.Counter[str] = collections.Counter()
        self._answer = Answer(Update(refusal=f"no sweep on {self._topic} yet"), None, Level.STALE)
        self._answered, self._warning, self._warned = -math.inf, "", -math.inf

    def compile(self) -> None:
        """Runs the model on made-up sweeps of each size and form, so that no real one waits."""
        sensor = self.model.view.sensor or get_sensor("hdl32e")
        for size in _CLOUD_SIZES:
            scan = _courtyard(sensor.elevations, size // len(sensor.elevations))
            for grid in (scan.grid, None):
                self.model.probabilities(dataclasses.replace(scan, grid=grid), check=False)

    def add_cloud(self, cloud: Any, now: float) -> None:
        """Takes a PointCloud2."""
        self._counts["clouds"] += 1
        if jump := self._stamps.jump(header_stamp(cloud.header), now):
            self._note_jump(f"the stamps of {self._topic}", jump, now)
            self._stream.reset()
            self.sweeps.forget_clouds()
            if jump < 0:
                self.sweeps.forget_motion()
            if self._answer.update.label:
                self._answered = -math.inf
        self.sweeps.add_cloud(cloud, now)

    def note_lost(self, count: int, now: float) -> None:
        """Takes the number of clouds that never arrived."""
        self._counts["lost"] += count
        self._warn(f"clouds on {self._topic} are lost on the way; see docs/ros.md", now)

    def read_clock(self, stamp: int, now: float) -> None:
        """Takes the time of ROS in nanoseconds, which need not be the sensor's."""
        if jump := self._ros_clock.jump(stamp, now):
            self._note_jump("the clock", jump, now)

    def step(self, now: float) -> Answer | None:
        """What there is to publish: the answer to the newest sweep, or a withdrawal."""
        skipped = self.sweeps.skipped
        try:
            update = self._classify(now)
        except Exception as error:  # Whatever a message holds, the next one gets its turn.
            update = Update(refusal=self._cause(error))
        if self.sweeps.skipped > skipped and now - self._warned > _SHOWN:
            self._warn("skipped sweeps to take the newest", now)
        if update is None:
            is_stale = self._answer.level != Level.STALE and now - self._answered > self._timeout
            return self.withdraw(self._silence(now)) if is_stale else None
        self._counts["refused" if update.refusal else "classified"] += 1
        if update.refusal:
            self._warn(f"refused a sweep: {update.refusal}", now)
            self.sweeps.expect_parts()
        level = Level.ERROR if update.refusal else Level.OK
        self._answer, self._answered = Answer(update, self.sweeps.header, level), now
        return self._answer

    def withdraw(self, cause: str) -> Answer:
        """The answer that says that there is none."""
        self._answer = Answer(Update(refusal=cause), self._answer.header, Level.STALE)
        return self._answer

    def report(self, error: Exception, now: float) -> None:
        """Shows an error from outside `step`, such as a message that ROS could not convert."""
        self._warn(f"passed over a message ({type(error).__name__}: {error})", now)

    def health(self, now: float) -> Health:
        """Why there is no answer, or else what went wrong lately."""
        if cause := self._answer.update.refusal:
            return Health(self._answer.level, cause)
        if now - self._warned <= _SHOWN:
            return Health(Level.WARN, self._warning)
        return Health(Level.OK, "classifying")

    def values(self) -> dict[str, object]:
        """The standing answer, and the counts since the start."""
        update, header, _ = self._answer
        counts = ("clouds", "classified", "refused", "lost", "clock_jumps")
        return {
            "category": update.label or "",
            "unsmoothed": update.unsmoothed or "",
            "stamp": f"{header.stamp.sec}.{header.stamp.nanosec:09}" if header else "",
            **{name: self._counts[name] for name in counts},
            "skipped": self.sweeps.skipped,
            "simulated_model": self.model.simulated,
        }

    def _classify(self, now: float) -> Update | None:
        if (scan := self.sweeps.newest(now)) is None:
            return None
        if (still := self._stamps.read - self._stamps.moved) > self._timeout:
            raise InputError(f"its stamp has stood still for {still:.0f} s; check the driver")
        self._scale = self._scale or next(with_recording_scale([scan], None)).recording_scale
        limits = self._limits or scan.intensity_limits
        return self._stream.update(
            dataclasses.replace(
                scan, source=self._topic, recording_scale=self._scale, intensity_limits=limits
            )
        )

    def _cause(self, error: Exception) -> str:
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return f"{self._topic}: {cause.removeprefix(f'{self._topic}: ')}"

    def _silence(self, now: float) -> str:
        if self._answered == -math.inf:
            return self._warning
        what = "message" if now - self._stamps.read > self._timeout else "whole sweep"
        return f"no {what} on {self._topic} for over {self._timeout:g} s"

    def _note_jump(self, clock: str, seconds: float, now: float) -> None:
        self._counts["clock_jumps"] += 1
        self._warn(f"{clock} jumped {'back' if seconds < 0 else 'ahead'} {abs(seconds):.1f} s", now)

    def _warn(self, message: str, now: float) -> None:
        self._warning, self._warned = message, now


def _courtyard(elevations: tuple[float, ...], columns: int) -> Scan:
    """An organized sweep from 2 m above level ground, within a wall that is 10 to 20 m away."""
    azimuth = np.linspace(np.pi, -np.pi, columns, endpoint=False)
    slope = np.tan(np.radians(np.clip(elevations, -80, 80)))[:, None]
    distance = np.minimum(15 + 5 * np.sin(3 * azimuth), 2 / np.maximum(-slope, 1e-3))
    xyz = distance * np.cos(azimuth), distance * np.sin(azimuth), distance * slope
    intensity = distance.astype(np.float32)
    return scan_from_columns([*xyz, intensity], "a made-up sweep")
