"""The main job: from a config to trained and tested folds in a run folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from mpo_jax.data.sets import Fold, FoldId, fold_count, make_fold, parse_fold
from mpo_jax.errors import InputError
from mpo_jax.jobs.config import Experiment
from mpo_jax.jobs.datasets import find_dataset, load_dataset, prepare
from mpo_jax.jobs.fitting import Fitter, make_fitters
from mpo_jax.jobs.fold import train_fold
from mpo_jax.jobs.report import write_report
from mpo_jax.jobs.workdir import (
    check_workdir,
    claim_workdir,
    decisive_settings,
    default_workdir,
)
from mpo_jax.progress import SILENT, Progress
from mpo_jax.runs.folder import Run
from mpo_jax.runs.results import summarize
from mpo_jax.storage import fingerprint, write_json
from mpo_jax.training.side_by_side import run_folds
from tfds_builders.base import ScanBuilder


def train(
    config: ConfigDict | Mapping[str, Any] | str | Path,
    workdir: str | os.PathLike[str] | None = None,
    fold: FoldId = 0,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """Prepares the data, then trains and tests. Called again, it resumes where it stopped.

    Args:
      config: A config, or the name or path of one.
      workdir: The run folder; by default, one under runs/ that only this config and data use.
      fold: A number from 0, "all", or "final" for a model to deploy.
      progress: Told how the work goes.

    Returns:
      What results.json holds, the run folder as "workdir", and its page as "report".
      Across hosts, processes other than 0 write nothing and return an empty dict.
    """
    experiment, fold = Experiment.of(config), parse_fold(fold)
    return train_on(find_dataset(experiment, progress), experiment, workdir, fold, progress)


def train_on(
    builder: ScanBuilder,
    experiment: Experiment,
    workdir: str | os.PathLike[str] | None,
    fold: FoldId,
    progress: Progress,
) -> dict[str, Any]:
    """As `train`, once the experiment's scans have been listed."""
    sets, categories = builder.source.sets, builder.source.categories
    wanted = range(fold_count(sets)) if fold == "all" else [fold]
    folds = {k: make_fold(sets, categories, k) for k in wanted}
    run = Run(Path(workdir or default_workdir(experiment, builder.dataset_name)).expanduser())
    if jax.process_index() == 0:
        check_workdir(run, experiment, builder.dataset_name)

    about = prepare(builder, progress)
    if jax.process_count() > 1:
        return _train_across_hosts(experiment, builder, run, folds, progress)
    left = len(folds.keys() - run.finished_folds())
    dataset = load_dataset(builder, experiment, progress) if left else None
    claim_workdir(run, experiment, about)
    return _train_folds(
        run, folds, make_fitters(experiment, dataset, left) if dataset else [], progress
    )


def _train_folds(
    run: Run, folds: dict[FoldId, Fold], fitters: list[Fitter], progress: Progress
) -> dict[str, Any]:
    def publish() -> dict[str, Any]:
        with run.lock():
            write_json(run.results_file, results := summarize(run))
        return results

    def work(fitter: Fitter, fold: FoldId, progress: Progress) -> None:
        with run.lock(fold):  # Another process may be training this fold, and then finish it.
            if not run.result_file(fold).exists():
                train_fold(fitter, run, fold, folds[fold], progress)
        publish()

    progress.note(f"Run folder: {run.path}")
    if finished := [fold for fold in run.finished_folds() if fold in folds]:
        progress.note(f"Finished already: fold {', '.join(map(str, finished))}")
    if left := [fold for fold in folds if fold not in finished]:
        run_folds(work, left, fitters, progress)
    results = publish()
    report = write_report(run, progress=progress)
    return {**results, "workdir": str(run.path), "report": str(report)}


def _train_across_hosts(
    experiment: Experiment,
    builder: ScanBuilder,
    run: Run,
    folds: dict[FoldId, Fold],
    progress: Progress,
) -> dict[str, Any]:
    from mpo_jax.training.hosts import TeamTrainer, check_same_job

    if not experiment.model.is_network:
        raise InputError(f"{experiment.model.name} is fitted on one host; start a single process")
    dataset = load_dataset(builder, experiment, progress)
    check_same_job(fingerprint([decisive_settings(experiment), dataset.sets.tolist()]))
    (fitter,) = make_fitters(experiment, dataset, 1)
    assert isinstance(fitter.trainer, TeamTrainer)
    if jax.process_index() > 0:
        fitter.trainer.follow()
        return {}
    claim_workdir(run, experiment, dataset.about)
    results = _train_folds(run, folds, [fitter], progress)
    fitter.trainer.dismiss()
    return results
