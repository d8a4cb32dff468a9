"""Work on every core."""

import collections
import contextlib
import functools
import gc
import itertools
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_PROCESSES = 400  # Jobs. Fewer are done before the processes would have started.
_FEW_THREADS = 5  # They fit any container, and asking for its limit takes as long as a scan.
_BATCH_BYTES, _BATCH_JOBS = 32 << 20, 16
# A survey scan of millions of points needs up to a gigabyte, so only a few are read at once.
_SURVEY_BYTES, _SURVEYS_AT_ONCE = 30 << 20, 4

_worker: dict[str, Callable[..., Any]] = {}  # Filled in a worker process alone.


def cores() -> int:
    """How many cores this process may use, within a container's limit."""
    import loky

    return loky.cpu_count()


def ordered_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    processes: bool = False,
    most: int | None = None,
) -> Generator[Result, None, None]:
    """`map` on every core, with only a few items under way, so that memory stays flat.

    joblib's generator would not do: it runs ahead of a slow consumer without limit.

    Args:
      function: The work. Each process gets it once, so it may hold a model.
      items: What to call it with.
      processes: Whether to use processes, which take a second to start and then share no GIL.
        With threads, a spare one keeps the cores busy while another waits for the disk.
      most: The most calls to make at once, where each needs much memory.
    """
    workers = min(most or sys.maxsize, (os.cpu_count() or 1) + 1)
    if processes or workers > _FEW_THREADS:
        workers = min(workers, cores() + (not processes))
    pending: collections.deque[Future[Result]] = collections.deque()
    with _processes(workers, function) if processes else _threads(workers) as pool:
        for item in items:
            pending.append(pool.submit(_call_in_worker if processes else function, item))
            if len(pending) > 2 * workers + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def map_jobs(
    function: Callable[[Item], Result], work: Iterable[Item], size: int | None, largest: int
) -> Generator[Result, None, None]:
    """`map` on every core, in the way that suits so many jobs of up to `largest` bytes."""
    most = _SURVEYS_AT_ONCE if largest > _SURVEY_BYTES else size
    if (size or 0) < _WORTH_PROCESSES or cores() == 1:
        yield from ordered_map(function, work, most=most)
        return
    length, work = min(_BATCH_BYTES // max(largest, 1), _BATCH_JOBS) or 1, iter(work)
    batches = iter(lambda: list(itertools.islice(work, length)), [])
    each = functools.partial(_each, function)
    for results in ordered_map(each, batches, processes=True, most=most):
        yield from results


def _each(function: Callable[[Item], Result], batch: list[Item]) -> list[Result]:
    return [function(work) for work in batch]


@contextlib.contextmanager
def _threads(workers: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _processes(workers: int, function: Callable[..., Any]) -> Iterator[Executor]:
    import cloudpickle
    import loky  # Unlike multiprocessing, it needs no `__main__` guard in the user's script.

    share = str(max(1, cores() // workers))
    environment = {
        "JAX_PLATFORMS": "cpu",  # Each would otherwise reserve most of a GPU.
        **dict.fromkeys(("PJRT_NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), share),
        # glibc would return each scan's arrays to the system, and fault in the next one's.
        "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
        "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    }
    start = os.getpid(), cloudpickle.dumps(function)  # As bytes, so workers import side by side.
    pool = loky.ProcessPoolExecutor(workers, env=environment, initializer=_start, initargs=start)
    try:
        yield pool
    except BrokenExecutor as error:
        raise ChildProcessError("a worker process was killed; is memory short?") from error
    finally:
        pool.shutdown(kill_workers=True)


def _start(parent: int, function: bytes) -> None:
    """Leaves Ctrl-C to the parent, and ends this worker if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    # Searching JAX's modules for garbage, again and again, would be a fifth of a worker's start.
    gc.disable()
    _worker["function"] = pickle.loads(function)
    gc.freeze()
    gc.enable()
    if jax := sys.modules.get("jax"):
        # Handing a small computation to another thread takes longer than making it. JAX reads
        # this setting from no variable.
        jax.config.update("jax_cpu_enable_async_dispatch", False)


def _call_in_worker(item: Any) -> Any:
    return _worker["function"](item)
