"""Gives an experiment its run folder, and keeps it out of any other's."""

import contextlib
import hashlib
import os
import re
from pathlib import Path

from mpo_jax.data.dataset import Description
from mpo_jax.data.settings import LOCATION
from mpo_jax.errors import InputError
from mpo_jax.inference.loading import model_folder
from mpo_jax.jobs.config import Experiment, default_config
from mpo_jax.runs.folder import Run
from mpo_jax.storage import fingerprint, write_json

# What two shipped configs meant before they moved to bare points: the data, and other changes.
_ON_BEAMS = {
    "folder": ("scan_folder/default", {}),
    "any_sensor": ("mpo_sim/any_sensor", {"train.max_epochs": 25}),
}


def as_begun(experiment: Experiment, workdir: str | os.PathLike[str] | None) -> Experiment:
    """The experiment, or what the same command meant when it began a run that is to go on.

    That is the run in `workdir`, or else one in a default folder that has an unfinished fold.
    """
    if experiment.name not in _ON_BEAMS:
        return experiment
    data, changes = _ON_BEAMS[experiment.name]
    then = Experiment.of(default_config(data, "pano"), changes).settings()
    now, wanted = Experiment.of(experiment.name).settings(), experiment.settings()
    for run in _runs(experiment, workdir):
        with contextlib.suppress(InputError, OSError):  # `check_workdir` names a fault of its own.
            stored = Experiment.of(config := run.config())
            is_unfinished = len(run.finished_folds()) < len([*run.path.glob("fold_*")])
            if "projection" in config["data"] or not (workdir or is_unfinished):
                continue
            if all(
                value == wanted[key] or (value, wanted[key]) == (then[key], now[key])
                for key, value in stored.settings().items()
            ):
                return stored
    return experiment


def default_workdir(experiment: Experiment, dataset: str) -> Path:
    """A folder under runs/ whose name changes with any setting and any file."""
    defaults = Experiment().settings()
    changes = {
        k: value for k, value in decisive_settings(experiment).items() if value != defaults[k]
    }
    if experiment.train.start_from:
        weights = model_folder(Path(experiment.train.start_from)) / "model.npz"
        changes["train.start_from"] = hashlib.sha256(weights.read_bytes()).hexdigest()
    return Path("runs", f"{_prefix(experiment)}-{fingerprint([changes, dataset])}")


def stored_dataset(
    experiment: Experiment, workdir: str | os.PathLike[str] | None
) -> Description | None:
    """The dataset of the run in `workdir`, or else of this experiment's latest default folder.

    A release may name the same scans otherwise, and a run must go on with what it began on.
    """
    for run in _runs(experiment, workdir):
        with contextlib.suppress(InputError, OSError):  # `check_workdir` names a fault of its own.
            about = run.dataset()
            if workdir or default_workdir(experiment, about.name) == run.path:
                return about
    return None


def check_workdir(run: Run, experiment: Experiment, dataset: str) -> None:
    """Refuses a folder that holds anything but this experiment on this dataset."""
    if run.path.exists() and not run.path.is_dir():
        raise InputError(f"{run.path}: the work folder is a file")
    if not run.config_file.exists():
        taken = [
            *run.path.glob("fold_*"),
            *run.path.glob("results.json"),
            *run.path.glob("report.html"),
        ]
        # A kill can leave this run's own dataset.json without its config.
        if run.dataset_file.exists() and dataset.encode() not in run.dataset_file.read_bytes():
            taken.append(run.dataset_file)
        if taken and not run.config_file.exists():  # Another process may have just begun the run.
            raise InputError(f"{taken[0]}: is not of this run; use another --workdir")
        return
    stored, wanted = decisive_settings(Experiment.of(run.config())), decisive_settings(experiment)
    if differences := [
        f"{key} is {stored[key]} there and {value} here"
        for key, value in wanted.items()
        if value != stored[key]
    ]:
        raise InputError(
            f"{run.path}: holds a run with another config ({'; '.join(differences[:3])}); "
            "use another --workdir, or none"
        )
    if run.dataset().name != dataset:
        raise InputError(
            f"{run.path}: holds a run on other scans, or they have changed since "
            f"({run.dataset().name} there and {dataset} here); use another --workdir, or none"
        )


def claim_workdir(run: Run, experiment: Experiment, about: Description) -> None:
    """Records the experiment in its folder, unless another has come first."""
    with run.lock():
        check_workdir(run, experiment, about.name)
        if not run.config_file.exists():
            write_json(run.dataset_file, about.to_dict())
            write_json(run.config_file, experiment.to_dict())


def decisive_settings(experiment: Experiment) -> dict[str, object]:
    """The settings, less those that only locate the scans: the dataset's name stands for them."""
    ignored = [f"data.{key}" for key in LOCATION]
    return {key: value for key, value in experiment.settings().items() if key not in ignored}


def _runs(experiment: Experiment, workdir: str | os.PathLike[str] | None) -> list[Run]:
    """The run in `workdir`, or else those in this config's default folders, latest first."""
    if workdir:
        files = Path(workdir).expanduser().glob("config.json")
    else:
        files = Path("runs").glob(f"{_prefix(experiment)}-*/config.json")
    return [Run(file.parent) for file in sorted(files, key=os.path.getmtime, reverse=True)]


def _prefix(experiment: Experiment) -> str:
    return re.sub(r"[^\w-]+", "_", experiment.name)
