"""The main job: from a config to trained and tested folds in a run folder."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from mpo_jax.data.sets import FINAL, Fold, FoldId, fold_count, make_fold, parse_fold
from mpo_jax.evaluation.filtering import fit_gain
from mpo_jax.evaluation.voting import best_votes, ccr_by_votes
from mpo_jax.experiment.config import Experiment
from mpo_jax.experiment.datasets import find_dataset, load_dataset, prepare
from mpo_jax.experiment.fitting import Fitter
from mpo_jax.experiment.report import write_report
from mpo_jax.experiment.workdir import check_workdir, claim_workdir, default_workdir
from mpo_jax.geometry.coverage import measure_coverage
from mpo_jax.geometry.view import View
from mpo_jax.progress import SILENT, Progress
from mpo_jax.runs.folder import FORMAT, Run
from mpo_jax.runs.model import Model
from mpo_jax.runs.predictions import Predictions
from mpo_jax.runs.results import MAX_VOTES, score_fold, summarize
from mpo_jax.storage import write_json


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
    """
    experiment, fold = Experiment.of(config), parse_fold(fold)
    builder = find_dataset(experiment, progress)
    sets, categories = builder.source.sets, builder.source.categories
    wanted = range(fold_count(sets)) if fold == "all" else [fold]
    folds = {k: make_fold(sets, categories, k) for k in wanted}
    run = Run(Path(workdir or default_workdir(experiment, builder.dataset_name)).expanduser())
    check_workdir(run, experiment, builder.dataset_name)

    about = prepare(builder, progress)
    fitter = None
    if folds.keys() - run.finished_folds():
        fitter = Fitter(experiment, load_dataset(builder, experiment, progress))
    claim_workdir(run, experiment, about)
    progress.note(f"Run folder: {run.path}")
    for k, roles in folds.items():
        with run.lock(k):
            if run.result_file(k).exists():
                progress.note(f"fold_{k}: finished already")
            elif fitter:
                _train_fold(fitter, run, k, roles, progress)
        with run.lock():
            write_json(run.results_file, results := summarize(run))
    report = write_report(run, progress=progress)
    return {**results, "workdir": str(run.path), "report": str(report)}


def _train_fold(fitter: Fitter, run: Run, fold: FoldId, roles: Fold, progress: Progress) -> None:
    experiment, data, about = fitter.experiment, fitter.dataset, fitter.dataset.about
    folder, started = run.fold_folder(fold), time.monotonic()
    fitted = fitter.fit(roles, folder, progress)
    result = {"format": FORMAT, "fold": fold, "train_scans": len(fitted.rows), **fitted.facts}

    votes, gain = 1, 1.0
    validation = np.setdiff1d(data.rows(roles.validation), fitted.rows)
    if len(validation):
        probabilities = fitted.probabilities(validation)
        labels, drives = data.labels[validation], data.drives[validation]
        curve = ccr_by_votes(probabilities.argmax(axis=1), labels, drives, MAX_VOTES)
        result["validation_ccr"] = float(curve[0])
        if about.drives:
            votes, gain = best_votes(curve), fit_gain(probabilities, labels, drives)

    view, channels = View.from_dict(about.view), experiment.data.channels
    coverage = measure_coverage(
        (data.depth[row] for row in fitted.rows),
        view.range_scale,
        needs_reflectance="reflectance" in channels,
    )
    Model(
        settings=experiment.model,
        categories=about.categories,
        channels=channels,
        view=view,
        coverage=coverage,
        classifier=fitted.classifier,
        simulated=about.simulated,
        fold=fold,
        votes=votes,
        gain=gain,
    ).save(folder)

    if fold != FINAL:
        rows = data.rows(roles.test)
        tested = Predictions(
            rows=rows,
            sets=data.sets[rows],
            drives=data.drives[rows],
            positions=data.positions[rows],
            sources=np.array([data.sources[row] for row in rows]),
            labels=data.labels[rows],
            probabilities=fitted.probabilities(rows),
        )
        tested.save(folder, about.categories, [s.name for s in about.sets])
        result |= score_fold(tested, votes if about.drives else None)
    write_json(run.result_file(fold), result | {"seconds": round(time.monotonic() - started, 1)})
