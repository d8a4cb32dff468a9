"""From clouds and transforms as they arrive, to the newest whole sweep in the sensor's frame."""

import collections
import dataclasses
from typing import Any, NamedTuple

import numpy as np

from mpo_jax.scans.frames import SensorFrame
from mpo_jax.scans.messages import scan_from_cloud
from mpo_jax.scans.recording import NANOSECONDS
from mpo_jax.scans.scan import Scan
from mpo_jax.scans.transforms import NoTransform, TransformTree, frame_name, header_stamp
from mpo_jax.scans.turns import UNJOINED, TurnJoiner

TF_WAIT = 0.3  # Seconds that a cloud may wait for its pose.
_MAX_PARTS = 512  # Of one turn.
_NO_POINTS = np.empty((0, 3), np.float32)


class Arrival(NamedTuple):
    """A PointCloud2, and the steady clock's seconds when it came."""

    cloud: Any
    seconds: float


class Sweeps:
    """Holds a cloud only while its pose or the rest of its turn is missing.

    Attributes:
      skipped: How many sweeps gave way to a newer one.
      header: The header of the sweep that `newest` last gave or failed on; of a turn's first part.
      arrived: When the last cloud of that sweep came.
    """

    def __init__(self, frame: str | None = None) -> None:
        self.skipped, self.arrived = 0, 0.0
        self.header: Any = None
        self._named_frame = frame
        self._static: dict[str, Any] = {}
        self._waiting: collections.deque[Arrival] = collections.deque(maxlen=_MAX_PARTS)
        self._headers: collections.deque[tuple[float, Any]] = collections.deque(maxlen=_MAX_PARTS)
        self.forget_motion()
        self.forget_clouds()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add_cloud(self, cloud: Any, now: float) -> None:
        """Takes a PointCloud2, without decoding it."""
        self._waiting.append(Arrival(cloud, now))

    def add_tf(self, message: Any, static: bool = False) -> None:
        """Takes a TFMessage."""
        self._tree.add_tf(message, static)
        if static:
            for each in message.transforms:
                self._static.pop(each.child_frame_id, None)  # So that the newest comes last.
                self._static[each.child_frame_id] = message

    def add_odometry(self, message: Any) -> None:
        """Takes an Odometry message, which stands in for TF."""
        self._tree.add_odometry(message)

    def forget_motion(self) -> None:
        """Keeps only the static transforms, which are sent once. For when time goes back."""
        self._tree = TransformTree()
        for message in self._static.values():
            self._tree.add_tf(message, static=True)
        self._choose_frame_anew()

    def forget_clouds(self) -> None:
        """Drops the clouds that are held."""
        self._waiting.clear()
        self._joiner, self._unjoined = TurnJoiner(), 0

    def expect_parts(self) -> None:
        """Tries joining again, as a sweep that was unfit may have been a part of a turn."""
        self._unjoined = 0

    def newest(self, now: float) -> Scan | None:
        """The newest sweep that has become complete, if any. Its `time` is its stamp's.

        Raises:
          InputError: If a cloud cannot be decoded, or TF has not placed it in time.
        """
        if len(self._tree) != self._links:  # The sensor's link may come after the first clouds.
            self._choose_frame_anew()
        count = len(self._waiting)
        while count and not self._is_due(self._waiting[count - 1], now):
            count -= 1
        due = [self._waiting.popleft() for _ in range(count)]
        if self._is_each_a_sweep():
            self.skipped += len(due[:-1])
            del due[:-1]
        sweeps = [sweep for arrival in due for sweep in self._join(self._decode(arrival))]
        if not sweeps:
            return None
        self.skipped += len(sweeps) - 1
        headers = (header for time, header in reversed(self._headers) if time == sweeps[-1].time)
        self.header = next(headers, self.header)
        return sweeps[-1]

    def _choose_frame_anew(self) -> None:
        self._frame, self._links = SensorFrame(self._tree, self._named_frame), len(self._tree)

    def _is_due(self, arrival: Arrival, now: float) -> bool:
        header = arrival.cloud.header
        try:
            self._frame.place(
                Scan(_NO_POINTS, frame=frame_name(header.frame_id)), header_stamp(header)
            )
        except NoTransform:
            return now - arrival.seconds > TF_WAIT
        except ValueError:  # Waiting will not help, and decoding will name the cause.
            pass
        return True

    def _decode(self, arrival: Arrival) -> Scan:
        self.header, self.arrived = arrival.cloud.header, arrival.seconds
        stamp = header_stamp(self.header)
        time = stamp / NANOSECONDS or arrival.seconds  # Some drivers leave the stamp at 0.
        self._headers.append((time, self.header))
        return dataclasses.replace(
            self._frame.place(scan_from_cloud(arrival.cloud), stamp), time=time
        )

    def _is_each_a_sweep(self) -> bool:
        return not self._joiner.has_joined and self._unjoined >= UNJOINED

    def _join(self, scan: Scan) -> list[Scan]:
        """The joiner would hold a sector until the next one, so it is left out once it can be."""
        if self._is_each_a_sweep():
            return [scan]
        done = self._joiner.add(scan)
        is_whole = len(scan.xyz) and done and done[-1] is scan
        self._unjoined += UNJOINED if is_whole else len(done)
        return done + self._joiner.flush() if self._is_each_a_sweep() else done
