"""What the readers of recordings share."""

import dataclasses
import math

from mpo_jax.errors import InputError

NANOSECONDS = 1_000_000_000
_UNIX_TIME = 1e8  # Seconds: three years is no drive, and 1973 had no LiDAR.


@dataclasses.dataclass(frozen=True)
class Stretch:
    """The sweeps with `start` <= time < `end`: seconds into a recording, or Unix time."""

    start: float | None = None
    end: float | None = None

    def __post_init__(self) -> None:
        if not all(0 <= value < math.inf for value in (self.start or 0, self.end or 0)):
            raise InputError(
                f"start and end must be seconds from 0 up, not {self.start}, {self.end}"
            )

    def bounds(self, first: int) -> tuple[int, int]:
        """Both ends in nanoseconds on the clock of a recording that begins at `first`."""

        def stamp(seconds: float | None, default: int) -> int:
            if seconds is None:
                return default
            origin = first if seconds < _UNIX_TIME else 0
            # A sweep's `time` is its stamp rounded to a float; given back, it must mean that sweep.
            return min(origin + round(seconds * 1e6) * 1000 - 1000, 2**63 - 1)

        start, end = stamp(self.start, -(2**63)), stamp(self.end, 2**63 - 1)
        if start > end:
            raise InputError(f"the stretch starts at {self.start} s, after its end at {self.end} s")
        return start, end
