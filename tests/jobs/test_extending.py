"""Parts that a user defines outside the checkout, starting with the manual's example."""

import json
import shutil
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import loky
import numpy as np
import optax
import pytest

import mpo_jax
from mpo_jax.cli.main import run
from mpo_jax.geometry.view import make_view
from mpo_jax.models.registry import METHODS, ModelSettings
from mpo_jax.plugins import run_plugin
from mpo_jax.progress import Progress
from mpo_jax.storage import read_arrays

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*simulated"),
    pytest.mark.usefixtures("example"),
]


class Linear(nn.Module):
    categories: int

    @nn.compact
    def __call__(self, images, train):
        return nn.Dense(self.categories, name="head")(nn.Dense(6, name="body")(images.mean((2, 3))))


def weights(run):
    return mpo_jax.load(run).classifier.to_arrays()


def test_the_manuals_example_runs_and_resumes(example, tiny_flags, sweep, history, capsys):
    pytest.importorskip("onnxruntime")
    np.save("scan.npy", sweep("forest"))
    (*training, workdir), *others = example
    training += tiny_flags[1:]
    assert run([*training, workdir]) == 0
    results = json.loads(Path("runs/mine/results.json").read_text())
    assert (results["model"], len(results["folds"]), "votes" in results) == ("mine", 4, True)
    statistics = read_arrays(Path("runs/mine/fold_0/model.npz"))
    assert statistics["variables/batch_stats/BatchNorm_0/mean"].any()

    del METHODS["mine"]
    assert run(["predict", "scan.npy", "--model=runs/mine"]) == 2
    assert "'mine' is not built in; name the file" in capsys.readouterr().err
    for command in others:
        assert run(command) == 0, command
        METHODS.pop("mine")
    assert Path("maps/scan.png").exists() and Path("mine.onnx").exists()
    assert mpo_jax.load("runs/mine", plugin="mine.py").embed("scan.npy").shape == (4 * 16,)

    class Interrupt(Progress):
        def note(self, text):
            if "epoch   1" in text:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mpo_jax.train("runs/mine/config.json", "again", progress=Interrupt())
    mpo_jax.train("runs/mine/config.json", "again")
    again, whole = history("again/fold_0"), history("runs/mine/fold_0")
    if jax.default_backend() == "cpu":  # No two trainings on a GPU are quite equal.
        assert again == whole
    assert len(again) == len(whole)
    np.testing.assert_equal(weights("again"), weights("runs/mine"))

    with loky.ProcessPoolExecutor(1) as worker:  # It has not run the plugin.
        model = mpo_jax.load("again")
        theirs = worker.submit(model.predict, sweep("forest")).result().probabilities
    np.testing.assert_allclose(theirs, model.predict("scan.npy").probabilities, atol=1e-6)


def test_a_users_loss_augmentation_and_optimizer_make_the_step(tiny, history):
    """The gradient of each last bias is 2, one for each form, at every one of the 9 steps."""
    mpo_jax.register_network("linear", Linear, weight_decay=0.25)
    mpo_jax.register_augmentation("blank_twice", lambda key, x: jnp.zeros((2, *x.shape)))
    mpo_jax.register_loss("sum", lambda logits, targets: (logits + targets).sum(axis=(0, 2)))
    mpo_jax.register_optimizer(
        "climb", lambda learning_rate, weight_decay: optax.scale(learning_rate * weight_decay)
    )
    own = {"train.loss": "sum", "train.augmentations": "blank_twice", "train.schedule": "cosine"}
    mpo_jax.train(tiny({"model.name": "linear", "train.optimizer": "climb", **own}), "run")
    done = (np.arange(9) + 0.5) / 9
    rates = 1e-3 * np.minimum(done / 0.05, 1) * (1 + np.cos(np.pi * done)) / 2
    bias = weights("run")["variables/params/head/bias"]
    np.testing.assert_allclose(bias, 2 * 0.25 * rates.sum(), rtol=1e-5)
    assert history("run/fold_0")[0]["train_loss"] == pytest.approx(2, abs=0.05)


def test_training_starts_from_a_saved_model_with_a_new_head_for_other_categories(tiny):
    mpo_jax.register_network("linear", Linear)
    base = {"model.name": "linear", "data.categories": "coast,forest"}
    mpo_jax.train(tiny(base | {"seed": 1}), "first")
    still = base | {"train.start_from": "first", "train.learning_rate": 0}
    same = mpo_jax.train(tiny(still))["workdir"]
    mpo_jax.train(tiny(still | {"data.categories": "coast,urban"}), "other")
    body, head = (f"variables/params/{layer}/kernel" for layer in ("body", "head"))
    for run_, is_kept in ((same, [True, True]), ("other", [True, False])):
        assert [(weights(run_)[k] == weights("first")[k]).all() for k in (body, head)] == is_kept
    first, other = weights("first")[head], weights("other")[head]
    np.testing.assert_allclose(other.T, [first[:, 0], first.mean(axis=1)], atol=1e-6)

    with pytest.raises(mpo_jax.InputError, match=r"same model\.name .* this is linear on depth"):
        mpo_jax.train(tiny(still | {"model.name": "cnn"}))
    with pytest.raises(mpo_jax.InputError, match="has learnt from 12 of the scans"):
        mpo_jax.train(tiny(still), fold="all")
    shutil.rmtree("first")
    mpo_jax.train(tiny(base | {"seed": 2}), "first")
    assert mpo_jax.train(tiny(still))["workdir"] != same


@pytest.mark.parametrize(
    ("code", "changes", "message"),
    [
        ("register_network('cnn', Mine)", {}, "'cnn' is built in"),
        ("register_network('mine', Mine, rate=1)", {}, r"no setting train\.rate.*line \d+"),
        ("register_network('mine', lambda categories: Mine(2))", {}, r"\(5, 6\) .* not \(5, 2\)"),
        ("register_network('mine', lambda: Mine(2))", {}, "categories"),
        ("register_network('mine', lambda categories: Mine(6, [8]))", {}, "mine fails: TypeError"),
        ("register_loss('x', lambda a, b: a.sum())", {"train.loss": "x"}, r"loss x must give"),
        ("register_loss('x', lambda a, b: 1 // 0)", {"train.loss": "x"}, r"Zero.*mine.py, line"),
        ("register_optimizer('x', optax.sgd)", {"train.optimizer": "x"}, "x fails: .*weight_decay"),
        ("register_augmentation('x', lambda k, x: x[0])", {"train.augmentations": "x"}, "x must"),
    ],
)
def test_a_faulty_part_gets_one_line_and_leaves_no_run(tiny, code, changes, message):
    Path("mine.py").write_text(f"{Path('mine.py').read_text()}\nmpo_jax.{code}\n")
    with pytest.raises(mpo_jax.InputError, match=message) as caught:
        run_plugin("mine.py")
        mpo_jax.train(tiny({"model.name": "mine", **changes}), "run")
    assert "\n" not in str(caught.value)
    assert not Path("run").exists()


def test_dropout_and_width_reach_the_modules_that_have_them(tiny):
    run_plugin("mine.py")
    mpo_jax.register_network("linear", Linear)
    for name in ("cnn", "pano", "vgg11", "mine"):
        settings = ModelSettings(name, dropout=0.25, width=4)
        network = settings.network(2, make_view("hdl32e", (32, 32)))
        assert (network.dropout, network.width) == (0.25, 4)
    with pytest.raises(mpo_jax.InputError, match="linear's module has no field width"):
        mpo_jax.train(tiny({"model.name": "linear", "model.width": 4}))
