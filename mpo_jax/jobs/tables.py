"""The whole comparison of each paper, as a set of ordinary runs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mpo_jax.descriptors.describe import JOINT_DESCRIPTORS
from mpo_jax.evaluation.published import LTP_DIMENSIONS
from mpo_jax.jobs.config import Experiment, get_config
from mpo_jax.jobs.datasets import find_dataset, histogram_of
from mpo_jax.jobs.train import train_on
from mpo_jax.jobs.workdir import default_workdir
from mpo_jax.progress import Progress

Key = tuple[Any, ...]


def cnn_paper_runs(
    paths: Mapping[str, str], simulated: bool, changes: Mapping[str, Any]
) -> dict[Key, Experiment]:
    """The three methods of Table V, by TFDS name and model.

    Args:
      paths: The folder of "sparse", "dense" or both; "" for one that is prepared or simulated.
      simulated: Whether the simulator stands in for MPO.
      changes: Settings for every run.
    """
    return {
        (f"mpo_{size}", model): _experiment(
            f"{'sim_' * simulated}{size}_paper",
            {**changes, "data.path": path, "data.channels": "depth", "model.name": model},
        )
        for size, path in paths.items()
        for model in ("spin", "lbp", "cnn")
    }


def ltp_paper_runs(config: str, changes: Mapping[str, Any]) -> dict[Key, Experiment]:
    """The methods of Tables 2 and 3, by model and SVD dimensions, on a config's data."""
    runs: dict[Key, Experiment] = {
        (model, None): _experiment(config, {**changes, "model.name": model})
        for model in ("lbp", "lbp_u4")
    }
    for model in JOINT_DESCRIPTORS:
        for dimensions in LTP_DIMENSIONS:
            settings = {**changes, "model.name": model, "model.dimensions": dimensions}
            runs[model, dimensions] = _experiment(config, settings)
    return runs


def cross_validate(
    runs: Mapping[Key, Experiment], folder: Path, progress: Progress
) -> dict[Key, dict[str, Any]]:
    """The results of every fold of every run. Folds that `folder` already holds are kept."""
    # Missing data stops the work before the first run, not hours later.
    recipes = {key: (run.data, histogram_of(run)) for key, run in runs.items()}
    one_each = {recipes[key]: run for key, run in runs.items()}
    builders = {recipe: find_dataset(run, progress) for recipe, run in one_each.items()}
    for builder in builders.values():
        _ = builder.source
    results = {}
    for number, (key, experiment) in enumerate(runs.items(), 1):
        progress.note(f"Run {number} of {len(runs)}: {experiment.name}")
        builder = builders[recipes[key]]
        workdir = folder / default_workdir(experiment, builder.dataset_name).name
        results[key] = train_on(builder, experiment, workdir, "all", progress)
    return results


def _experiment(config: str, changes: Mapping[str, Any]) -> Experiment:
    parts = (config, changes["model.name"], changes.get("model.dimensions"))
    name = "-".join(str(part) for part in parts if part)
    return Experiment.of(get_config(config, {**changes, "name": name}))
