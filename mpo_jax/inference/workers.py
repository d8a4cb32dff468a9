"""Chooses between threads and processes for predicting."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import jax

from mpo_jax.parallel import map_jobs
from mpo_jax.scans.files import StrPath

Job = TypeVar("Job")
Result = TypeVar("Result")


def map_scans(
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    files: Sequence[StrPath],
    only_files: bool,
) -> Iterator[Result]:
    """`map` on every core, for jobs that read these files and, unless `only_files`, hold scans."""
    # Scans are slow to send to a process, and worker processes would leave a GPU idle.
    size = len(files) if only_files and jax.default_backend() == "cpu" else None
    largest = max(map(os.path.getsize, filter(os.path.isfile, files)), default=0)
    return map_jobs(function, jobs, size, largest)
