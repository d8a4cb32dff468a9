"""Fits any method on the sets of a fold, through one interface."""

import abc
import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np

from mpo_jax.data.examples import Histogram
from mpo_jax.data.sets import Fold
from mpo_jax.errors import InputError
from mpo_jax.evaluation.calibration import calibrate, fit_temperature
from mpo_jax.geometry.view import View
from mpo_jax.jobs.config import Experiment
from mpo_jax.jobs.datasets import LoadedData
from mpo_jax.jobs.workdir import decisive_settings
from mpo_jax.models.classifiers import Classifier, NetworkClassifier, SvmClassifier
from mpo_jax.models.registry import NetworkMethod, SvmMethod
from mpo_jax.progress import Progress
from mpo_jax.storage import fingerprint, write_text

if TYPE_CHECKING:
    from mpo_jax.training.network import Trainer

# A model from simulated bare points is for real clouds, where it errs more than on its validation
# scans. This factor on its temperature was chosen on the real sites of docs/model-card.md.
_REAL_CLOUDS = 1.6


@dataclasses.dataclass(frozen=True)
class FitResult:
    """A classifier, and what its fold needs to know about it.

    Attributes:
      classifier: What was learnt.
      probabilities: Gives (N, categories) for indices into the dataset.
      validation: The same for the validation scans; None if it had to learn from them too.
      sets: Those that it learnt from.
      learnt: The fingerprints of all scans that it has learnt from.
      summary: What the fold's result records of the fitting.
    """

    classifier: Classifier
    probabilities: Callable[[np.ndarray], np.ndarray]
    validation: np.ndarray | None
    sets: list[int]
    learnt: np.ndarray
    summary: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Learner(abc.ABC):
    """Fits an experiment's method on any fold of its data."""

    experiment: Experiment
    data: LoadedData

    @classmethod
    @abc.abstractmethod
    def for_folds(cls, experiment: Experiment, data: LoadedData, folds: list[Fold]) -> list[Self]:
        """One for each of these folds that can run at a time."""

    @abc.abstractmethod
    def fit(self, fold: Fold, folder: Path, progress: Progress) -> FitResult:
        """Logs into `folder`, and resumes from what it finds there."""

    def assist(self) -> None:  # noqa: B027
        """On a host other than the first: does its share of every fit, until `finish`."""

    def finish(self) -> None:  # noqa: B027
        """On the first host: lets the others go."""


