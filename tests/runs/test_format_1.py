"""What the first release stored must open for ever. Never remake the archive."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from flax.traverse_util import flatten_dict

import mpo_jax
from mpo_jax.cli.main import run
from mpo_jax.jobs.config import Experiment
from mpo_jax.models.cnn import CNN
from mpo_jax.runs.checkpoints import Checkpointer
from mpo_jax.runs.folder import Run
from mpo_jax.runs.results import summarize
from mpo_jax.training.loader import DataLoader
from mpo_jax.training.network import Trainer


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), tmp_path)
    return tmp_path


@pytest.mark.filterwarnings("ignore:.*simulated")
@pytest.mark.parametrize("name", ["cnn", "pano", "lbp"])
def test_a_stored_run_predicts_and_reports_as_it_did(stored, name):
    with np.load(stored / "expected.npz") as expected:
        prediction = mpo_jax.load(stored / name).predict(expected["points"], check=False)
        np.testing.assert_allclose(prediction.probabilities, expected[name], atol=1e-4)
    results = json.loads((stored / name / "results.json").read_text())
    assert results.items() <= summarize(Run(stored / name)).items()
    assert run(["report", str(stored / name)]) == 0
    assert "forest" in (stored / name / "report.html").read_text("utf-8")


def test_a_stored_checkpoint_resumes(stored):
    settings = Experiment.of(stored / "cnn/config.json").train
    trainer = Trainer(CNN(2), settings, DataLoader(np.zeros((1, 4, 8, 1), np.float32), np.zeros(1)))
    with contextlib.closing(Checkpointer(stored / "cnn/fold_0")) as checkpointer:
        training = checkpointer.restore(trainer.start())
    assert [record["epoch"] for record in training.history] == [1, 2]
    with np.load(stored / "cnn/fold_0/model.npz") as model:
        kernel = model["variables/params/hidden/kernel"]
    np.testing.assert_array_equal(training.best["params"]["hidden"]["kernel"], kernel)


@pytest.mark.parametrize(("name", "other"), [("cnn", "pano"), ("pano", "cnn"), ("lbp", "cnn")])
def test_weights_from_another_run_are_refused(stored, name, other):
    shutil.copy(stored / other / "fold_0/model.npz", stored / name / "fold_0")
    with pytest.raises(mpo_jax.InputError, match="the model is damaged"):
        mpo_jax.load(stored / name)


def test_a_file_with_fields_that_format_1_lacks_has_a_later_format(stored):
    """The first release then refuses it by name, where it would crash on those fields."""
    folder = stored / "cnn"
    anew = {
        "config.json": Experiment.of(folder / "config.json").to_dict(),
        "dataset.json": Run(folder).dataset().to_dict(),
        "fold_0/model.json": mpo_jax.load(folder).to_dict(),
    }
    for name, new in anew.items():
        old = json.loads((folder / name).read_text())
        assert flatten_dict(new).keys() - flatten_dict(old).keys()
        assert new["format"] > old["format"] == 1
