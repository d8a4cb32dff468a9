import csv
import json
import shutil
import statistics
from pathlib import Path

import jax
import numpy as np
import pytest

import mpo_jax
from mpo_jax.cli.main import run
from mpo_jax.data.simulated_source import simulated_source
from mpo_jax.jobs.config import Experiment

pytestmark = pytest.mark.filterwarnings("ignore:.*simulated")


def predictions(folder):
    with Path(folder, "predictions.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_all_folds_test_each_scan_once_and_equal_a_fold_alone(tiny, history):
    results = mpo_jax.train(tiny(), "all", fold="all")
    tested = [predictions(f"all/fold_{k}") for k in range(4)]
    rates = [100 * statistics.mean(r["label"] == r["predicted"] for r in rows) for rows in tested]

    sources = [row["source"] for rows in tested for row in rows]
    assert len(set(sources)) == len(sources) == 72
    assert [{row["set"] for row in rows} for rows in tested] == [{f"set0{k}"} for k in (1, 2, 3, 4)]
    assert [fold["ccr"] for fold in results["folds"]] == pytest.approx(rates)
    assert results["ccr_mean"] == pytest.approx(statistics.mean(rates))
    assert results["ccr_std"] == pytest.approx(statistics.pstdev(rates))
    assert {(fold["train_scans"], fold["epochs"]) for fold in results["folds"]} == {(36, 3)}
    stored = json.loads(Path("all/results.json").read_text())
    assert (stored["format"], stored["simulated"], stored["published"]) == (1, True, None)
    assert stored["folds"] == results["folds"]
    figures = f"ccr_mean={round(statistics.mean(rates), 2)}, simulated=True"
    assert repr(results) == f"Results(model='cnn', {figures}, workdir='all')"
    assert b"validation/loss" in next(Path("all/fold_0").glob("events.out.*")).read_bytes()

    mpo_jax.train(tiny(), "alone", fold=2)
    assert history("alone/fold_2") == history("all/fold_2")
    assert predictions("alone/fold_2") == tested[2]


def test_training_learns_to_tell_unseen_sites_apart(tiny):
    """Chance is a third. By luck, 15 of the 18 test scans would be right once in 54,000 times."""
    data = {"data.categories": "coast,forest,indoor_parking", "data.sites_per_set": 6}
    config = tiny(data | {"data.scans_per_set": 6, "train.max_epochs": 20})
    config.train.learning_rate, config.train.schedule = 3e-3, "cosine"
    assert mpo_jax.train(config)["ccr_mean"] > 83


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"model.name": "pano", "data.channels": "depth,reflectance", "train.max_epochs": 1},
        {"model.name": "ltp_ni"},
        {"model.name": "spin"},
    ],
    ids=["cnn", "pano", "ltp_ni", "spin"],
)
def test_a_loaded_model_repeats_its_test_predictions_from_the_points(tiny, changes):
    mpo_jax.train(tiny(changes), "run", fold=1)
    model, rows = mpo_jax.load("run"), {row["source"]: row for row in predictions("run/fold_1")}
    source = simulated_source(Experiment.of(tiny()).data)
    tolerance = 1e-3 if jax.default_backend() == "cpu" else 3e-3  # On an H100, 1.2e-3.
    for index in (1, 5, 21):
        (scan,) = next(source.jobs(index)).scans()
        prediction = model.predict(scan, check=False)
        wanted = [float(rows[scan.source][f"p_{name}"]) for name in model.categories]
        assert prediction.label == rows[scan.source]["predicted"]
        np.testing.assert_allclose(prediction.probabilities, wanted, atol=tolerance)


def test_the_final_model_trains_on_all_but_one_set_and_is_the_one_that_loads(tiny):
    mpo_jax.train(tiny(), "run", fold=3)
    assert mpo_jax.load("run").fold == 3
    results = mpo_jax.train(tiny(), "run", fold="final")
    assert (results["final"]["train_scans"], len(results["folds"])) == (54, 1)
    shutil.copytree("run/fold_3", "copy")
    assert (mpo_jax.load("run").fold, mpo_jax.load("copy").fold) == ("final", 3)


