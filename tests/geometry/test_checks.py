import dataclasses
import json

import numpy as np
import pytest

from mpo_jax.geometry.beams.checks import check_units_and_turn
from mpo_jax.geometry.coverage import Coverage, check_coverage, measure_coverage
from mpo_jax.geometry.errors import PartialSweep, UnfitScan
from mpo_jax.geometry.mount import make_mount
from mpo_jax.geometry.projection import project, to_panorama
from mpo_jax.geometry.view import make_view
from mpo_jax.scans.scan import Scan


def scan_of(xyz):
    return Scan(np.asarray(xyz, np.float32), source="a.pcd")


def check_sweep(scan, mount=None, sensor="auto"):
    view = make_view(sensor, (32, 384), mount=mount).for_prediction()
    return to_panorama(scan, view, check=True)


def voxels(xyz, size):
    return xyz[np.unique(np.floor(xyz / size), axis=0, return_index=True)[1]]


def deskewed(xyz, speed):
    """As if the sensor had moved at that many metres a second during a turn of 0.1 s."""
    return xyz + np.outer(np.arctan2(xyz[:, 1], xyz[:, 0]) / (2 * np.pi), [speed / 10, 0, 0])


def without(xyz, degrees):
    return xyz[np.abs(np.degrees(np.arctan2(xyz[:, 1], xyz[:, 0]))) > degrees / 2]


