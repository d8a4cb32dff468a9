import dataclasses
import json
import os
import shutil
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest

import mpo_jax
from mpo_jax.cli.main import run
from mpo_jax.errors import InputError
from mpo_jax.geometry.mount import Mount
from mpo_jax.inference.export import export_onnx
from mpo_jax.inference.onnx.functions import _centre
from mpo_jax.scans.read import read_scan
from mpo_jax.storage import read_arrays
from tests.networks import Residual, random_weights

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore:this model was trained on simulated")

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


@pytest.fixture(scope="module")
def model():
    return mpo_jax.load()


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    assert run(["export", f"--output={path}", f"--test_vectors={path.with_suffix('.npz')}"]) == 0
    return path


@pytest.fixture(scope="module")
def session(exported):
    return onnxruntime.InferenceSession(exported)


def about(session):
    return {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}


def assert_agrees(session, model, xyz):
    probabilities, unknown, embedding, fit = session.run(None, {"points": np.float32(xyz)})
    label = "unknown" if unknown else about(session)["categories"][probabilities.argmax()]
    try:
        expected = model.predict(xyz)
    except InputError:
        assert (label, fit) == ("unknown", False) and np.isfinite(probabilities).all()
        return False
    assert (label, fit) == (expected.label, True)
    np.testing.assert_allclose(probabilities, expected.probabilities, atol=0.03)
    apart = np.linalg.norm(embedding - expected.embedding)
    assert apart < 0.03 * np.linalg.norm(expected.embedding)
    return True


def test_the_built_in_model_exports_from_points(exported, session, model, sweep):
    onnx.checker.check_model(exported, full_check=True)
    assert [(x.name, x.shape) for x in session.get_inputs()] == [("points", ["N", 3])]
    for category in ("forest", "urban", "indoor_parking"):
        assert assert_agrees(session, model, sweep(category)[:, :3])


def test_a_taught_model_exports_with_pythons_answers(sweep, tmp_path, monkeypatch):
    monkeypatch.setattr("mpo_jax.jobs.teach_examples._MOST_FORMS", 2)
    places = {"woods": "forest", "garage": "indoor_parking", "unknown": "urban"}
    hanging = {name: sweep(category)[:, :3] * [1, -1, -1] for name, category in places.items()}
    for name, xyz in hanging.items():
        (tmp_path / "scans" / name).mkdir(parents=True)
        np.save(tmp_path / "scans" / name / "0.npy", xyz)
    workdir, path = tmp_path / "run", tmp_path / "taught.onnx"
    flags = [f"--workdir={workdir}", "--replace", "--mount=180,0,0"]
    assert run(["teach", str(tmp_path / "scans"), *flags]) == 0
    assert run(["export", f"--model={workdir}", f"--output={path}"]) == 0
    taught, session = mpo_jax.load(workdir), onnxruntime.InferenceSession(path)
    assert about(session)["categories"] == ["garage", "woods"]
    for name, xyz in hanging.items():
        assert assert_agrees(session, taught, xyz)
        assert taught.predict(xyz).label == name


def test_rows_without_a_return_change_nothing(session, sweep):
    xyz = np.float32(sweep("urban")[:, :3])
    misses = [[np.nan] * 3, [0, 0, 0], [1, np.nan, 1], [np.inf, 1, 1], [1, 1, -np.inf], [1e30] * 3]
    mixed = np.random.default_rng(0).permutation(np.vstack([xyz, *misses * 500], dtype=np.float32))
    np.testing.assert_equal(*(session.run(None, {"points": x}) for x in (xyz, mixed)))


def test_a_point_straight_above_the_origin_has_a_voxel(session, model):
    floor = np.mgrid[-8:8.1:0.25, -8:8.1:0.25, 0:1].reshape(3, -1).T
    assert assert_agrees(session, model, np.vstack([floor, [[0, 0, 3]]]))


def test_what_python_refuses_is_unknown(session, model, sweep):
    xyz = sweep("urban")[:, :3]
    noise = np.random.default_rng(0).uniform(-50, 50, (20_000, 3))
    for cloud in (
        xyz[:0],
        xyz[:1],
        xyz * np.nan,
        xyz * 1000,
        xyz[xyz[:, 0] > 2 * abs(xyz[:, 1])],
        noise,
    ):
        assert not assert_agrees(session, model, cloud)


@pytest.mark.skipif(not (SHARED / "sites").is_dir(), reason="needs real scans")
@pytest.mark.slow
def test_real_scans_get_pythons_label(session, model):
    pytest.importorskip("laspy")
    files = [*SHARED.glob("sites/**/*.laz"), *SHARED.glob("cases/clouds/*")]
    assert sum(assert_agrees(session, model, read_scan(file).xyz) for file in files) > 100


def test_vectors_hold_what_the_file_gives(exported, session):
    stored = read_arrays(exported.with_suffix(".npz"))
    assert stored["fit"].tolist() == [True, True, False]
    for number, xyz in enumerate(stored["points"]):
        names = [output.name for output in session.get_outputs()]
        for name, found in zip(names, session.run(None, {"points": xyz}), strict=True):
            np.testing.assert_allclose(found, stored[name][number], atol=0.05)


