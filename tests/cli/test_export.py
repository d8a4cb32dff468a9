import dataclasses
import json

import jax
import numpy as np
import pytest

import mpo_jax
from mpo_jax.cli.main import run
from mpo_jax.data.examples import Histogram
from mpo_jax.errors import InputError
from mpo_jax.geometry.view import make_view
from mpo_jax.inference.export import export_onnx
from mpo_jax.models.classifiers import NetworkClassifier, SvmClassifier
from mpo_jax.models.registry import ModelSettings
from mpo_jax.storage import is_ours, read_arrays

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def test_the_file_predicts_as_the_model_does(two_way_model, sweep, tmp_path):
    path = tmp_path / "model.onnx"
    assert run(["export", f"--model={two_way_model}", f"--output={path}"]) == 0
    onnx.checker.check_model(path, full_check=True)
    assert [node.op_type for node in onnx.load(path).graph.node].count("Conv") == 2
    session = onnxruntime.InferenceSession(path)
    about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert (about["categories"], about["simulated"]) == (["forest", "urban"], True)
    steps = about["preprocessing"]
    assert (steps["max_range"], list(steps["channels"])) == (100, ["depth"])
    # Each row lies between two of the HDL-32E's beams, which start at 10.67 and 9.33 degrees.
    assert steps["row_elevations"][0] == pytest.approx(10, abs=0.01)

    model, sweeps = mpo_jax.load(two_way_model), [sweep("forest"), sweep("urban"), sweep("coast")]
    panos = [mpo_jax.project(s, steps["view"]["sensor"]["name"], steps["shape"]) for s in sweeps]
    images = np.array([pano.depth[..., None] for pano in panos])
    with pytest.warns(UserWarning, match="simulated"):
        expected = [model.predict(points).probabilities for points in sweeps]
    for size in (1, 3):
        (found,) = session.run(["probabilities"], {"panorama": images[:size]})
        np.testing.assert_allclose(found, expected[:size], atol=1e-5)
    _, _, embeddings = session.run(None, {"panorama": images})
    np.testing.assert_allclose(
        embeddings, [model.classifier.predict(p)[1] for p in panos], atol=1e-4
    )


def test_vectors_hold_what_the_file_gives(two_way_model, tmp_path):
    path, vectors = tmp_path / "model.onnx", tmp_path / "vectors.npz"
    command = ["export", f"--model={two_way_model}", f"--output={path}"]
    np.savez(vectors, xyz=np.zeros((1, 3)))
    assert run([*command, f"--test_vectors={vectors}"]) == 2
    assert list(read_arrays(vectors)) == ["xyz"]
    vectors.unlink()
    assert run([*command, f"--test_vectors={vectors}"]) == 0
    assert is_ours(path) and is_ours(vectors)
    stored = read_arrays(vectors)
    outputs = onnxruntime.InferenceSession(path).run(None, {"panorama": stored["panorama"]})
    for name, found in zip(("probabilities", "scores", "embedding"), outputs, strict=True):
        np.testing.assert_allclose(found, stored[name], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["cnn", "pano", "vgg11"])
@pytest.mark.slow
def test_every_network_gives_flaxs_scores(two_way_model, tmp_path, name):
    settings, view, rng = (
        ModelSettings(name),
        make_view("hdl32e", (32, 32)),
        np.random.default_rng(0),
    )
    network, channels = settings.network(2, view), settings.inputs(("depth", "reflectance"))
    images = (rng.random((2, 32, 32, 2)) * (rng.random((2, 32, 32, 1)) > 0.2)).astype(np.float32)
    images[:, :3, :, 0] = -1 if "marked_depth" in channels else 0

    def weights(leaf):
        """Vectors are positive, as variances must be, and none has its neutral initial value."""
        noise = rng.random(leaf.shape, np.float32)
        return (
            noise + 0.5 if leaf.ndim == 1 else (noise - 0.5) * 4 / float(noise[..., 0].size) ** 0.5
        )

    variables = jax.tree.map(weights, jax.eval_shape(network.init, jax.random.key(0), images))
    classifier = NetworkClassifier(network, variables, channels, 2.0, np.zeros(2))
    model = dataclasses.replace(
        mpo_jax.load(two_way_model), settings=settings, view=view, classifier=classifier
    )
    export_onnx(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    scores, probabilities = session.run(["scores", "probabilities"], {"panorama": images})
    with jax.default_matmul_precision("highest"):
        expected = np.array(jax.jit(network.apply)(variables, images))
    assert np.abs(expected[0] - expected[1]).max() > 1e-3
    np.testing.assert_allclose(scores, expected, atol=1e-4)
    np.testing.assert_allclose(probabilities, jax.nn.softmax(expected / 2), atol=1e-5)


def test_an_svm_is_refused(two_way_model, tmp_path):
    classifier = SvmClassifier(Histogram("lbp", ("depth",)), None)
    model = mpo_jax.load(two_way_model)
    model = dataclasses.replace(model, settings=ModelSettings("lbp"), classifier=classifier)
    with pytest.raises(InputError, match=r"export needs a network, .* SVM on lbp"):
        export_onnx(model, tmp_path / "model.onnx")
    assert not any(tmp_path.iterdir())
