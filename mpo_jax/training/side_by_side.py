"""Runs folds side by side: a thread each, over the cores of a CPU or over several devices."""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import TypeVar

import jax
import numpy as np

from mpo_jax.data.sets import FoldId
from mpo_jax.parallel import cores
from mpo_jax.progress import Progress
from mpo_jax.training.loader import DataLoader

Worker = TypeVar("Worker")


def make_loaders(images: np.ndarray, labels: np.ndarray, folds: int) -> list[DataLoader]:
    """One for each fold that can run at a time. Those on one device share the data and the code."""
    devices = jax.local_devices()
    if jax.process_count() > 1 or folds < len(devices):
        return [DataLoader(images, labels)]
    loaders = [DataLoader(images, labels, [device]) for device in devices]
    # A second fold runs while the first one saves. On a CPU, more also fill the cores' pauses.
    each = max(cores() // len(devices), 1) if devices[0].platform == "cpu" else 2
    return (loaders * each)[:folds]


def run_folds(
    work: Callable[[Worker, FoldId, Progress], None],
    folds: Sequence[FoldId],
    workers: Sequence[Worker],
    progress: Progress,
) -> None:
    """Gives each fold the next free worker. An error in one fold, or Ctrl-C, stops them all."""
    if len(workers) <= 1:
        for fold in folds:
            work(workers[0], fold, progress)
        return
    free: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        free.put(worker)
    stoppable = _Stoppable(progress)

    def run(fold: FoldId) -> None:
        worker = free.get()
        try:
            work(worker, fold, stoppable)
        finally:
            free.put(worker)

    pool = ThreadPoolExecutor(len(workers))
    try:
        for ended in wait([pool.submit(run, f) for f in folds], return_when=FIRST_EXCEPTION).done:
            ended.result()
    finally:
        stoppable.stopped.set()
        pool.shutdown(cancel_futures=True)


class _Stoppable(Progress):
    """Ends a thread's work at its next report of progress."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self.stopped = progress, threading.Event()

    def note(self, text: str) -> None:
        self._progress.note(text)

    @contextlib.contextmanager
    def task(self, title: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
        def checked(amount: int) -> None:
            if self.stopped.is_set():
                raise CancelledError
            advance(amount)

        with self._progress.task(title, total, unit) as advance:
            yield checked
