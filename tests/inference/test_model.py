import numpy as np
import pytest

import mpo_jax
from mpo_jax.data.examples import panorama_example

pytestmark = pytest.mark.filterwarnings("ignore:this model was trained on simulated")


@pytest.fixture(scope="module")
def model(two_way_model):
    return mpo_jax.load(str(two_way_model))


def test_every_form_of_a_scan_gives_one_answer(model, sweep, tmp_path, capsys):
    points = sweep("urban")
    np.save(path := tmp_path / "scan.npy", points)
    pano = model.project(points)
    example = panorama_example(pano, model.view)
    forms = [points, str(path), path, mpo_jax.read_scan(path), pano, example]
    predictions = model.predict_many(iter([*forms, sweep("forest")]), progress=True)
    assert [each.label for each in predictions] == [*["urban"] * len(forms), "forest"]
    for form, prediction in zip(forms, predictions, strict=False):
        np.testing.assert_array_equal(model.predict(form).probabilities, prediction.probabilities)
        np.testing.assert_array_equal(model.embed(form), predictions[0].embedding)
    assert repr(predictions[0]) == "Prediction('urban', probability=0.881)"
    assert repr(model) == "Model('cnn', categories=('forest', 'urban'), simulated=True)"


def test_the_embedding_is_what_the_last_layer_reads(model, sweep):
    embedding = model.embed(sweep("forest"))
    assert (embedding.dtype, embedding.ndim) == (np.float32, 1)
    last = model.network.variables["params"]["scores"]
    weights = np.exp(embedding @ last["kernel"] + last["bias"])
    np.testing.assert_allclose(weights / weights.sum(), [0.881, 0.119], atol=1e-3)


@pytest.mark.parametrize(
    ("sensor", "shape", "options", "cause"),
    [
        ("hdl32e", (16, 64), {}, r"shape \(16, 32\)"),
        ("hdl32e", (16, 32), {"max_range": 50}, "100 m"),
    ],
)
def test_a_panorama_of_another_grid_is_refused(model, sweep, sensor, shape, options, cause):
    with pytest.raises(mpo_jax.InputError, match=cause):
        model.predict(mpo_jax.project(sweep("urban"), sensor, shape, **options))


def test_one_path_is_not_taken_for_many(model):
    with pytest.raises(mpo_jax.InputError, match="a list"):
        model.predict_many("scan.pcd")
