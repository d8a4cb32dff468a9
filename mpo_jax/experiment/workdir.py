"""Gives an experiment its run folder, and keeps it out of any other's."""

import re
from pathlib import Path

from mpo_jax.data.dataset import Description
from mpo_jax.errors import InputError
from mpo_jax.experiment.config import Experiment
from mpo_jax.runs.folder import Run
from mpo_jax.storage import fingerprint, write_json


def default_workdir(experiment: Experiment, dataset: str) -> Path:
    """A folder under runs/ whose name changes with any setting and any file."""
    usual = Experiment().settings()
    changes = {
        key: value for key, value in decisive_settings(experiment).items() if value != usual[key]
    }
    name = re.sub(r"[^\w-]+", "_", experiment.name)
    return Path("runs", f"{name}-{fingerprint([changes, dataset])}")


def check_workdir(run: Run, experiment: Experiment, dataset: str) -> None:
    """Refuses a folder that holds anything but this experiment on this dataset."""
    if run.path.exists() and not run.path.is_dir():
        raise InputError(f"{run.path}: the work folder is a file")
    if not run.config_file.exists():
        if any(run.path.glob("fold_*")) or run.results_file.exists():
            raise InputError(f"{run.path}: holds results but no config.json; use another --workdir")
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
    ignored = ("data.path", "data.manifest", "data.set_pattern")
    return {key: value for key, value in experiment.settings().items() if key not in ignored}
