import dataclasses
import json
import shutil
from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest

import mpo_jax
from mpo_jax.categories import CATEGORIES
from mpo_jax.cli.main import run
from mpo_jax.jobs import teach_examples
from mpo_jax.models.classifiers import NetworkClassifier, init_variables
from mpo_jax.models.registry import ModelSettings
from mpo_jax.simulation.junk import random_junk

pytestmark = pytest.mark.filterwarnings("ignore:.*simulated")

PLACES = {"woods": "forest", "garage": "indoor_parking", "Urban": "urban", "Coast": "coast"}


@pytest.fixture(autouse=True)
def _few_forms(monkeypatch):
    monkeypatch.setattr(teach_examples, "_MOST_FORMS", 4)


@pytest.fixture
def labelled(sweep):
    def write(folder, names, sites=(0,), scans=5):
        for name in names:
            for site in sites:
                (place := Path(folder, name, f"day {site}")).mkdir(parents=True)
                for i in range(scans):
                    np.save(place / f"{i}.npy", sweep(PLACES[name], 4 * i, site))
        return folder

    return write


def final(workdir):
    return json.loads(Path(workdir, "results.json").read_text())["final"]


def test_five_scans_teach_a_category_and_the_run_is_an_ordinary_one(labelled, sweep, capsys):
    built_in = mpo_jax.load()
    first = mpo_jax.teach(labelled("first", ["garage", "Urban", "Coast"]), "a", replace=True)
    assert first.categories == ("coast", "urban", "garage")
    assert run(["teach", labelled("second", ["woods"]), "--workdir=b", "--model=a"]) == 0
    out = capsys.readouterr().out
    assert "cannot be measured" in out and "Kept: coast, urban, garage." in out
    assert final("b")["held_out"] is None

    model = mpo_jax.load("b")
    assert (model.categories, model.simulated) == ((*first.categories, "woods"), False)
    for name, category in PLACES.items():  # Between the scans that it was shown.
        said = [model.predict(sweep(category, position)).label for position in (2, 6, 10)]
        assert said.count(name.lower()) >= 2, (name, said)
    forest = sweep("forest")
    np.testing.assert_allclose(model.embed(forest), built_in.embed(forest), atol=1e-5)
    assert model.stream().update(forest).label == "woods"
    assert model.grad_cam(forest, "woods").any()
    junk = [random_junk(np.random.default_rng(seed)) for seed in range(12)]
    before, after = (
        [m.predict(cloud, check=False).label for cloud in junk].count("unknown")
        for m in (built_in, model)
    )
    assert after >= max(before / 2, 1)
    assert mpo_jax.evaluate(model, "first")["learnt_scans"] == 15

    Path("b/report.html").unlink()
    assert run(["report", "b"]) == run(["report", "a", "b"]) == 0
    assert "cannot be measured" in Path("b/report.html").read_text()


def test_the_categories_that_are_not_shown_keep_their_answers(labelled, sweep):
    built_in, model = mpo_jax.load(), mpo_jax.teach(labelled("scans", ["Coast"]), "run")
    assert model.categories == built_in.categories
    others = [sweep(name, 3, 1) for name in CATEGORIES if name != "coast"]
    same = [model.predict(x).label == built_in.predict(x).label for x in others]
    assert sum(same) >= len(others) - 1


def test_accuracy_comes_only_from_drives_that_nothing_has_learnt_from(labelled, sweep):
    labelled("scans", ["woods", "garage"], sites=(0, 1), scans=3)
    Path("scans/woods/day 1").rename("swap")  # So that learning one day misleads on the other.
    Path("scans/garage/day 1").rename("scans/woods/day 1")
    Path("swap").rename("scans/garage/day 1")
    mpo_jax.teach("scans", "a", replace=True)
    tested = final("a")["held_out"]
    assert (tested["scans"], tested["drives"]) == (12, 2)
    assert tested["ccr"] < 30
    assert "held out in turn" in Path("a/report.html").read_text()

    mpo_jax.teach("scans", "b", "a")
    assert final("b")["held_out"] is None
    shutil.copytree(labelled("copied", ["woods"], scans=2) + "/woods/day 0", "copied/woods/again")
    mpo_jax.teach("copied", "c")
    assert final("c")["held_out"] is None


