"""What a dataset is made from, whether files or the simulator."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from mpo_jax.data.sets import ScanSet
from mpo_jax.scans.scan import Scan


class Job(NamedTuple):
    """A piece of a set that any thread can read.

    Attributes:
      scans: Reads or simulates its scans: usually one.
      drive: Jobs of one set with the same number follow each other in time.
      is_sweep: Whether it comes from a recording, where a bad sweep is skipped and not an error.
    """

    scans: Callable[[], Iterable[Scan]]
    drive: int = 0
    is_sweep: bool = False


@dataclasses.dataclass(frozen=True)
class Source:
    """Labelled scans that have been found but not yet read.

    Attributes:
      categories: Their names, by label.
      sets: By category, then in natural order.
      jobs: Gives the jobs of the set with that index, in the order of driving.
      size: How many jobs there are in all; None if recordings make that unknown.
      identity: JSON values that change whenever the scans do.
      simulated: Whether any scan is simulated.
    """

    categories: tuple[str, ...]
    sets: tuple[ScanSet, ...]
    jobs: Callable[[int], Iterator[Job]]
    size: int | None
    identity: Any
    simulated: bool
