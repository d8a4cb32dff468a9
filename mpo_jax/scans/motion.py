"""A bag's transforms, odometry and satellite fixes, read a little ahead of its sweeps."""

import bisect
import collections
import math
from collections.abc import Iterator

from mpo_jax.scans.bags.bag import Bag, Message
from mpo_jax.scans.messages import TF, deserialize
from mpo_jax.scans.recording import LATEST, NANOSECONDS
from mpo_jax.scans.transforms import MAX_GAP, TransformTree

_ODOMETRY, _FIX = "nav_msgs/msg/Odometry", "sensor_msgs/msg/NavSatFix"
_AHEAD = NANOSECONDS  # The pose that follows a sweep is recorded within this time.
_MAX_FIXES = 4096


class Motion:
    """Where the sensor is. Of several odometry or fix topics, the first by name counts.

    Attributes:
      tree: The transforms around the time of the message that `messages` gave last.
    """

    def __init__(self, bag: Bag) -> None:
        self.tree = TransformTree()
        self._bag = bag
        self._fixes: collections.deque[tuple[int, float, float]]
        self._fixes = collections.deque(maxlen=_MAX_FIXES)
        self._kinds = {
            name: TF
            for name, kind in bag.types.items()
            if kind in (TF, "tf/msg/tfMessage") and name.rpartition("/")[2] in ("tf", "tf_static")
        }
        for kind in (_ODOMETRY, _FIX):
            names = sorted(name for name in bag.types if bag.types[name] == kind)
            if len(names) > 1:
                counts = bag.counts()
                names = [name for name in names if counts.get(name)]
            self._kinds |= dict.fromkeys(names[:1], kind)

    def messages(self, topic: str, start: int, end: int) -> Iterator[Message]:
        """A topic's messages from before `start` to after `end`, once their poses are known."""
        start, end = max(start - MAX_GAP, self._bag.first), min(end + 2 * _AHEAD, LATEST)
        static = [name for name in self._kinds if name.endswith("tf_static")]
        for message in self._bag.messages(static, end=start + MAX_GAP):
            self._take(message)
        delay = _AHEAD if self._kinds.keys() - static else 0
        held: collections.deque[Message] = collections.deque()
        for message in self._bag.messages([topic, *self._kinds], start, end):
            while held and held[0].stamp + delay < message.stamp:
                yield held.popleft()
            if message.topic != topic:
                self._take(message)
            elif delay:
                held.append(message)
            else:
                yield message
        yield from held

    def coordinates(self, stamp: int) -> tuple[float, float] | tuple[None, None]:
        """Latitude and longitude at a time of the recorder, between the fixes around it."""
        fixes = self._fixes
        i = bisect.bisect_left(fixes, (stamp,))
        around = [fixes[j] for j in (i - 1, i) if 0 <= j < len(fixes)]
        if len(around) == 2 and around[1][0] - around[0][0] <= MAX_GAP:
            (began, north, east), (ended, next_north, next_east) = around
            share = (stamp - began) / (ended - began)
            east += share * math.remainder(next_east - east, 360)
            return north + share * (next_north - north), math.remainder(east, 360)
        near = (fix[1:] for fix in around if abs(fix[0] - stamp) <= _AHEAD)
        return next(near, (None, None))

    def _take(self, message: Message) -> None:
        kind = self._kinds[message.topic]
        content = deserialize(message, kind)
        if kind == TF:
            self.tree.add_tf(content, static=message.topic.endswith("tf_static"))
        elif kind == _ODOMETRY:
            self.tree.add_odometry(content)
        else:
            north, east = content.latitude, content.longitude
            is_valid = abs(north) <= 90 and abs(east) <= 360 and (north or east)
            if is_valid and content.status.status >= 0:
                self._fixes.append((message.stamp, north, math.remainder(east, 360)))
