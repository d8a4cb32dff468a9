"""Fits an experiment's network or SVM on the sets of one fold."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from mpo_jax.data.dataset import Dataset
from mpo_jax.data.examples import Histogram
from mpo_jax.data.sets import Fold
from mpo_jax.evaluation.calibration import calibrate, fit_temperature
from mpo_jax.geometry.view import View
from mpo_jax.jobs.config import Experiment
from mpo_jax.jobs.set_facts import SetFacts
from mpo_jax.progress import Progress
from mpo_jax.runs.classifiers import Classifier, NetworkClassifier, SvmClassifier
from mpo_jax.storage import write_text
from mpo_jax.training.settings import TrainSettings
from mpo_jax.training.side_by_side import make_feeds

if TYPE_CHECKING:
    from mpo_jax.training.network import Trainer, Training


@dataclasses.dataclass(frozen=True)
class Fitted:
    """A classifier, and what its fold needs to know about it.

    Attributes:
      classifier: The network or the SVM.
      probabilities: Gives (N, categories) for rows of the dataset.
      validated: The same for the validation scans; None if it had to learn from them too.
      sets: Those that it learnt from.
      facts: What the fold's result records of the fitting.
    """

    classifier: Classifier
    probabilities: Callable[[np.ndarray], np.ndarray]
    validated: np.ndarray | None
    sets: list[int]
    facts: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Fitter:
    """Fits any fold: a network with its trainer, or an SVM without one."""

    experiment: Experiment
    dataset: Dataset
    set_facts: SetFacts
    trainer: "Trainer | None"

    def fit(self, fold: Fold, folder: Path, progress: Progress) -> Fitted:
        """Resumes from the checkpoint in `folder`, if there is one."""
        if self.trainer is None:
            return self._fit_svm(fold, folder, progress)
        return self._fit_network(self.trainer, fold, folder, progress)

    def _fit_network(
        self, trainer: "Trainer", fold: Fold, folder: Path, progress: Progress
    ) -> Fitted:
        from mpo_jax.runs.checkpoints import Journal

        data, settings = self.dataset, self.experiment.train
        rows, validation = data.rows(fold.train), data.rows(fold.validation)

        with contextlib.closing(Journal(folder)) as journal:
            training = journal.resume(trainer.start())
            if training.history:
                progress.note(f"{folder.name}: resuming after epoch {len(training.history)}")
            for training in trainer.epochs(training, rows, validation, progress):  # noqa: B020
                journal.record(training)
                progress.note(_epoch_line(folder.name, training, settings))
            journal.record(training, last=True)

        best = training.best
        scores, mean = trainer.scores(best, validation), self.set_facts.mean(fold.train)
        temperature = fit_temperature(scores, data.labels[validation])
        channels = self.experiment.model.inputs(self.experiment.data.channels)
        return Fitted(
            NetworkClassifier(trainer.network, best, channels, temperature, mean),
            lambda rows: calibrate(trainer.scores(best, rows), temperature),
            calibrate(scores, temperature),
            fold.train,
            {
                "epochs": len(training.history),
                "best_epoch": training.best_epoch(settings),
                "stopped_early": len(training.history) < settings.max_epochs,
            },
        )

    def _fit_svm(self, fold: Fold, folder: Path, progress: Progress) -> Fitted:
        from mpo_jax.training.svm import fit_svm

        experiment, data = self.experiment, self.dataset
        categories = len(data.about.categories)
        # The search cross-validates over whole sets, so each category needs two of them.
        counts = np.bincount([data.about.sets[i].category for i in fold.train])
        sets = fold.train if counts.min() > 1 else fold.train + fold.validation
        splits = np.array([s.split for s in data.about.sets])[data.sets]
        with progress.task(f"{folder.name}: search", 100, "%") as advance:
            shown = 0

            def on_step(done: int, total: int) -> None:
                nonlocal shown
                advance(100 * done // total - shown)
                shown = 100 * done // total

            svm, search = fit_svm(
                data.inputs,
                data.labels,
                splits,
                data.rows(sets),
                categories=categories,
                dimensions=experiment.model.svd_dimensions,
                seed=experiment.seed,
                progress=on_step,
            )
        write_text(folder / "metrics.jsonl", json.dumps(search) + "\n")
        progress.note(
            f"{folder.name}: C {search['C']:g}, gamma {search['gamma']:.3g}, "
            f"{search['dimensions']} dimensions, {search['cv_ccr']:.1f}% in the search"
        )
        probabilities = functools.partial(svm.probabilities, data.inputs)
        return Fitted(
            SvmClassifier(Histogram(experiment.model.name, experiment.data.channels), svm),
            probabilities,
            probabilities(data.rows(fold.validation)) if sets == fold.train else None,
            sets,
            {"epochs": 0, "search": search},
        )


def make_fitters(experiment: Experiment, dataset: Dataset, folds: int) -> list[Fitter]:
    """One for each of so many folds that can run at a time."""
    facts = SetFacts.of(dataset, needs_reflectance="reflectance" in experiment.data.channels)
    fitter = functools.partial(Fitter, experiment, dataset, facts)
    if not experiment.model.is_network:
        return [fitter(None)]  # The SVM's search uses every core itself.
    from mpo_jax.training.hosts import TeamTrainer
    from mpo_jax.training.network import Trainer

    about = dataset.about
    network = experiment.model.network(len(about.categories), View.from_dict(about.view))
    kind = TeamTrainer if jax.process_count() > 1 else Trainer
    return [
        fitter(kind(network, experiment.train, feed, experiment.seed))
        for feed in make_feeds(dataset.inputs, dataset.labels, folds)
    ]


def _epoch_line(fold: str, training: "Training", settings: TrainSettings) -> str:
    last = training.history[-1]
    is_best = settings.schedule == "constant" and training.best_epoch(settings) == last["epoch"]
    return (
        f"{fold} epoch {last['epoch']:3}: loss {last['train_loss']:.3f}, "
        f"validation loss {last['validation_loss']:.3f} and CCR {last['validation_ccr']:5.1f}%"
        f"{' (best)' * is_best}"
    )