def test_the_graph_from_the_panorama_is_at_opset_17(model, sweep, tmp_path):
    path = tmp_path / "model.onnx"
    assert run(["export", "--input=panorama", f"--output={path}"]) == 0
    assert [opset.version for opset in onnx.load(path).opset_import] == [17]
    session = onnxruntime.InferenceSession(path)
    # A floor, and a round wall 10 m away and 3 m high.
    turn, share = np.random.default_rng(0).random((2, 60_000))
    radius, z = np.minimum(1 + 18 * share, 10), np.maximum(6 * share - 3, 0) - 1.5
    room = np.c_[radius * np.cos(7 * turn), radius * np.sin(7 * turn), z]
    clouds = [room, sweep("forest")]
    images = np.array([model.project(cloud).both_views for cloud in clouds])
    probabilities, unknown = session.run(["probabilities", "unknown"], {"panorama": images})
    expected = model.predict_many(clouds)
    np.testing.assert_allclose(probabilities, [p.probabilities for p in expected], atol=1e-4)
    assert unknown.tolist() == [p.label == "unknown" for p in expected]

    steps = about(session)["preprocessing"]
    assert steps["shape"] == list(images.shape[1:3])
    side, above = (images[0, slice(*steps[view]["rows"])] for view in ("side", "above"))
    heights, distances = np.array(steps["side"]["heights"]), np.array(steps["above"]["distances"])
    wall = side[(heights > 0.5) & (heights < 2.5), :, 0]
    np.testing.assert_allclose(wall * steps["max_range"], 10, atol=0.1)
    assert not side[heights > 3.5].any() and not above[distances > 11].any()
    assert np.median(above[abs(distances - 10).argmin(), :, 1]) * 8 == pytest.approx(3, abs=0.4)


def test_a_users_network_exports_with_its_mount(model, sweep, tmp_path):
    network, mount = (
        Residual(len(model.categories)),
        Mount((170, 5, 30), 1.8, (-6, 6, -4, 4, -1, 1)),
    )
    classifier = dataclasses.replace(
        model.classifier, network=network, variables=random_weights(network, (64, 128, 3))
    )
    view = dataclasses.replace(model.view, mount=mount)
    model = dataclasses.replace(model, classifier=classifier, view=view, novelty=None)
    export_onnx(model, tmp_path / "model.onnx", source="points")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    vehicle = np.random.default_rng(0).uniform([-5, -3, -0.9], [5, 3, 0.9], (500, 3))
    xyz = np.vstack([sweep("urban")[:, :3], vehicle, np.full((9000, 3), np.nan)])
    for origin in (0, -1.8):
        assert assert_agrees(session, model, (xyz - [0, 0, origin]) @ mount.rotation())


def test_the_graph_finds_the_origin_as_the_mount_does():
    mount, rng, moved = Mount(height=2.0), np.random.default_rng(0), []
    centre = jax.jit(lambda xyz: _centre(xyz, mount))
    for lift in np.linspace(0.3, 0.7, 40):
        xyz = (rng.normal(0, [9, 9, 1], (101, 3)) + np.array([0, 0, lift - 0.5])).astype(np.float32)
        padded = np.vstack([xyz, np.zeros((60, 3)), np.full((60, 3), np.nan)])
        np.testing.assert_allclose(centre(padded)[:101], mount.centre(xyz), atol=1e-6)
        moved.append(mount.centre(xyz) is not xyz)
    assert 5 < sum(moved) < 35


@pytest.mark.parametrize(
    ("flag", "cause"), [("--input=points", "on the beams"), ("--mount=180,0,0", "no effect")]
)
def test_a_model_on_the_beams_starts_at_the_panorama(two_way_model, tmp_path, capsys, flag, cause):
    assert run(["export", f"--model={two_way_model}", f"--output={tmp_path}/a.onnx", flag]) == 2
    assert cause in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_the_cpp_example_prints_pythons_label(exported, model, sweep, tmp_path):
    root = Path(os.environ.get("ONNXRUNTIME_ROOT", "/usr"))
    header = next(root.glob("include/**/onnxruntime_cxx_api.h"), None) if root.is_dir() else None
    if not (header and shutil.which("c++")):
        pytest.skip("needs a C++ compiler, and ONNX Runtime's headers under $ONNXRUNTIME_ROOT")
    program, source = tmp_path / "classify", ROOT / "examples/classify.cpp"
    flags = [f"-I{header.parent}", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", "-lonnxruntime"]
    subprocess.run(["c++", "-std=c++17", "-Wall", source, "-o", program, *flags], check=True)

    def classify(content):
        (tmp_path / "sweep.bin").write_bytes(content)
        command = [program, exported, tmp_path / "sweep.bin"]
        return subprocess.run(command, capture_output=True, text=True)

    for category in ("forest", "urban"):
        points = np.float32(sweep(category))
        expected, (label, *number) = (
            model.predict(points),
            classify(points.tobytes()).stdout.split(),
        )
        assert label == expected.label
        if label != "unknown":
            assert float(*number) == pytest.approx(expected.probabilities.max(), abs=0.03)
    assert classify(b"").stdout == "unknown\n"
    assert classify(b"cut short").returncode == 2