def test_a_sweep_never_overwrites_another_run(tiny):
    first = mpo_jax.train(tiny())
    before = Path(first["workdir"], "fold_0/model.npz").stat().st_mtime_ns
    assert mpo_jax.train(tiny({"train.learning_rate": 0.01}))["workdir"] != first["workdir"]
    with pytest.raises(mpo_jax.InputError, match="seed is 0 there and 1 here"):
        mpo_jax.train(tiny({"seed": 1}), first["workdir"])
    assert mpo_jax.train(tiny()) == first
    assert Path(first["workdir"], "fold_0/model.npz").stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fold=4"], "fold 4 is out of range; choose 0 to 3"),
        (["--fold=-1"], "fold -1 is out of range"),
        (["--fold=one"], "fold cannot be 'one'"),
        (["--fodl=0"], "no flag --fodl; did you mean --fold?"),
        (["--config.train.max_epoch=1"], "did you mean train.max_epochs?"),
        (["--config.seed"], "--config.seed: expected one argument"),
        (["--config.data.sets=2"], "category 'coast' has too few sets"),
        (["--config.train.learning_rate=1e30", "--fold=all"], "the loss is not finite"),
        (["--processes=2"], "--coordinator"),
    ],
)
def test_bad_input_gets_one_line(tiny_flags, capsys, flags, message):
    assert run([*tiny_flags, *flags]) == 2
    out, err = capsys.readouterr()
    assert not out
    assert err.count("error: ") == 1
    assert message in err.splitlines()[-1]


def test_mpo_is_never_replaced_by_simulated_data(capsys):
    assert run(["--config=sparse"]) == 2
    assert "Kyushu University" in capsys.readouterr().err
    assert not Path("runs").exists()


def test_published_figures_stand_beside_mpo_alone(tiny_flags, capsys):
    assert run(["simulate", *tiny_flags, "--output=raw", "--layout=sparse_npy"]) == 0
    shared = [flag for flag in tiny_flags if "shape" in flag or "train." in flag]
    command = ["--config=sparse", "--config.data.path=raw", *shared]
    assert run(command) == 0
    printed = capsys.readouterr().out
    assert "SIMULATED" in printed
    assert "94.31" not in printed

    Path("raw/SIMULATED.txt").unlink()
    assert run(command) == 0
    out, err = capsys.readouterr()
    assert "(published: 94.31% +/- 2.58)" in out
    assert "86.84" in out
    assert "differ from Table II" in err


@pytest.mark.slow
def test_the_job_runs_on_real_scans_from_six_sensors(real_scans):
    config = mpo_jax.get_config("folder", {"data.path": real_scans / "places"})
    config.train.max_epochs = 2
    results = mpo_jax.train(config, "run", fold="all")
    assert results["categories"] == ["forest", "residential", "urban"]
    assert (np.sum(results["confusion_counts"]), results["simulated"]) == (11, False)


def test_a_run_inside_its_data_folder_goes_on_after_a_chmod_a_link_and_a_move(tiny_flags):
    assert run(["simulate", *tiny_flags, "--output=raw", "--layout=sparse_npy"]) == 0
    command = ["--config=sparse", "--config.model.name=spin"]
    assert run([*command, "--config.data.path=raw", "--workdir=raw/run"]) == 0
    scan = next(Path("raw").rglob("*.npy"))
    scan.chmod(0o400)
    Path("link").hardlink_to(scan)
    Path("raw").rename("moved")
    assert run([*command, "--config.data.path=moved", "--workdir=moved/run", "--fold=1"]) == 0
    assert len(json.loads(Path("moved/run/results.json").read_text())["folds"]) == 2


@pytest.mark.parametrize("name", ["dataset.json", "report.html", "config.json"])
def test_a_users_own_files_in_the_work_folder_are_kept(tiny, name):
    Path(name).write_text("{}")
    with pytest.raises(mpo_jax.InputError, match=name):
        mpo_jax.train(tiny(), ".")
    assert [path.read_text() for path in Path().iterdir()] == ["{}"]


def test_a_setting_without_effect_is_named_before_the_work_begins(tiny, capsys):
    with pytest.raises(mpo_jax.InputError, match="fold"):
        mpo_jax.train(tiny({"model.dimensions": 3}), fold=99, progress=True)
    assert capsys.readouterr().err == "No effect on cnn with this data: model.dimensions\n"