@dataclasses.dataclass(frozen=True)
class NetworkLearner(Learner):
    """Trains by gradient descent, and calibrates on the validation scans."""

    trainer: "Trainer"
    inherited: np.ndarray  # The fingerprints of the scans behind its pretrained weights.

    @classmethod
    def for_folds(cls, experiment: Experiment, data: LoadedData, folds: list[Fold]) -> list[Self]:
        from mpo_jax.jobs.pretrained import load_pretrained
        from mpo_jax.training.checks import check_recipe
        from mpo_jax.training.hosts import MultiHostTrainer, check_same_job
        from mpo_jax.training.network import Trainer
        from mpo_jax.training.side_by_side import make_loaders

        about, images, settings = data.dataset.about, data.dataset.inputs, experiment.train
        network = experiment.model.network(len(about.categories), View.from_dict(about.view))
        check_recipe(
            experiment.model.name, network, settings, images.shape[1:], len(about.categories)
        )
        pretrained, inherited = load_pretrained(experiment, data, folds)
        trainer = Trainer
        if jax.process_count() > 1:
            check_same_job(fingerprint([decisive_settings(experiment), data.dataset.sets.tolist()]))
            trainer = MultiHostTrainer
        return [
            cls(
                experiment,
                data,
                trainer(network, settings, loader, experiment.seed, pretrained),
                inherited,
            )
            for loader in make_loaders(images, data.dataset.labels, len(folds))
        ]

    def fit(self, fold: Fold, folder: Path, progress: Progress) -> FitResult:
        from mpo_jax.runs.checkpoints import Checkpointer

        dataset, settings, trainer = self.data.dataset, self.experiment.train, self.trainer
        train, validation = dataset.indices(fold.train), dataset.indices(fold.validation)

        with contextlib.closing(Checkpointer(folder)) as checkpointer:
            latest = checkpointer.restore(trainer.start())
            if latest.history:
                progress.note(f"{folder.name}: resuming after epoch {len(latest.history)}")
            for latest in trainer.epochs(latest, train, validation, progress):  # noqa: B020
                checkpointer.save(latest)
                record = latest.history[-1]
                is_best = settings.stops_early and latest.best_epoch(settings) == record["epoch"]
                progress.note(
                    f"{folder.name} epoch {record['epoch']:3}: loss {record['train_loss']:.3f}, "
                    f"validation loss {record['validation_loss']:.3f} and "
                    f"CCR {record['validation_ccr']:5.1f}%{' (best)' if is_best else ''}"
                )
            checkpointer.save(latest, last=True)

        best, mean = latest.best, self.data.mean_pixel(fold.train)
        logits = trainer.logits(best, validation)
        temperature = fit_temperature(logits, dataset.labels[validation])
        if dataset.about.simulated and self.experiment.data.projection == "points":
            temperature *= _REAL_CLOUDS
        channels = self.experiment.model.inputs(self.experiment.data.channels)
        return FitResult(
            NetworkClassifier(trainer.network, best, channels, temperature, mean),
            lambda indices: calibrate(trainer.logits(best, indices), temperature),
            calibrate(logits, temperature),
            fold.train,
            np.append(self.inherited, self.data.fingerprints[train]),
            {
                "epochs": len(latest.history),
                "best_epoch": latest.best_epoch(settings),
                "stopped_early": len(latest.history) < settings.max_epochs,
            },
        )

    def assist(self) -> None:
        self.trainer.assist()  # type: ignore[attr-defined]

    def finish(self) -> None:
        if jax.process_count() > 1:
            self.trainer.dismiss()  # type: ignore[attr-defined]


class SvmLearner(Learner):
    """Searches for C and gamma, and fits the SVM with them."""

    @classmethod
    def for_folds(cls, experiment: Experiment, data: LoadedData, folds: list[Fold]) -> list[Self]:
        if jax.process_count() > 1:
            raise InputError(f"{experiment.model.name} is fitted on one host; start one process")
        if experiment.train.start_from:
            raise InputError(f"train.start_from is for networks, not for {experiment.model.name}")
        return [cls(experiment, data)]  # The search uses every core itself.

    def fit(self, fold: Fold, folder: Path, progress: Progress) -> FitResult:
        from mpo_jax.training.svm import fit_svm

        model, dataset, about = self.experiment.model, self.data.dataset, self.data.dataset.about
        # The search cross-validates over whole sets, so each category needs two of them.
        counts = np.bincount([about.sets[i].category for i in fold.train])
        sets = fold.train if counts.min() > 1 else fold.train + fold.validation
        svm, search = fit_svm(
            dataset.inputs,
            dataset.labels,
            np.array([s.split for s in about.sets])[dataset.sets],
            dataset.indices(sets),
            categories=len(about.categories),
            dimensions=model.svd_dimensions,
            seed=self.experiment.seed,
            progress=progress,
        )
        write_text(folder / "metrics.jsonl", json.dumps(search) + "\n")
        progress.note(
            f"{folder.name}: C {search['C']:g}, gamma {search['gamma']:.3g}, "
            f"{search['dimensions']} dimensions, {search['cv_ccr']:.1f}% in the search"
        )
        probabilities = functools.partial(svm.probabilities, dataset.inputs)
        return FitResult(
            SvmClassifier(Histogram(model.name, self.experiment.data.channels), svm),
            probabilities,
            probabilities(dataset.indices(fold.validation)) if sets == fold.train else None,
            sets,
            self.data.fingerprints[dataset.indices(sets)],
            {"epochs": 0, "search": search},
        )


_LEARNERS: dict[type, type[Learner]] = {NetworkMethod: NetworkLearner, SvmMethod: SvmLearner}


def make_learners(experiment: Experiment, data: LoadedData, folds: list[Fold]) -> list[Learner]:
    """One for each of these folds that can run at a time."""
    return _LEARNERS[type(experiment.model.method)].for_folds(experiment, data, folds)
