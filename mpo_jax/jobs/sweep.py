"""Trains a config at every combination of some settings."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mpo_jax.data.sets import FoldId
from mpo_jax.errors import InputError
from mpo_jax.jobs.config import Config, Experiment, get_config
from mpo_jax.progress import Progress
from mpo_jax.report.sweep import SweepTable, sweep_files
from mpo_jax.storage import fingerprint

MAX_RUNS = 10_000


def sweep(
    config: Config,
    values: Mapping[str, Sequence[Any]],
    folder: Path | None,
    fold: FoldId,
    progress: Progress,
) -> tuple[SweepTable, list[Path]]:
    """Trains every combination, and writes their table. Called again, it resumes.

    Args:
      config: What the runs share.
      values: Those to try, by dotted key.
      folder: Holds the runs and the table. By default it is runs/, where the table gets a name
        that only these runs give it.
      fold: As for `train`.
      progress: Told how the work goes.
    """
    runs = _combinations(get_config(config), values)
    experiments = [experiment for _, experiment in runs]
    name = fingerprint([fold, [experiment.settings() for experiment in experiments]])
    page = folder / "sweep.html" if folder else Path("runs", f"sweep-{name}.html")
    sweep_files(page)
    results = train_all(experiments, page.parent, fold, progress)
    if not all(results):  # Across hosts, only process 0 has them.
        return SweepTable([], [], False), []
    table = SweepTable.of([point for point, _ in runs], results, fold)
    return table, table.save(page)


def train_all(
    experiments: Sequence[Experiment], folder: Path, fold: FoldId, progress: Progress
) -> list[dict[str, Any]]:
    """The results of `train` for each, in a run folder of its own under `folder`."""
    from mpo_jax.jobs.datasets import DatasetCache
    from mpo_jax.jobs.train import train
    from mpo_jax.jobs.workdir import default_workdir

    cache = DatasetCache()
    builders = [cache.builder(experiment, progress) for experiment in experiments]
    for builder in builders:
        _ = builder.source  # Missing data stops the work before the first run, not hours later.
    names = [builder.dataset_name for builder in builders]
    results = {}
    # The runs on one dataset follow each other, so that it is loaded once.
    for number, i in enumerate(sorted(range(len(names)), key=lambda i: names.index(names[i])), 1):
        progress.note(f"Run {number} of {len(names)}")
        workdir = folder / default_workdir(experiments[i], names[i]).name
        results[i] = train(experiments[i], workdir, fold, progress, cache)
    return [results[i] for i in range(len(names))]


def _combinations(
    config: Config, values: Mapping[str, Sequence[Any]]
) -> list[tuple[dict[str, Any], Experiment]]:
    """Each combination of the values, with its checked experiment."""
    if (count := math.prod(map(len, values.values()))) > MAX_RUNS:
        raise InputError(f"--sweep gives {count:,} runs, and the limit is {MAX_RUNS:,}")
    runs: dict[str, tuple[dict[str, Any], Experiment]] = {}
    for chosen in itertools.product(*values.values()):
        point = dict(zip(values, chosen, strict=True))
        experiment = Experiment.of(config, point)
        # Two spellings, such as 1e-3 and 0.001, may mean one run, which must not count twice.
        runs.setdefault(fingerprint(experiment.settings()), (point, experiment))
    return list(runs.values())
