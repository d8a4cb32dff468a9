"""What a dataset is made from, whether files or the simulator."""

import dataclasses
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from mpo_jax.data.sets import ScanSet
from mpo_jax.parallel import map_jobs
from mpo_jax.scans.scan import Scan

Work = TypeVar("Work")
Result = TypeVar("Result")


class Job(NamedTuple):
    """A piece of a set that any thread or process can read.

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
      largest: Roughly the bytes of the largest job that is no sweep.
      identity: JSON values that change whenever the scans do.
      simulated: Whether any scan is simulated.
      outline: Stands for the files' sets and sizes, wherever they lie. Empty without files.
      passed_over: A line that counts the files that are no scans, if there are any.
    """

    categories: tuple[str, ...]
    sets: tuple[ScanSet, ...]
    jobs: Callable[[int], Iterator[Job]]
    size: int | None
    largest: int
    identity: Any
    simulated: bool
    outline: str = ""
    passed_over: str = ""

    def all_jobs(self) -> Iterator[tuple[int, Job]]:
        """Every job with the index of its set, set by set."""
        return ((index, job) for index in range(len(self.sets)) for job in self.jobs(index))

    def map(
        self, function: Callable[[Work], Result], work: Iterable[Work]
    ) -> Generator[Result, None, None]:
        """`map_jobs` over a piece of work for each job."""
        return map_jobs(function, work, self.size, self.largest)