def test_a_long_recording_is_sampled_along_its_length(sweep, write_bag, monkeypatch):
    monkeypatch.setattr(teach_examples, "SCANS_A_CATEGORY", 4)
    places = [sweep("forest"), sweep("urban"), sweep("indoor_parking")]
    # Only every tenth message can be decoded.
    messages = [("/points", 1e9 + i, b"?" if i % 10 else places[i // 40]) for i in range(120)]
    write_bag(Path("drive.bag"), messages)
    rows = ["<b>woods,mon,0,39.5", "urban,mon,39.9,79.4", "Unknown,mon,79.5,"]
    manifest = "\n".join(["path,category,set,start,end", *(f"drive.bag,{row}" for row in rows)])
    Path("labels.csv").write_text(manifest)
    model = mpo_jax.teach("labels.csv", "run", replace=True)
    assert [lesson["scans"] for lesson in final("run")["taught"]] == [4, 4, 4]
    assert [model.predict(x).label for x in places] == ["<b>woods", "urban", "unknown"]
    assert "<b>woods" not in Path("run/report.html").read_text()
    with pytest.raises(mpo_jax.InputError, match="is a recording, which has no labels"):
        mpo_jax.teach("drive.bag", "other")


def test_scans_that_were_unknown_are_not_said_to_be_taken_for_a_category(labelled):
    model = mpo_jax.load()
    doubtful = dataclasses.replace(model, novelty=dataclasses.replace(model.novelty, limit=1e-6))
    mpo_jax.teach(labelled("scans", ["woods"], scans=2), "run", doubtful)
    assert [lesson["was"] for lesson in final("run")["taught"]] == ["unknown"]


class Pair(nn.Module):
    """An ensemble without biases, as VGG11 on two channels is; or one with no dense end."""

    categories: int
    squashed: bool = False

    @nn.compact
    def __call__(self, images, train):
        rows = jnp.split(20 * images.mean((2, 3)), 2, axis=1)
        logits = jnp.stack([nn.Dense(self.categories, use_bias=False)(x) for x in rows])
        return nn.logsumexp(nn.log_softmax(jnp.sin(logits) if self.squashed else logits), axis=0)


@pytest.mark.usefixtures("example")
def test_any_network_that_ends_in_dense_layers_can_be_taught(two_way_model, labelled, sweep):
    cnn = mpo_jax.load(two_way_model)

    def paired(name, squashed):
        mpo_jax.register_network(name, lambda categories: Pair(categories, squashed))
        variables = init_variables(network := Pair(2, squashed), (16, 32, 1))
        classifier = NetworkClassifier(network, variables, cnn.channels, 1.5, np.zeros(1))
        return dataclasses.replace(cnn, settings=ModelSettings(name), classifier=classifier)

    labelled("scans", ["garage", "woods"], scans=3)
    for name, model in (("cnn", cnn), ("pair", paired("pair", False))):
        mpo_jax.teach("scans", name, model, replace=True)
        assert mpo_jax.evaluate(mpo_jax.load(name), "scans")["ccr"] > 80
    added = mpo_jax.teach(labelled("one", ["garage"], scans=3), "added", cnn)
    assert added.categories == ("forest", "urban", "garage")
    assert added.predict(sweep("indoor_parking")).label == "garage"
    with pytest.raises(mpo_jax.InputError, match="does not end in a dense layer"):
        mpo_jax.teach("scans", "odd", paired("odd", True))


def test_nothing_is_overwritten_and_bad_input_leaves_no_run(labelled, two_way_model, tiny):
    labelled("scans", ["woods"], scans=2)
    mpo_jax.teach("scans", "run")
    weights = Path("run/fold_final/model.npz")
    written = weights.stat().st_mtime_ns
    assert mpo_jax.teach("scans", "run").categories[-1] == "woods"
    labelled("scans", ["garage"], scans=1)
    for taken in ("run", "run/fold_final", two_way_model):
        with pytest.raises(mpo_jax.InputError, match="holds another model"):
            mpo_jax.teach("scans", taken)
    with pytest.raises(mpo_jax.InputError, match="holds a run with another config"):
        mpo_jax.train(tiny(), "run")
    assert weights.stat().st_mtime_ns == written

    np.save(scan := Path("scans/garage/day 0/0.npy"), np.ones((5, 3)))
    with pytest.raises(mpo_jax.InputError, match="no scan of garage fits the model"):
        mpo_jax.teach("scans", "new")
    scan.write_bytes(b"broken")
    with pytest.raises(mpo_jax.InputError, match=r"0\.npy: "):
        mpo_jax.teach("scans", "new")
    shutil.rmtree("scans/garage")
    with pytest.raises(mpo_jax.InputError, match="has only woods; label two"):
        mpo_jax.teach("scans", "new", replace=True)
    assert not Path("new").exists()
