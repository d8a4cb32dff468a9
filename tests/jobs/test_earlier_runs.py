"""`folder` and `any_sensor` once meant `pano`, and a run that began so must go on so."""

from pathlib import Path

import pytest

from mpo_jax.jobs.config import Experiment, default_config
from mpo_jax.jobs.workdir import as_begun
from mpo_jax.storage import write_json


@pytest.mark.parametrize(
    ("name", "data", "changes"),
    [
        ("folder", "scan_folder/default", {"data.path": "raw", "train.max_epochs": 7}),
        ("folder", "scan_folder/default", {"data.manifest": "a.csv", "seed": 3}),
        ("any_sensor", "mpo_sim/any_sensor", {"data.sets": 3}),
    ],
)
def test_the_same_command_goes_on_with_an_earlier_releases_run(name, data, changes):
    epochs = {"train.max_epochs": 25} if name == "any_sensor" else {}
    begun = Experiment.of(default_config(data, "pano"), {"name": name, **epochs, **changes})
    run, config = Path("runs", f"{name}-0123456789"), begun.to_dict()
    del config["data"]["projection"]
    write_json(run / "config.json", config)
    (run / "fold_0").mkdir()
    command, other = (Experiment.of(name, changes | more) for more in ({}, {"seed": 1}))
    assert command != begun
    assert as_begun(command, None) == as_begun(command, run) == begun
    assert as_begun(other, None) == as_begun(other, run) == other
    write_json(run / "fold_0/result.json", {})
    assert (as_begun(command, None), as_begun(command, run)) == (command, begun)
