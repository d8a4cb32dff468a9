import dataclasses
import shutil

import jax
import numpy as np
import pytest
from PIL import Image

import mpo_jax
from mpo_jax.cli.main import run as main
from mpo_jax.data.examples import Histogram
from mpo_jax.errors import InputError
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.inference.explanation import Explanation
from mpo_jax.jobs import explain as writing
from mpo_jax.jobs.config import get_config
from mpo_jax.jobs.explain_subjects import spread_out
from mpo_jax.models.classifiers import SvmClassifier
from mpo_jax.models.registry import METHODS
from mpo_jax.runs.predictions import FoldPredictions
from mpo_jax.simulation.drives import simulate_scan
from mpo_jax.storage import MARK, read_arrays
from tests.networks import Perceptron

TINY = {"data.sets": 3, "data.scans_per_set": 3, "data.rays": (32, 96), "data.shape": (16, 32)}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Folds 0 and 1 of a tiny run, with three test scans in each category."""
    folder = tmp_path_factory.mktemp("explain")
    config = get_config("demo", {**TINY, "model.name": "cnn", "train.max_epochs": 1})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFDS_DATA_DIR", str(folder / "tfds"))
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        for fold in 0, 1:
            mpo_jax.train(config, folder / "run", fold)
        yield folder / "run"


@pytest.fixture(scope="module")
def clouds():
    return [simulate_scan(name, 5, 0, 1, get_sensor("hdl32e")).xyz for name in ("urban", "forest")]


@pytest.fixture
def explain(run, tmp_path, capsys):
    def call(*flags, model=run, output=tmp_path / "out"):
        status = main(["explain", f"--model={model}", f"--output={output}", *map(str, flags)])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def no_drawing(monkeypatch):
    monkeypatch.setattr(Explanation, "figure", lambda *_: None)
    monkeypatch.setattr(writing, "mean_figure", lambda *_: None)
    monkeypatch.setattr(writing, "save_figure", lambda path, _: path.write_text(MARK))


def save(path, xyz):
    path.parent.mkdir(exist_ok=True)
    np.savez(path, xyz=xyz)
    return path


def test_a_scan_file_gives_the_models_maps_and_a_figure(run, explain, clouds, tmp_path):
    scan = save(tmp_path / "$x^$ 街.npz", clouds[0])
    status, out, _ = explain(scan, "--category=coast", "--patch=4", "--stride=2", "--wrap")
    assert status == 0
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["x_街.npz", "x_街.png"]
    stored, model = read_arrays(tmp_path / "out/x_街.npz"), mpo_jax.load(run)
    assert (
        stored["predicted"]
        == model.categories[model.probabilities(mpo_jax.read_scan(scan)).argmax()]
    )
    assert f"coast       {stored['predicted']}" in out
    assert_same_map(stored["occlusion"], model.occlusion(scan, "coast", 4, 2, True))
    assert stored["occlusion"].shape == (7, 16)
    for method in "guided_backprop", "saliency", "grad_cam":
        assert_same_map(stored[method], getattr(model, method)(clouds[0], "coast"))
    with Image.open(tmp_path / "out/x_街.png") as picture:
        assert len(picture.getcolors(10**6)) > 500


def test_occlusion_is_the_raw_softmax_under_a_patch_of_the_training_mean(run, clouds):
    model = mpo_jax.load(run)
    net = dataclasses.replace(model.network, temperature=3.0)
    pano = model.project(clouds[0])
    image = pano.depth.copy()
    image[2:10, 5:13] = net.mean[0]
    with jax.default_matmul_precision("highest"):
        logits = jax.jit(net.network.apply)(net.variables, image[None, ..., None])
    expected = jax.nn.softmax(logits)
    scores = dataclasses.replace(model, classifier=net).occlusion(pano, "forest")
    assert scores[2, 5] == pytest.approx(float(expected[0, 1]), abs=1e-6)


def test_the_model_refuses_what_it_cannot_map(run, clouds):
    model = mpo_jax.load(run)
    with pytest.raises(InputError, match="cannot be 'desert'; choose from coast, forest"):
        model.saliency(clouds[0], "desert")
    with pytest.raises(InputError, match=r"shape \(16, 32\), not \(32, 384\)"):
        model.occlusion(mpo_jax.project(clouds[0], "hdl32e", (32, 384)), "coast")
    svm = SvmClassifier(Histogram("lbp", ("depth",)), None)
    with pytest.raises(InputError, match="needs a network"):
        dataclasses.replace(model, classifier=svm).grad_cam(clouds[0], "coast")


def test_test_scans_are_mapped_by_the_fold_that_held_them_out(run, explain, tmp_path):
    assert explain("--fold=all", "--count=all", "--figures=0")[0] == 0
    forests = []
    for fold in 0, 1:
        said, model = FoldPredictions.load(run / f"fold_{fold}"), mpo_jax.load(run / f"fold_{fold}")
        for row, label, source in zip(said.indices, said.labels, said.sources, strict=True):
            category = model.categories[label]
            stored = read_arrays(tmp_path / f"out/{category}_{row}.npz")
            pano = Panorama(stored["depth"], None, stored["depth"] > 0)
            assert stored["source"] == source
            assert_same_map(stored["occlusion"], model.occlusion(pano, category))
            forests += [stored] * (category == "forest")
    means = read_arrays(tmp_path / "out/mean.npz")
    assert tuple(means["category"]) == model.categories
    assert means["scans"].tolist() == [6] * 6
    for key in "log_odds", "occlusion", "importance", "guided_backprop", "saliency", "grad_cam":
        expected = np.mean([stored[key] for stored in forests], axis=0)
        np.testing.assert_allclose(means[key][1], expected, atol=1e-6)
    assert [file.name for file in tmp_path.glob("out/*.png")] == ["mean.png"]


def test_a_folds_folder_gives_its_own_test_scans(run, explain, tmp_path, no_drawing):
    assert explain("--category=urban", model=run / "fold_1")[0] == 0
    rows = FoldPredictions.load(run / "fold_1").indices[-3:]
    names = {"mean.npz", "mean.png", f"urban_{rows[1]}.png", *(f"urban_{r}.npz" for r in rows)}
    assert {file.name for file in (tmp_path / "out").iterdir()} == names


def test_no_file_is_ever_replaced_by_another_result(explain, clouds, tmp_path, no_drawing):
    first, second = (save(tmp_path / f"{i}/mean.npz", xyz) for i, xyz in enumerate(clouds))
    photo = tmp_path / "0/mean-2.png"
    photo.write_text("a photograph")
    for _ in range(2):  # The second call meets the first one's results among its inputs.
        assert explain(first.parent, second, output=first.parent)[0] == 0
    assert explain(first, "--patch=4", output=first.parent)[0] == 0
    np.testing.assert_array_equal(read_arrays(first)["xyz"], clouds[0])
    assert photo.read_text() == "a photograph"
    sources = [read_arrays(file)["source"] for file in sorted(tmp_path.glob("0/mean-*.npz"))]
    assert sources == [str(first), str(second), "mean", str(first)]


def test_a_network_with_few_maps_says_what_is_left_out(explain, clouds, tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "flat", None)  # So that it is gone afterwards.
    del METHODS["flat"]
    mpo_jax.register_network("flat", Perceptron, max_epochs=1)
    mpo_jax.train(get_config("demo", {**TINY, "model.name": "flat"}), tmp_path / "flat")
    cause = "There is no guided backpropagation, as the network has no ReLU."
    assert cause in (tmp_path / "flat/report.html").read_text("utf-8")

    scan = save(tmp_path / "scan.npz", clouds[0])
    status, _, err = explain(scan, "--format=svg", model=tmp_path / "flat")
    assert status == 0
    assert cause in err
    assert cause in (tmp_path / "out/scan.svg").read_text("utf-8")
    stored = read_arrays(tmp_path / "out/scan.npz")
    assert {"saliency", "guided_backprop", "grad_cam"} & set(stored) == {"saliency"}
    assert len(stored["left_out"]) == 2

    figure = mpo_jax.load(tmp_path / "flat").explain(scan)
    assert figure.texts[0].get_text() == f"Why {stored['predicted']}?"
    np.testing.assert_allclose(
        figure.axes[2].images[0].get_array(), stored["importance"], atol=1e-6
    )


def test_the_reading_flags_reach_the_reader(explain, clouds, tmp_path, no_drawing):
    metres = save(tmp_path / "m.npz", clouds[0])
    assert explain(metres)[0] == 0
    for flags in (), ("--index=1",):
        assert explain(save(tmp_path / "cm.npz", 100 * clouds[0]), "--units=cm", *flags)[0] == 0
    depths = [read_arrays(tmp_path / f"out/{name}.npz")["depth"] for name in ("m", "cm")]
    assert np.mean(abs(depths[0] - depths[1]) < 1e-4) > 0.95


def test_unfit_scans_are_refused_one_by_one(explain, clouds, tmp_path, no_drawing):
    half = save(tmp_path / "in/a.npz", clouds[0][clouds[0][:, 0] > 0])
    (tmp_path / "in/b.pcd").write_text("no scan")
    save(tmp_path / "in/c.npz", clouds[1])
    status, out, err = explain(tmp_path / "in", tmp_path / "missing.bin")
    assert status == 2
    assert f"refused: {half}: covers 18" in err
    assert "1 explained, 3 refused" in err
    assert out.splitlines()[1].endswith("c.png")
    assert explain(half, "--no_check")[0] == 0


def test_a_large_folder_is_sampled(explain, clouds, tmp_path, no_drawing):
    for number in range(4):
        save(tmp_path / f"in/{number}.npz", clouds[0])
    assert "taking 2 of its 4 files" in explain(tmp_path / "in", "--count=2")[2]
    assert {file.stem for file in tmp_path.glob("out/*.npz")} == {"1", "3", "mean"}
    assert spread_out("abc", 8) == spread_out("abc", None) == list("abc")
    assert spread_out([], 8) == []


def test_a_recordings_sweep(explain, real_scans, tmp_path, no_drawing):
    pytest.importorskip("velodyne_decoder")
    capture = real_scans / "formats/vlp16.pcap"
    assert explain(capture, "--index=1", "--no_check")[0] == 0
    assert read_arrays(tmp_path / "out/vlp16_sweep_1.npz")["source"] == f"{capture} sweep 1"
    assert "has no scan 999" in explain(capture, "--index=999")[2]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--fold=2"], "has no finished fold 2; choose from 0, 1"),
        (["--fold=final"], "only a numbered fold"),
        (["--fold=all", "scan.pcd"], "--fold=all is for test scans"),
        (["--category=desert"], "choose from coast"),
        (["--patch=17"], "does not fit a panorama of 16 x 32"),
        (["--stride=0"], "--stride must be"),
        (["--count=some"], "--count must be a whole number"),
        (["--index=2"], "--index is for scan files"),
    ],
)
def test_bad_flags_get_one_line(explain, tmp_path, flags, cause):
    status, _, err = explain(*flags)
    assert status == 2
    assert cause in err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_a_model_outside_its_run_takes_only_files(run, explain, clouds, tmp_path, no_drawing):
    alone = shutil.copytree(run / "fold_0", tmp_path / "deployed")
    assert "inside its run" in explain(model=alone)[2]
    assert explain(save(tmp_path / "a.npz", clouds[0]), model=alone)[0] == 0


def assert_same_map(found, expected):
    """A CPU repeats its bits. A GPU may add in another order each time."""
    tolerance = 0 if jax.default_backend() == "cpu" else 1e-6
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
