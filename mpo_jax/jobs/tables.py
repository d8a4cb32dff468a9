"""The whole comparison of each paper, as a set of ordinary runs."""

from collections.abc import Mapping
from typing import Any

from mpo_jax.descriptors.describe import JOINT_DESCRIPTORS
from mpo_jax.evaluation.published import LTP_DIMENSIONS
from mpo_jax.jobs.config import Experiment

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
            f"sim_{size}_paper" if simulated else f"{size}_paper",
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


def _experiment(config: str, changes: Mapping[str, Any]) -> Experiment:
    parts = (config, changes["model.name"], changes.get("model.dimensions"))
    name = "-".join(str(part) for part in parts if part)
    return Experiment.of(config, {**changes, "name": name})
