"""The sweeps of a ROS bag: decoded, brought into the sensor's frame, joined and merged."""

import collections
import contextlib
import functools
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans.bags.bag import Bag
from mpo_jax.scans.bags.open import open_bag
from mpo_jax.scans.files import bag_storage
from mpo_jax.scans.frames import SensorFrame
from mpo_jax.scans.motion import Motion
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.recording import NANOSECONDS, Stretch, Summary, Topic, timed
from mpo_jax.scans.scan import Scan
from mpo_jax.scans.topics import choose_topics, clouds, first_frame, kind_of
from mpo_jax.scans.transforms import NoTransform, transformed
from mpo_jax.scans.turns import UNJOINED, TurnJoiner, concatenate

_MAX_UNPLACED = 300  # Clouds that may come before TF has begun.
_MAX_APART = 0.11  # Seconds between sweeps that are merged: half a turn at 5 Hz.

# Its time in seconds, and a function that decodes it, or gives None if TF cannot place it.
_Sweep = tuple[float, Callable[[], Scan | None]]


def read(path: Path, stretch: Stretch, options: ReadOptions) -> Iterator[Scan]:
    """Each sweep of the chosen topic, at the time when it was recorded."""
    bag = open_bag(path)
    first, *rest = choose_topics(bag.types, options.topic)
    start, end = stretch.bounds(bag.first, bag.last)
    main = _Sensor(path, bag, first, options.frame, start, end)
    others = [_Sensor(path, bag, topic, options.frame, start, end) for topic in rest]
    with contextlib.ExitStack() as stack:
        for sensor in (main, *others):
            stack.callback(sensor.close)
        for _, decode in itertools.islice(main.sweeps, 0, None, stretch.stride):
            if (scan := decode()) is not None:
                parts = (other.seen_from(scan, main) for other in others)
                yield concatenate([scan, *filter(None, parts)])
    for sensor in (main, *others):
        sensor.report_unplaced()


def summarize(path: Path) -> Summary:
    """What the bag holds, from its index and the first message of each LiDAR topic."""
    bag = open_bag(path)
    counts, topics = bag.counts(), []
    for name, kind in sorted(bag.types.items()):
        if counts.get(name):
            has_sweeps, frame = kind_of(name, kind) is not None, None
            with contextlib.suppress(InputError):  # Reading will name the cause.
                frame = first_frame(bag, name) if has_sweeps else None
            topics.append(Topic(name, kind, counts[name], frame, has_sweeps))
    choose = functools.partial(choose_topics, bag.types)
    return Summary(tuple(topics), bag.first, bag.last, tuple(bag_storage(path) or [path]), choose)


class _Sensor:
    """One topic's sweeps within a stretch, which are decoded only on demand."""

    def __init__(
        self, path: Path, bag: Bag, topic: str, frame: str | None, start: int, end: int
    ) -> None:
        self._path, self._topic, self._first = path, topic, bag.first
        self._motion = Motion(bag)
        planar = (name for name, kind in bag.types.items() if kind.endswith("/LaserScan"))
        ignored = {first_frame(bag, name) or "" for name in planar}
        self._frame = SensorFrame(self._motion.tree, frame, ignored)
        self._poses: collections.OrderedDict[float | None, np.ndarray] = collections.OrderedDict()
        self._placed, self._unplaced, self._cause = 0, 0, ""
        self._near: list[_Sweep] = []
        found = clouds(path, bag, topic, self._motion.messages(topic, start, end), end)
        within = itertools.takewhile(lambda cloud: cloud[0] < end, found)
        self.sweeps = _whole_turns(
            (stamp / NANOSECONDS, functools.partial(self._decode, stamp, decode))
            for stamp, decode in within
            if stamp >= start
        )

    def seen_from(self, scan: Scan, main: "_Sensor") -> Scan | None:
        """The sweep that is nearest in time to one of `main`, in that one's frame."""
        time = scan.time or 0
        while (not self._near or self._near[-1][0] < time) and (sweep := next(self.sweeps, None)):
            self._near = [*self._near[-1:], sweep]
        near = [sweep for sweep in self._near if abs(sweep[0] - time) <= _MAX_APART]
        if not near or not (part := min(near, key=lambda sweep: abs(sweep[0] - time))[1]()):
            return None
        try:
            matrix = self._motion.tree.lookup(scan.frame or "", part.frame or "", 0)
        except NoTransform as error:
            raise InputError(f"{self._topic} cannot be merged: {error}") from error
        here, there = main._poses.get(scan.time), self._poses.get(part.time)
        tracks = main._frame.track, self._frame.track
        fixed = tracks[0] and tracks[0][0]
        is_tracked = tracks == ((fixed, scan.frame), (fixed, part.frame))
        if is_tracked and here is not None and there is not None:  # The vehicle moves meanwhile.
            matrix = np.linalg.solve(here, there)
        return transformed(part, matrix, scan.frame)

    def close(self) -> None:
        """Lets go of the sweeps, which refer back to this, so that the bag closes at once."""
        self.sweeps, self._near = iter(()), []

    def report_unplaced(self) -> None:
        """Says how many clouds TF could not place; refuses if that was all of them."""
        if self._unplaced and not self._placed:
            raise InputError(self._cause)
        if self._unplaced:
            logging.getLogger("mpo_jax").warning(
                "%s: left out %d of the clouds: %s", self._path, self._unplaced, self._cause
            )

    def _decode(self, stamp: int, decode: Callable[[], tuple[Scan, int]]) -> Scan | None:
        scan, header_stamp = decode()
        if len(scan.xyz):
            try:
                scan = self._frame.place(scan, header_stamp)
            except NoTransform as error:
                self._unplaced, self._cause = self._unplaced + 1, str(error)
                if self._unplaced > _MAX_UNPLACED and not self._placed:
                    raise
                return None
            self._placed += 1
        position = None
        # A sensor may stamp its clouds with the time since it was switched on.
        pose = self._frame.pose(scan.frame, header_stamp or stamp, stamp) if self._placed else None
        if pose is not None:
            self._poses[stamp / NANOSECONDS], position = pose, tuple(pose[:3, 3].tolist())
            if len(self._poses) > 1024:
                self._poses.popitem(last=False)
        latitude, longitude = self._motion.coordinates(stamp)
        return timed(
            scan, stamp, self._first, position=position, latitude=latitude, longitude=longitude
        )


def _whole_turns(parts: Iterable[_Sweep]) -> Iterator[_Sweep]:
    """Joins the parts of each turn. Once the messages prove to be sweeps, none is decoded here."""

    def ready(scans: list[Scan]) -> list[_Sweep]:
        return [(scan.time or 0, functools.partial(lambda scan: scan, scan)) for scan in scans]

    joiner, parts, unjoined = TurnJoiner(), iter(parts), 0
    for _, decode in parts:
        if (scan := decode()) is not None:
            done = joiner.add(scan)
            yield from ready(done)
            unjoined += sum(len(sweep.xyz) > 0 for sweep in done)
            is_whole = len(scan.xyz) and done and done[-1] is scan
            if not joiner.has_joined and (is_whole or unjoined >= UNJOINED):
                break
    yield from ready(joiner.flush())
    yield from parts
