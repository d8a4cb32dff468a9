import dataclasses
import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mpo_jax
from mpo_jax.cli.main import run
from mpo_jax.inference.model import Model


@pytest.fixture(scope="module")
def scans(sweep):
    """By letter: what the model calls forest and urban, and half a turn."""
    forest = sweep("forest")
    return {"f": forest, "u": sweep("urban"), "h": forest[forest[:, 1] > 0]}


@pytest.fixture
def labelled(scans, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def labelled(folders):
        for folder, letters in folders.items():
            Path("scans", folder).mkdir(parents=True)
            for number, letter in enumerate(letters):
                np.save(f"scans/{folder}/{number}.npy", scans[letter])
        return "scans"

    return labelled


@pytest.fixture
def model(two_way_model):
    return mpo_jax.load(two_way_model)


def test_the_command_prints_and_writes_the_figures(labelled, two_way_model, capsys):
    folder = labelled({"Forest/a": "fffu", "Forest/b": "h", "urban/c": "uu", "<b>mine/d": "f"})
    Path("scans/urban/c/photo.heic").write_text("no scan")
    for _ in range(2):  # Its own files may be replaced.
        assert run(["evaluate", folder, f"--model={two_way_model}", "--output=out.json"]) == 0
    result = json.loads(Path("out.json").read_text())
    assert (result["ccr"], result["ccr_by_set"]) == (100 * 5 / 8, (75 + 0 + 100 + 0) / 4)
    assert result["ccr_known"] == pytest.approx(100 * 5 / 7)
    assert result["answers"] == ["forest", "urban", "<b>mine", "unknown", "refused"]
    assert result["confusion_counts"] == [[3, 1, 0, 0, 1], [0, 2, 0, 0, 0], [1, 0, 0, 0, 0]]
    assert result["confusion"][0] == [60, 20, 0, 0, 20]
    assert (result["refused"], result["unknown"], result["passed_over"]) == (1, 0, 1)
    assert result["confidently_wrong"] == 0  # The model is 88% sure.
    out, err = capsys.readouterr()
    assert out.splitlines()[1].split() == ["forest", "5", "60.0", "20.0", "20.0"]
    assert "The model lacks <b>mine" in out and "learnt from" not in out
    assert "photo.heic" in err and "Forest/b/0.npy: " in err
    page = Path("out.html").read_text()
    assert "&lt;b&gt;mine" in page and "<b>mine" not in page and page.count("<img") == 2


def test_unknown_is_an_error_of_its_own_and_never_a_confident_one(labelled, model, monkeypatch):
    predict = Model.predict_panorama

    def unsure_of_forests(*arguments):
        prediction = predict(*arguments)
        label = prediction.label.replace("forest", "unknown")
        return dataclasses.replace(prediction, label=label, probabilities=np.array([0.9, 0.1]))

    monkeypatch.setattr(Model, "predict_panorama", unsure_of_forests)
    result = mpo_jax.evaluate(model, labelled({"forest": "ffu", "urban": "uf"}))
    assert (result["ccr"], result["unknown"], result["confidently_wrong"]) == (20, 3, 20)
    assert repr(result) == "Evaluation(ccr=20.00, ccr_by_set=25.00, scans=5)"
    (axes,) = result.figure().axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["forest", "urban", "unknown"]
    assert [text.get_text() for text in axes.texts] == ["0", "33", "67", "0", "50", "50"]


def test_a_model_knows_its_training_scans_and_reads_its_dataset(sweep, tmp_path, monkeypatch):
    import tensorflow_datasets as tfds

    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    for category, site in itertools.product(("forest", "urban"), range(3)):
        (folder := tmp_path / "scans" / category / f"{category}{site}").mkdir(parents=True)
        np.save(folder / "0.npy", sweep(category, site=site))
    config = mpo_jax.get_config("folder", {"data.path": tmp_path / "scans", "model.name": "lbp"})
    (fold,) = mpo_jax.train(config, tmp_path / "run")["folds"]
    model = mpo_jax.load(tmp_path / "run")

    (dataset,) = tmp_path.glob("tfds/*/*/*/features.json")
    example = tfds.builder_from_directory(dataset.parent).as_data_source("all")[5]
    np.testing.assert_allclose(model.embed(example), model.embed(example["source"].decode()))

    result = mpo_jax.evaluate(model, shutil.copytree(tmp_path / "scans", tmp_path / "copy"))
    assert result["learnt_scans"] == fold["train_scans"] == 4
    assert "learnt from 4 of these 6 scans" in result.caveats()[0]


def test_a_manifest_labels_stretches_of_a_recording(model, scans, write_bag, tmp_path):
    messages = [("/points", 1.7e9 + second, scans[c]) for second, c in enumerate("hffuuu")]
    write_bag(tmp_path / "drive.bag", messages)
    rows = "path,category,set,start,end\ndrive.bag,forest,a,0,4\ndrive.bag,urban,a,4,\n"
    (tmp_path / "labels.csv").write_text(rows)
    result = mpo_jax.evaluate(model, tmp_path / "labels.csv")
    assert result["confusion_counts"] == [[2, 1, 0, 0], [0, 2, 0, 0]]


def test_an_unreadable_file_is_an_error_and_bad_input(labelled, two_way_model, capsys):
    folder = labelled({"forest": "f"})
    Path("scans/forest/1.pcd").write_text("no cloud")
    assert run(["evaluate", folder, f"--model={two_way_model}"]) == 2
    assert "CCR 50.00% over 2 scans" in capsys.readouterr().out
