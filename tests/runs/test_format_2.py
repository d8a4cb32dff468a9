"""What release 0.3.0 stored must open for ever. Never remake the archive.

It holds a small `polar` on simulated scans of a forest and a city, its prepared dataset, and a run
that was taught from it. The scans' files are gone.
"""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

import mpo_jax
from mpo_jax.cli.main import run
from mpo_jax.jobs.config import Experiment
from mpo_jax.models.polar import Polar
from mpo_jax.runs.checkpoints import Checkpointer
from mpo_jax.runs.folder import Run
from mpo_jax.runs.results import summarize
from mpo_jax.training.loader import DataLoader
from mpo_jax.training.network import Trainer
from tfds_builders.arrays import read_dataset


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_2.zip"), tmp_path)
    return tmp_path


@pytest.mark.parametrize(("name", "label"), [("polar", "forest"), ("taught", "woods")])
def test_a_stored_run_predicts_and_reports_as_it_did(stored, name, label):
    with np.load(stored / "expected.npz") as expected:
        prediction = mpo_jax.load(stored / name).predict(expected["points"])
        np.testing.assert_allclose(prediction.probabilities, expected[name], atol=1e-3)
        np.testing.assert_allclose(prediction.embedding, expected[f"{name}_embedding"], atol=1e-2)
    assert prediction.label == label
    results = json.loads((stored / name / "results.json").read_text())
    assert results.items() <= summarize(Run(stored / name)).items()
    assert run(["report", str(stored / name)]) == 0
    assert label in (stored / name / "report.html").read_text("utf-8")


def test_a_stored_checkpoint_resumes(stored):
    settings = Experiment.of(stored / "polar/config.json").train
    loader = DataLoader(np.zeros((1, 64, 128, 3), np.float32), np.zeros(1))
    with contextlib.closing(Checkpointer(stored / "polar/fold_0")) as checkpointer:
        training = checkpointer.restore(Trainer(Polar(2, width=2), settings, loader).start())
    assert [record["epoch"] for record in training.history] == [1, 2]
    with np.load(stored / "polar/fold_0/model.npz") as model:
        kernel = model["variables/params/logits/kernel"]
    np.testing.assert_array_equal(training.best["params"]["logits"]["kernel"], kernel)


def test_a_stored_dataset_gives_the_runs_test_predictions(stored):
    fold, about = Run(stored / "polar").fold_folder(0), Run(stored / "polar").dataset()
    builder = tfds.builder(about.name, data_dir=stored / "datasets")
    model = mpo_jax.load(fold)
    data = read_dataset(builder, model.network.channels)
    assert (data.about.categories, data.inputs.shape) == (("forest", "urban"), (12, 64, 128, 3))
    with np.load(fold / "predictions.npz") as tested:
        answers = [model.network.answer(image)[0] for image in data.inputs[tested["rows"]]]
        np.testing.assert_allclose(answers, tested["probabilities"], atol=1e-4)
