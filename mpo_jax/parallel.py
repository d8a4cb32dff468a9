"""Work on every core."""

import collections
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_STARTING = threading.Lock()


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on every core, with only a few items under way, so that memory stays flat.

    It uses threads, since reading and projecting release the GIL. The spare one keeps the cores
    busy while another waits for the disk or for `in_process`.
    """
    workers = cores() + 1
    pool = ThreadPoolExecutor(workers)
    pending: collections.deque[Future[Result]] = collections.deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_process(function: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
    """Calls a function that holds the GIL in one of a pool of processes, and waits for it."""
    with _STARTING:
        pool = _processes()
    return pool.submit(function, *args, **kwargs).result()


@functools.cache
def _processes() -> Executor:
    import loky  # Unlike multiprocessing, it needs no `__main__` guard in the user's script.

    # An idle process ends by itself, also when a kill has left it without its parent.
    return loky.ProcessPoolExecutor(cores(), timeout=10, env={"OPENBLAS_NUM_THREADS": "1"})
