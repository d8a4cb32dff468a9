import concurrent.futures
import shutil

import numpy as np
import pytest

from mpo_jax.cli import main
from mpo_jax.errors import InputError
from mpo_jax.inference.loading import load
from mpo_jax.jobs.config import get_config
from mpo_jax.jobs.stored import stored_panoramas
from mpo_jax.jobs.train import train
from mpo_jax.report.mistakes import load_pictures, most_confident
from mpo_jax.report.record import Record
from mpo_jax.runs.folder import Run

TINY = {
    "data.categories": "coast,forest,urban",
    "data.sets": 3,
    "data.scans_per_set": 3,
    "data.shape": "16,48",
    "data.rays": "32,96",
    "train.max_epochs": 1,
    "train.batch_size": 9,
    "train.learning_rate": 1e-6,  # So that there are mistakes to show.
}


def use_data_dir(patch, folder):
    patch.setattr("tensorflow_datasets.core.constants.DATA_DIR", str(folder))
    patch.setenv("TFDS_DATA_DIR", str(folder))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with two runs on the same scans, and their datasets."""
    folder = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as patch:
        use_data_dir(patch, folder / "tfds")
        train(get_config("demo", TINY | {"model.name": "lbp"}), folder / "runs/lbp", 0)
        for fold in (0, 1):
            train(get_config("demo", TINY), folder / "runs/cnn", fold)
    return folder


@pytest.fixture
def run(trained, tmp_path, monkeypatch):
    """A copy of the network's run."""
    use_data_dir(monkeypatch, trained / "tfds")
    monkeypatch.chdir(tmp_path)
    return Run(shutil.copytree(trained / "runs/cnn", tmp_path / "cnn"))


def test_stored_panoramas_are_the_scans_that_were_tested(run):
    tested, model = Record.read(run).tested[1], load(run.fold_folder(1))
    panos = list(stored_panoramas(run, tested.indices[::-1]))[::-1]
    again = [model.classifier.predict(pano)[0] for pano in panos]
    np.testing.assert_allclose(again, tested.probabilities, atol=1e-6)
    assert np.ptp(tested.probabilities, axis=0).max() > 1e-4
    assert (panos[0].max_range, panos[0].elevations.shape) == (100, (16,))
    with pytest.raises(InputError, match="no row 27"):
        list(stored_panoramas(run, [27]))


def test_a_descriptor_dataset_gives_thumbnails(run, trained):
    (pano,) = stored_panoramas(Run(trained / "runs/lbp"), [26])
    assert (pano.depth.shape, pano.reflectance) == ((32, 96), None)
    assert pano.elevations[[0, -1]] == pytest.approx([10.67, -30.67], abs=0.01)


def test_maps_come_from_the_fold_that_held_the_scan_out(run):
    mistakes = most_confident(Record.read(run))
    assert {mistake.fold for mistake in mistakes} == {0, 1}
    for mistake in mistakes:
        folder = run.fold_folder(mistake.fold)
        model, kept = load(folder), load_pictures(folder)[mistake.index]
        (pano,) = stored_panoramas(run, [mistake.index])
        given = model.categories[mistake.predicted]
        np.testing.assert_allclose(kept["depth"] / 255, np.sqrt(pano.depth), atol=0.005)
        guided = abs(model.guided_backprop(pano, given))
        assert np.corrcoef(kept["guided"].ravel(), guided.ravel())[0, 1] > 0.98
        scores = model.occlusion(pano, given, int(kept["patch"]), int(kept["stride"]))
        centres = kept["occlusion"][4::2, 4::2][: scores.shape[0], : scores.shape[1]]
        assert np.corrcoef(centres.ravel(), scores.ravel())[0, 1] < -0.3
    assert (run.path / "report.html").read_text().count("<img") == 3 * len(mistakes)


def test_a_copied_run_gives_the_same_page_without_its_dataset(run, tmp_path, monkeypatch, capsys):
    use_data_dir(monkeypatch, tmp_path / "nothing")
    page = run.path / "report.html"
    before = page.read_bytes()
    page.unlink()
    assert main.run(["report", "cnn"]) == main.run(["report", "cnn", "--output=out"]) == 0
    assert page.read_bytes() == (tmp_path / "out/report.html").read_bytes() == before
    assert capsys.readouterr() == ("Wrote cnn/report.html\nWrote out/report.html\n", "")
    with pytest.raises(InputError, match="set TFDS_DATA_DIR"):
        stored_panoramas(run, [0])


@pytest.mark.parametrize("name", ["dataset_info.json", "features.json", "metadata.json"])
def test_a_damaged_dataset_only_costs_the_pictures(run, trained, tmp_path, monkeypatch, name):
    use_data_dir(monkeypatch, shutil.copytree(trained / "tfds", tmp_path / "tfds"))
    next((tmp_path / "tfds" / run.dataset().name).glob(f"*/{name}")).write_text("{")
    with pytest.raises(InputError, match="damaged"):
        stored_panoramas(run, [0])
    (run.fold_folder(0) / "mistakes.npz").unlink()
    assert main.run(["report", "cnn"]) == 0


def test_training_again_mends_the_report(run):
    page = run.path / "report.html"
    before = page.read_bytes()
    page.write_text("stale")
    (run.fold_folder(0) / "mistakes.npz").unlink()
    assert train(get_config("demo", TINY), run.path, 1)["report"] == str(page)
    assert page.read_bytes() == before


def test_a_report_that_waits_for_the_lock_shows_the_fold_that_finished_meanwhile(run):
    result = run.result_file(1)
    hidden = result.rename(result.with_suffix(".later"))
    with concurrent.futures.ThreadPoolExecutor() as pool, run.lock():
        waiting = pool.submit(main.run, ["report", "cnn"])
        assert not concurrent.futures.wait([waiting], 0.3).done
        hidden.rename(result)
    assert waiting.result() == 0
    assert "<b>2</b> of 3" in (run.path / "report.html").read_text()


def test_a_network_and_an_svm_are_paired(run, trained, tmp_path, capsys):
    assert main.run(["report", str(trained / "runs")]) == 0
    printed = capsys.readouterr().out
    rates = [Run(trained / "runs" / name).result(0)["ccr"] for name in ("cnn", "lbp")]
    assert f"{min(rates) - max(rates):+.2f}" in printed
    assert "model.name" in printed and "SIMULATED" in printed
    assert sorted(file.suffix for file in tmp_path.glob("comparison-*")) == [
        ".csv",
        ".html",
        ".tex",
    ]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["nowhere"], "nowhere: no such run folder"),
        (["cnn/results.json"], "is a file"),
        (["cnn", "--output=cnn/results.json"], "must end in .html"),
    ],
)
def test_bad_flags_get_one_line(run, capsys, flags, cause):
    assert main.run(["report", *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
