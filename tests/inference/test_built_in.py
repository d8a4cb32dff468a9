"""The built-in model, on one place in the forms that pipelines hand on, and on no place."""

import dataclasses

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mpo_jax
from mpo_jax.evaluation.novelty import Novelty
from mpo_jax.geometry.errors import UnfitScan
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.simulation.drives import reduced, simulate_scan
from mpo_jax.simulation.pipelines import voxel_filter

pytestmark = pytest.mark.filterwarnings("ignore:this model was trained on simulated")
PLACES = ("forest", "indoor_parking", "urban", "coast", "outdoor_parking", "residential") * 2


def rays(count, lowest=-90, highest=90, seed=0):
    """(N, 3) random unit vectors between two elevations."""
    up, around = np.radians(
        np.random.default_rng(seed).uniform((lowest, 0), (highest, 360), (count, 2))
    ).T
    return np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], axis=1)


def azimuths(xyz):
    return np.arctan2(xyz[:, 1], xyz[:, 0])


FORMS = {
    "clean": lambda xyz: xyz,
    "random rays": lambda xyz: np.random.default_rng(1).permutation(xyz)[:6000],
    "voxels of 20 cm": lambda xyz: voxel_filter(xyz.T, 0.2).T,
    "voxels of 50 cm": lambda xyz: voxel_filter(xyz.T, 0.5).T,
    "half the points": lambda xyz: np.random.default_rng(0).permutation(xyz)[::2],
    "origin on the ground": lambda xyz: xyz + np.array([0, 0, 2.05]),
    "origin on the ground and behind": lambda xyz: xyz + np.array([0.9, 0, 2.05]),
    "origin 8 m away": lambda xyz: xyz + np.array([8, 0, 2.05]),
    "misses at 100 m": lambda xyz: np.vstack([xyz, 100 * rays(5000, 0, 10)]),
    "deskewed": lambda xyz: xyz + np.outer(azimuths(xyz) * 3 / (2 * np.pi), [1, 0, 0]),
    "dual returns in centimetres": lambda xyz: np.repeat(xyz, 2, axis=0).round(2),
    "tilted": Rotation.from_euler("y", 15, degrees=True).apply,
    "270 degrees": lambda xyz: xyz[abs(azimuths(xyz)) < np.radians(135)],
}


@pytest.fixture(scope="module")
def model():
    return mpo_jax.load()


@pytest.fixture(scope="module")
def sweeps():
    sensor = reduced(get_sensor("hdl32e"), (32, 720))
    return [simulate_scan(name, site, 10, 20, sensor).xyz for site, name in enumerate(PLACES)]


def answer(model, scan):
    try:
        return model.predict(scan).label
    except UnfitScan:
        return "refused"


@pytest.mark.parametrize("form", FORMS)
def test_a_form_is_never_refused_and_most_places_get_their_category(model, sweeps, form):
    labels = [model.predict(np.float32(FORMS[form](xyz))).label for xyz in sweeps]
    assert sum(map(str.__eq__, labels, PLACES)) >= 10, labels


def test_a_sensor_that_looks_only_down_has_not_seen_open_sky(model, sweeps):
    for xyz in sweeps:
        assert not model.project(xyz[xyz[:, 2] < 0]).observed[:4].any()


@pytest.mark.parametrize("metres", [3, 10, 50])
@pytest.mark.parametrize("seed", range(3))
def test_noise_and_spheres_get_no_category(model, metres, seed):
    rng = np.random.default_rng(seed)
    clouds = {
        "cube": rng.uniform(-1, 1, (20_000, 3)),
        "blob": rng.normal(size=(20_000, 3)),
        "slab": rng.uniform(-1, 1, (20_000, 3)) * [1, 1, 0.2],
        "sphere": rays(20_000, seed=seed),
        "rough sphere": rays(20_000, seed=seed) * rng.normal(1, 0.01, (20_000, 1)),
    }
    for name, xyz in clouds.items():
        assert answer(model, np.float32(metres * xyz)) in ("unknown", "refused"), name


def test_upward_beams_alone_seldom_get_a_category(model, sweeps):
    """From a boat, a harbour does look like that."""
    inland = [xyz for xyz, name in zip(sweeps, PLACES, strict=True) if name != "coast"]
    labels = [answer(model, xyz[xyz[:, 2] > 0.05 * np.hypot(*xyz.T[:2])]) for xyz in inland]
    assert sum(label in ("unknown", "refused") for label in labels) >= 9, labels


def test_the_files_that_once_went_wrong(model, real_scans):
    folder = real_scans.parent / "cases" / "clouds"
    pairs = [
        (file.with_name(file.name.replace(".clean", "")), file) for file in folder.glob("*.clean.*")
    ]
    if not pairs:
        pytest.skip("no folder of cases beside the checkout")
    found = {file.name: answer(model, file) for file, _ in pairs}
    assert found == {file.name: model.predict(clean).label for file, clean in pairs}
    assert answer(model, folder / "no-beams-mid360.pcd") == "urban"
    assert not model.project(folder / "os1-64-below-horizon.pcd").observed[:8].any()
    for name in "noise.npy", "cut-at-block.bin":
        assert answer(model, folder / name) in ("unknown", "refused"), name


@pytest.mark.parametrize("votes", [None, 5])
def test_a_stream_smooths_unknown_as_it_does_a_category(model, sweeps, votes):
    known, strange = sweeps[:2]
    only = Novelty(np.eye(len(model.embed(known))), model.embed(known)[None], np.zeros(0), 1e-3)
    name = model.categories[model.probabilities(known).argmax()]
    stream = dataclasses.replace(model, novelty=only).stream(votes)
    updates = [
        stream.update(xyz) for xyz in [known] * 6 + [strange, known] + [strange] * 12 + [known] * 12
    ]
    assert (updates[6].label, updates[6].unsmoothed) == (name, "unknown")
    assert (updates[19].label, updates[-1].label) == ("unknown", name)
    for update in updates:
        assert update.probabilities.shape == (10,)
        assert update.probabilities.sum() == pytest.approx(1)
    stream.reset()
    assert stream.update(strange).label == "unknown"
