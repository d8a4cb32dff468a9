"""What the readers of recordings share: the clock, a stretch of it, and a summary.

There is one clock. Times are the recorder's, and relative seconds count from the recording's
first message or packet of any kind, as in `rosbag play --start`.
"""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mpo_jax.errors import InputError
from mpo_jax.scans.scan import Scan

NANOSECONDS = 1_000_000_000
EARLIEST, LATEST = -(2**63), 2**63 - 1
_UNIX_TIME = 1e8  # Seconds: three years is no drive, and 1973 had no LiDAR.
# How far past the last message a stretch may end: people round up, and the last sweep lasts too.
END_SLACK = 2 * NANOSECONDS


@dataclasses.dataclass(frozen=True)
class Stretch:
    """Every `stride`-th sweep with `start` <= time < `end`: relative seconds, or Unix time."""

    start: float | None = None
    end: float | None = None
    stride: int = 1

    def __post_init__(self) -> None:
        if not all(0 <= value < math.inf for value in (self.start or 0, self.end or 0)):
            raise InputError(
                f"start and end must be seconds from 0 up, not {self.start}, {self.end}"
            )
        if self.stride < 1:
            raise InputError(f"stride must be a whole number from 1 up, not {self.stride}")

    def bounds(self, first: int, last: int = LATEST) -> tuple[int, int]:
        """Both ends in nanoseconds; refuses those outside a recording from `first` to `last`."""

        def stamp(seconds: float | None, default: int) -> int:
            if seconds is None:
                return default
            origin = first if seconds < _UNIX_TIME else 0
            # A sweep's `time` is its stamp rounded to a float; given back, it must mean that sweep.
            return min(origin + round(seconds * 1e6) * 1000 - 1000, LATEST - 1)

        start, end = stamp(self.start, EARLIEST), stamp(self.end, LATEST)
        if start > end:
            raise InputError(f"the stretch starts at {self.start} s, after its end at {self.end} s")
        late = start > last or last + END_SLACK < end < LATEST
        if late or EARLIEST < start < first - END_SLACK or end < first - END_SLACK:
            ends = [("from", self.start), ("to", self.end)]
            asked = " ".join(f"{word} {value:.13g} s" for word, value in ends if value is not None)
            lasts = f" and lasts {(last - first) / NANOSECONDS:.1f} s" if last < LATEST else ""
            raise InputError(
                f"the stretch {asked} reaches {'beyond the end' if late else 'before the start'} "
                f"of the recording, which begins at Unix time {first / NANOSECONDS:.1f}{lasts}"
            )
        return start, end


@dataclasses.dataclass(frozen=True)
class Topic:
    """A topic of a bag, or the packets of one sender in a capture.

    Attributes:
      name: What `--topic` calls it.
      type: Its message type, or whose packets these are.
      count: How many messages or packets it has.
      frame: The frame of its first message, if it has sweeps and names one.
      has_sweeps: Whether sweeps can be read from it.
    """

    name: str
    type: str
    count: int
    frame: str | None = None
    has_sweeps: bool = False


@dataclasses.dataclass(frozen=True)
class Summary:
    """What a recording holds.

    Attributes:
      topics: Those with messages, by name.
      first_stamp: The time of its first message, in nanoseconds: zero on the relative clock.
      last_stamp: The time of its last.
      files: The files that hold its messages, in order.
      choose: Takes a `topic` as users give it, or None, and returns the names of the topics that
        reading would use. It refuses what reading would refuse, without naming the file.
    """

    topics: tuple[Topic, ...]
    first_stamp: int
    last_stamp: int
    files: tuple[Path, ...]
    choose: Callable[[str | None], list[str]] = dataclasses.field(repr=False, compare=False)

    @property
    def first(self) -> float:
        """The Unix time of the first message."""
        return self.first_stamp / NANOSECONDS

    @property
    def last(self) -> float:
        """The Unix time of the last message."""
        return self.last_stamp / NANOSECONDS

    def span(self, start: float | None = None, end: float | None = None) -> tuple[int, int]:
        """The nanoseconds `low <= stamp < high` that a stretch reads; refuses one outside."""
        low, high = Stretch(start, end).bounds(self.first_stamp, self.last_stamp)
        return max(low, self.first_stamp), min(high, self.last_stamp + 1)


def timed(scan: Scan, stamp: int, first: int, **place: Any) -> Scan:
    """The scan with its time in a recording that begins at `first`, and any fields of its place."""
    return dataclasses.replace(
        scan, time=stamp / NANOSECONDS, elapsed=(stamp - first) / NANOSECONDS, **place
    )
