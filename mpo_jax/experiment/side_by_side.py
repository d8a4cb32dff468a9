"""Runs folds side by side: a thread each, over the cores of a CPU or over several devices."""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait

import jax

from mpo_jax.data.dataset import Dataset
from mpo_jax.data.sets import FoldId
from mpo_jax.experiment.config import Experiment
from mpo_jax.experiment.fitting import Fitter, make_trainer
from mpo_jax.parallel import cores
from mpo_jax.progress import Progress


def make_fitters(experiment: Experiment, dataset: Dataset, folds: int) -> list[Fitter]:
    """One for each fold that can run at a time. Those on one device share the data and the code."""
    if not experiment.model.is_network:
        return [Fitter(experiment, dataset, None)]  # The SVM's search uses every core itself.
    devices = jax.local_devices()
    if jax.process_count() > 1 or folds < len(devices):
        return [Fitter(experiment, dataset, make_trainer(experiment, dataset))]
    fitters = [Fitter(experiment, dataset, make_trainer(experiment, dataset, [d])) for d in devices]
    # A step keeps about one core busy. On a GPU, a second fold runs while the first one saves.
    each = max(cores() // len(devices), 1) if devices[0].platform == "cpu" else 2
    return (fitters * each)[:folds]


def run_folds(
    work: Callable[[Fitter, FoldId, Progress], None],
    folds: Sequence[FoldId],
    fitters: Sequence[Fitter],
    progress: Progress,
) -> None:
    """Gives each fold the next free fitter. An error in one fold, or Ctrl-C, stops them all."""
    if len(fitters) == 1:
        for fold in folds:
            work(fitters[0], fold, progress)
        return
    free: queue.SimpleQueue[Fitter] = queue.SimpleQueue()
    for fitter in fitters:
        free.put(fitter)
    stoppable = _Stoppable(progress)

    def run(fold: FoldId) -> None:
        fitter = free.get()
        try:
            work(fitter, fold, stoppable)
        finally:
            free.put(fitter)

    pool = ThreadPoolExecutor(len(fitters))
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
