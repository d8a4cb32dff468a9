"""The main job: from a config to trained and tested folds in a run folder."""

import os
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from mpo_jax.data.dataset import Dataset
from mpo_jax.data.sets import FINAL, Fold, FoldId, fold_count, make_fold, parse_fold
from mpo_jax.evaluation.filtering import fit_gain
from mpo_jax.evaluation.voting import best_votes, ccr_by_votes
from mpo_jax.geometry.view import View
from mpo_jax.inference.model import Model
from mpo_jax.jobs.config import Config, Experiment
from mpo_jax.jobs.datasets import DatasetCache, prepare
from mpo_jax.jobs.learners import FitResult, Learner, make_learners
from mpo_jax.jobs.report import write_report
from mpo_jax.jobs.unknown import with_unknown
from mpo_jax.jobs.workdir import (
    as_begun,
    check_workdir,
    claim_workdir,
    default_workdir,
    stored_dataset,
)
from mpo_jax.progress import Progress, as_progress
from mpo_jax.runs.folder import FORMAT, Run
from mpo_jax.runs.predictions import FoldPredictions
from mpo_jax.runs.results import MAX_VOTES, score_fold, write_results
from mpo_jax.storage import write_json
from mpo_jax.training.side_by_side import run_folds


class Results(dict[str, Any]):
    """What `train` returns: a dict that a notebook shows in one line."""

    def __repr__(self) -> str:
        shown = ("model", "ccr_mean", "simulated", "workdir", "unused_settings")
        values = {key: self[key] for key in shown if self.get(key)}
        if "ccr_mean" in values:
            values["ccr_mean"] = round(values["ccr_mean"], 2)
        return f"Results({', '.join(f'{key}={value!r}' for key, value in values.items())})"


def train(
    config: Config,
    workdir: str | os.PathLike[str] | None = None,
    fold: FoldId = 0,
    progress: Progress | bool = False,
    cache: DatasetCache | None = None,
) -> Results:
    """Prepares the data, then trains and tests. Called again, it resumes where it stopped.

    Args:
      config: A config, or the name or path of one.
      workdir: The run folder; by default, one under runs/ that only this config and data use.
      fold: A number from 0, "all", or "final" for a model to deploy.
      progress: Whether to show how the work goes.
      cache: Give several calls the same one, and they list and load their data once.

    Returns:
      What results.json holds, the run folder as "workdir", its page as "report", and as
      "unused_settings" those that were changed to no effect. Across hosts, processes other than 0
      write nothing and return an empty dict.
    """
    experiment, fold, progress = Experiment.of(config), parse_fold(fold), as_progress(progress)
    experiment, cache = as_begun(experiment, workdir), cache or DatasetCache()
    if unused := experiment.unused_settings():
        progress.note(f"No effect on {experiment.model.name} with this data: {', '.join(unused)}")

    # Prepare. A bad fold or work folder is refused before any scan is read.
    builder = cache.builder(experiment, progress, stored_dataset(experiment, workdir))
    sets, categories = builder.source.sets, builder.source.categories
    wanted = range(fold_count(sets)) if fold == "all" else [fold]
    folds = {k: make_fold(sets, categories, k) for k in wanted}
    run = Run(Path(workdir or default_workdir(experiment, builder.dataset_name)).expanduser())
    if jax.process_index() == 0:
        check_workdir(run, experiment, builder.dataset_name)
    about = prepare(builder, progress)
    finished = [k for k in run.finished_folds() if k in folds]
    left = [k for k in folds if k not in finished]
    learners = []
    if left or jax.process_count() > 1:
        data = cache.load(experiment, progress)
        learners = make_learners(experiment, data, [folds[k] for k in left])
    if jax.process_index() > 0:
        learners[0].assist()
        return Results()

    def fit_and_test(learner: Learner, k: FoldId, progress: Progress) -> None:
        folder, dataset, started = run.fold_folder(k), learner.data.dataset, time.monotonic()
        with run.lock(k):  # Another process may be training this fold, and then finish it.
            if not run.result_file(k).exists():
                fit = learner.fit(folds[k], folder, progress)
                result, votes, gain = _validate(fit, dataset, folds[k])
                model = _model(learner, fit, k, gain)
                if model.view.projection == "points":
                    model = with_unknown(model, dataset, folds[k])
                model.save(folder)
                if k != FINAL:
                    predictions = _test(fit, dataset, folds[k])
                    predictions.save(folder, about.categories, [s.name for s in about.sets])
                    result |= score_fold(predictions, votes if about.drives else None)
                result["seconds"] = round(time.monotonic() - started, 1)
                write_json(run.result_file(k), {"format": FORMAT, "fold": k, **result})
        write_results(run)

    # Fit and test.
    claim_workdir(run, experiment, about)
    progress.note(f"Run folder: {run.path}")
    if finished:
        progress.note(f"Finished already: fold {', '.join(map(str, finished))}")
    run_folds(fit_and_test, left, learners, progress)
    for learner in learners:
        learner.finish()

    # Write.
    results, report = write_results(run), write_report(run, progress=progress)
    return Results(results, workdir=str(run.path), report=str(report), unused_settings=unused)


def _validate(fit: FitResult, dataset: Dataset, fold: Fold) -> tuple[dict[str, Any], int, float]:
    """The fold's figures so far, and the votes and filter gain that suit its validation drives."""
    result = {"train_scans": len(dataset.indices(fit.sets)), **fit.summary}
    if fit.validation is None:
        return result, 1, 1.0
    indices = dataset.indices(fold.validation)
    labels, drives = dataset.labels[indices], dataset.drives[indices]
    curve = ccr_by_votes(fit.validation.argmax(axis=1), labels, drives, MAX_VOTES)
    result["validation_ccr"] = float(curve[0])
    if not dataset.about.drives:
        return result, 1, 1.0
    return result, best_votes(curve), fit_gain(fit.validation, labels, drives)


def _model(learner: Learner, fit: FitResult, fold: FoldId, gain: float) -> Model:
    about = learner.data.dataset.about
    return Model(
        settings=learner.experiment.model,
        categories=about.categories,
        channels=learner.experiment.data.channels,
        view=View.from_dict(about.view),
        coverage=learner.data.coverage(fit.sets),
        classifier=fit.classifier,
        simulated=about.simulated,
        fold=fold,
        gain=gain,
        learnt=fit.learnt,
    )


def _test(fit: FitResult, dataset: Dataset, fold: Fold) -> FoldPredictions:
    indices = dataset.indices(fold.test)
    return FoldPredictions(
        indices=indices,
        sets=dataset.sets[indices],
        drives=dataset.drives[indices],
        positions=dataset.positions[indices],
        sources=np.array([dataset.sources[index] for index in indices]),
        labels=dataset.labels[indices],
        probabilities=fit.probabilities(indices),
    )
