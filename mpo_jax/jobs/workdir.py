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
from mpo_jax.jobs.config import Experiment
from mpo_jax.runs.folder import Run
from mpo_jax.storage import fingerprint, write_json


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
    if workdir:
        files = Path(workdir).expanduser().glob("config.json")
    else:
        files = Path("runs").glob(f"{_prefix(experiment)}-*/config.json")
    for file in sorted(files, key=os.path.getmtime, reverse=True):
        with contextlib.suppress(InputError, OSError):  # `check_workdir` names a fault of its own.
            about = Run(file.parent).dataset()
            if workdir or default_workdir(experiment, about.name) == file.parent:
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


def _prefix(experiment: Experiment) -> str:
    return re.sub(r"[^\w-]+", "_", experiment.name)
