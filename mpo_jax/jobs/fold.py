"""Trains and tests one fold."""

import time

import numpy as np

from mpo_jax.data.sets import FINAL, Fold, FoldId
from mpo_jax.evaluation.filtering import fit_gain
from mpo_jax.evaluation.voting import best_votes, ccr_by_votes
from mpo_jax.geometry.view import View
from mpo_jax.inference.model import Model
from mpo_jax.jobs.fitting import Fitter
from mpo_jax.progress import Progress
from mpo_jax.runs.folder import FORMAT, Run
from mpo_jax.runs.predictions import Predictions
from mpo_jax.runs.results import MAX_VOTES, score_fold
from mpo_jax.storage import write_json


def train_fold(fitter: Fitter, run: Run, fold: FoldId, roles: Fold, progress: Progress) -> None:
    """Leaves the model, the test predictions and, last, the result in the fold's folder."""
    experiment, data, about = fitter.experiment, fitter.dataset, fitter.dataset.about
    folder, started = run.fold_folder(fold), time.monotonic()
    fitted = fitter.fit(roles, folder, progress)
    scans = len(data.rows(fitted.sets))
    result = {"format": FORMAT, "fold": fold, "train_scans": scans, **fitted.facts}

    votes, gain = 1, 1.0
    if (probabilities := fitted.validated) is not None:
        validation = data.rows(roles.validation)
        labels, drives = data.labels[validation], data.drives[validation]
        curve = ccr_by_votes(probabilities.argmax(axis=1), labels, drives, MAX_VOTES)
        result["validation_ccr"] = float(curve[0])
        if about.drives:
            votes, gain = best_votes(curve), fit_gain(probabilities, labels, drives)

    Model(
        settings=experiment.model,
        categories=about.categories,
        channels=experiment.data.channels,
        view=View.from_dict(about.view),
        coverage=fitter.set_facts.coverage(fitted.sets),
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