FAULTS = {
    "covers 29. degrees": lambda xyz: without(xyz, 66),
    "as on a map": lambda xyz: xyz + np.array([4e5, 5e6, 80]),
    "not centred": lambda xyz: xyz + np.array([8, 5, 0]),
    "--height": lambda xyz: xyz + np.array([0, 0, 1.8]),
    "millimetres": lambda xyz: xyz * 1000,
    "above or below": lambda xyz: xyz - np.array([0, 0, 30]),
    "on its side": lambda xyz: xyz[:, [1, 2, 0]],
    "within 0.5 m": lambda xyz: xyz / 1000,
    "--mount=180,0,0": lambda xyz: xyz * [1, -1, -1],
    "near the sensor, as by a voxel filter": lambda xyz: voxels(xyz, 0.2),
    "thinned by .* sampling": lambda xyz: np.random.default_rng(0).permutation(xyz)[::2],
    "origin is on the ground": lambda xyz: xyz + np.array([0.9, 0, 2.05]),
    "de-skew": lambda xyz: deskewed(xyz, 30),
    "tilted": lambda xyz: make_mount("0,15,0").level(xyz),
    "noise": lambda xyz: np.random.default_rng(0).normal(0, 15, xyz.shape),
    "cut short": lambda xyz: xyz[: len(xyz) // 5],
    "too few": lambda xyz: xyz[::101],
    "no returns": lambda xyz: xyz[:0],
}


@pytest.mark.parametrize("cause", FAULTS)
@pytest.mark.parametrize("sensor", ["hdl32e", "os1-64"])
@pytest.mark.parametrize("trained", ["auto", "hdl32e"])
def test_each_fault_gets_its_own_line(sweeps, sensor, trained, cause):
    with pytest.raises(UnfitScan, match=f"^a.pcd: .*{cause}") as refusal:
        check_sweep(scan_of(FAULTS[cause](sweeps.yard(sensor)[0].xyz)), sensor=trained)
    assert "\n" not in str(refusal.value)
    assert isinstance(refusal.value, PartialSweep) == cause.startswith(("covers", "no returns"))


def test_a_thinned_map_is_refused():
    ground = np.random.default_rng(0).uniform([-60, -60, -1.9], [60, 60, -1.7], (20_000, 3))
    with pytest.raises(UnfitScan, match="voxel filter"):
        check_sweep(scan_of(ground))


def test_a_sensor_without_beams_is_refused(sweeps):
    rng = np.random.default_rng(0)
    rays = sweeps.rays(rng.uniform(-7, 52, 20_000), 1, rng.random((20_000, 1)))
    with pytest.raises(UnfitScan, match="shows no beams: it is from a sensor without them"):
        check_sweep(sweeps.from_image(rays * sweeps.street(rays, height=0.6)[..., None]))


def test_the_plain_checks_look_only_at_the_unit_and_the_turn(sweeps):
    xyz = sweeps.yard()[0].xyz
    check_units_and_turn(scan_of(voxels(xyz, 0.2)))
    for cause in "millimetres", "covers 29. degrees":
        with pytest.raises(UnfitScan, match=cause):
            check_units_and_turn(scan_of(FAULTS[cause](xyz)))


def test_the_remedies_work(sweeps):
    xyz = sweeps.yard()[0].xyz
    check_sweep(scan_of(xyz * [1, -1, -1]), make_mount("180,0,0"))
    tilt = make_mount("0,15,0")
    check_sweep(scan_of(xyz @ tilt.rotation()), tilt)
    check_sweep(scan_of(xyz + np.array([0, 0, 1.8])), make_mount(height=1.8))
    with pytest.raises(UnfitScan, match="correct --mount"):
        check_sweep(scan_of(xyz), make_mount("180,0,0"))


def test_odd_but_sound_sweeps_pass(sweeps):
    xyz = sweeps.yard()[0].xyz
    sea = (xyz[:, 1] > 0) & (np.hypot(xyz[:, 0], xyz[:, 1]) > 3.1)  # All but the lowest beam.
    check_sweep(scan_of(xyz[~sea]))
    check_sweep(scan_of(without(xyz, 55)))
    check_sweep(scan_of(deskewed(xyz, 3)))
    check_sweep(scan_of(sweeps.yard("vlp16", 1800, height=0.2)[0].xyz.round(2)))
    check_sweep(sweeps.yard(np.linspace(12.3, -12.3, 14))[0])  # Nearly a VLP-16's beams.
    check_sweep(sweeps.yard("os0-32", height=0.15)[0])
    for beams in "hdl32e", "vlp16", np.linspace(90, -33.5, 192):
        check_sweep(sweeps.yard(beams, ceiling=0.6)[0])
        check_sweep(sweeps.yard(beams)[0])


def test_a_ceiling_does_not_hide_mirrored_beams(sweeps):
    with pytest.raises(UnfitScan, match="upside down"):
        check_sweep(scan_of(sweeps.yard(ceiling=1.0)[0].xyz * [1, -1, -1]))


def test_coverage(sweeps):
    def panorama(scan):
        return project(scan, "hdl32e", shape=(32, 384))

    scans = [sweeps.yard(height=height)[0] for height in (1.5, 2.0)]
    coverage = measure_coverage([panorama(scan).depth for scan in scans], 100, True)
    assert Coverage.from_dict(json.loads(json.dumps(coverage.to_dict()))) == coverage
    assert coverage.fewest_rows == 1
    assert coverage.farthest == pytest.approx(np.median(sweeps.yard(height=2.0)[1]), rel=0.02)
    check_coverage(panorama(sweeps.yard("hdl64e")[0]), coverage)
    unfit = {
        "no reflectance": scans[0].xyz,
        "7 of the model's 32 rows": sweeps.yard(np.linspace(5, -4, 16))[0],
        "median range": Scan(scans[0].xyz * 9, scans[0].intensity),
    }
    for cause, scan in unfit.items():
        with pytest.raises(UnfitScan, match=f"^b.pcd: .*{cause}"):
            check_coverage(panorama(scan), coverage, "b.pcd")


@pytest.mark.parametrize("turn", ["1.5,-1.5,0", "0,4,30", "-0.6,0,0"])
def test_a_sweep_that_a_calibration_has_levelled_keeps_its_beams(sweeps, turn):
    own, mount = sweeps.yard()[0].xyz, make_mount(turn)
    view = make_view("auto", (16, 96), elevations=(5, -20))
    expected = to_panorama(scan_of(own), dataclasses.replace(view, mount=mount), check=True)
    pano = to_panorama(scan_of(mount.level(own)), view, check=True)
    assert np.mean(np.abs(pano.depth - expected.depth) < 0.005) > 0.95
