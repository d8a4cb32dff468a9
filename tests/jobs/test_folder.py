"""The config `folder`: from bare points by default, and with every other kind of method."""

import json
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest

import mpo_jax
from mpo_jax.cli.main import run
from mpo_jax.errors import InputError
from mpo_jax.jobs.config import Experiment
from mpo_jax.jobs.mistakes import keep_pictures
from mpo_jax.report.mistakes import Mistake, load_pictures
from mpo_jax.runs.folder import Run
from mpo_jax.runs.predictions import FoldPredictions
from mpo_jax.scans.read import read_scan
from mpo_jax.simulation.clouds import simulate_cloud

pytestmark = pytest.mark.filterwarnings("ignore:.*simulated")

# "unknown" sorts between the others, so dropping it changes the last one's label.
FOLDERS = {"forest": "forest", "unknown": "indoor_parking", "urban": "urban"}


class Rows(nn.Module):
    categories: int

    @nn.compact
    def __call__(self, images, train):
        return nn.Dense(self.categories)(images.mean(axis=2).reshape(len(images), -1))


@pytest.fixture(scope="module")
def scans(tmp_path_factory, sweep):
    root = tmp_path_factory.mktemp("scans")
    for name, category in FOLDERS.items():
        for site in range(3):
            (folder := root / name / f"set{site}").mkdir(parents=True)
            for position in range(4):
                np.save(folder / f"{position}.npy", sweep(category, 5 * position, site))
    return root


def train(scans, workdir, changes):
    settings = {"data.path": scans, "train.batch_size": 12, "train.max_epochs": 1} | changes
    return mpo_jax.train(mpo_jax.get_config("folder", settings), workdir)


@pytest.fixture(scope="module")
def trained(scans, shared_folder):
    changes = {"model.width": 4, "train.max_epochs": 30, "train.learning_rate": 0.02}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFDS_DATA_DIR", str(shared_folder / "tfds"))
        train(scans, shared_folder / "folder", changes | {"train.start_from": ""})
    return shared_folder / "folder"


def assert_repeats_its_test(workdir, scans):
    """A loaded model gives the fold's test scans the same odds among its categories."""
    model, tested = mpo_jax.load(workdir), FoldPredictions.load(Path(workdir, "fold_0"))
    expected = tested.probabilities[:, [list(FOLDERS).index(name) for name in model.categories]]
    found = [model.probabilities(scans / source, check=False) for source in tested.sources]
    tolerance = 2e-3 if jax.default_backend() == "cpu" else 1e-2  # A GPU tests a fold in TF32.
    expected = expected / expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found, expected, atol=tolerance)
    return model


def test_it_learns_from_bare_points_and_unknown_becomes_its_answer(trained, scans):
    model = assert_repeats_its_test(trained, scans)
    assert (model.settings.name, model.view.projection) == ("polar", "points")
    assert model.categories == ("forest", "urban")
    for name in FOLDERS:
        assert {model.predict(file).label for file in scans.glob(f"{name}/set2/*")} == {name}


def test_evaluate_counts_unknown_as_right_only_where_it_is_the_label(trained, scans):
    rows = zip(FOLDERS, ("urban", "unknown", "urban"), strict=True)
    lines = [f"{scans}/{folder}/set2,{label},{folder}" for folder, label in rows]
    Path("m.csv").write_text("\n".join(["path,category,set", *lines]))
    assert run(["evaluate", "m.csv", f"--model={trained}", "--output=e.json"]) == 0
    found = json.loads(Path("e.json").read_text())
    assert (found["ccr"], found["missing_categories"]) == (pytest.approx(200 / 3), [])
    page = Path("e.html").read_text()
    assert (page.count("by height"), page.count("by distance"), page.count(">20 m<")) == (1, 1, 1)


def test_test_scans_are_explained_and_mistakes_drawn_in_both_views(trained, scans):
    assert run(["explain", f"--model={trained}", "--count=1", "--figures=0", "--output=why"]) == 0
    mean = np.load("why/mean.npz")
    assert (mean["scans"].sum(), mean["importance"].shape) == (3, (2, 64, 128))
    assert Path("why/mean.png").exists()

    (trained / "fold_0/mistakes.npz").unlink(missing_ok=True)
    keep_pictures(Run(trained), [Mistake(0, row, "", 0, row + 1, np.ones(3) / 3) for row in (0, 1)])
    as_unknown, as_urban = load_pictures(trained / "fold_0").values()
    assert list(as_unknown) == ["views"]
    assert as_urban["views"].shape == as_urban["occlusion"].shape == (64, 128)


@pytest.mark.parametrize(
    ("name", "projection"),
    [("pano", "beams"), ("cnn", "beams"), ("lbp", "beams"), ("rows", "points")],
)
@pytest.mark.slow
def test_other_methods_get_the_projection_that_they_read(
    scans, example, monkeypatch, name, projection
):
    monkeypatch.setattr("mpo_jax.jobs.mistakes._plan", lambda model: None)  # Maps take seconds.
    mpo_jax.register_network("rows", Rows)
    small = {"data.shape": "16,32"} if name in ("pano", "cnn") else {}
    page = Path(train(scans, "run", {"model.name": name} | small)["report"]).read_text()
    model = assert_repeats_its_test("run", scans)
    assert model.view.projection == projection
    assert (model.novelty is not None) == (projection == "points")
    assert ("by distance" in page) == (projection == "points")


def test_a_setting_for_the_beams_is_refused_with_bare_points():
    with pytest.raises(InputError, match=r"data\.shape is for .* beams.*model\.name=pano"):
        Experiment.of("folder", {"data.shape": "16,32"})


def test_simulate_writes_the_clouds_that_any_sensor_learns_from(capsys):
    data = {"categories": "tunnel,unknown", "sets": 1, "scans_per_set": 1}
    command = ["simulate", "--config=any_sensor", "--output=raw"]
    command += [f"--config.data.{key}={value}" for key, value in data.items()]
    assert run([*command, "--layout=sparse_pcd"]) == 2
    assert "clouds with no grid" in capsys.readouterr().err
    assert run(command) == 0
    for name in "tunnel", "unknown":
        expected = simulate_cloud(name, 0, 0, 1).xyz
        np.testing.assert_array_equal(read_scan(f"raw/{name}/set01/00001.pcd").xyz, expected)
