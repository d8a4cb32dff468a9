"""What a dataset is made from, whether files or the simulator."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from mpo_jax.data.sets import ScanSet
from mpo_jax.parallel import cores, ordered_map
from mpo_jax.scans.scan import Scan

Work = TypeVar("Work")
Result = TypeVar("Result")

_WORTH_PROCESSES = 400  # Jobs. Fewer are done before the processes would have started.
_BATCH_BYTES, _BATCH_JOBS = 32 << 20, 16
# A survey scan of millions of points needs up to a gigabyte, so only a few are read at once.
_SURVEY_BYTES, _SURVEYS_AT_ONCE = 30 << 20, 4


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
    """

    categories: tuple[str, ...]
    sets: tuple[ScanSet, ...]
    jobs: Callable[[int], Iterator[Job]]
    size: int | None
    largest: int
    identity: Any
    simulated: bool

    def map(
        self, function: Callable[[Work], Result], work: Iterable[Work]
    ) -> Generator[Result, None, None]:
        """`map_jobs` over a piece of work for each job."""
        return map_jobs(function, work, self.size, self.largest)


def map_jobs(
    function: Callable[[Work], Result], work: Iterable[Work], size: int | None, largest: int
) -> Generator[Result, None, None]:
    """`map` on every core, in the way that suits so many jobs of up to `largest` bytes."""
    most = _SURVEYS_AT_ONCE if largest > _SURVEY_BYTES else None
    if (size or 0) < _WORTH_PROCESSES or cores() == 1:
        yield from ordered_map(function, work, most=most)
        return
    length, work = min(_BATCH_BYTES // max(largest, 1), _BATCH_JOBS) or 1, iter(work)
    batches = iter(lambda: list(itertools.islice(work, length)), [])
    each = functools.partial(_each, function)
    for results in ordered_map(each, batches, processes=True, most=most):
        yield from results


def _each(function: Callable[[Work], Result], batch: list[Work]) -> list[Result]:
    return [function(work) for work in batch]
