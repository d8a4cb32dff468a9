"""What new models read differently, and that stored ones keep what they were trained with."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mpo_jax.descriptors.describe import describe
from mpo_jax.geometry.errors import UnfitScan
from mpo_jax.geometry.misses import find_misses
from mpo_jax.geometry.projection import project, to_panorama
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.geometry.view import View
from mpo_jax.scans.scan import Scan

VLP16 = get_sensor("vlp16").elevations
MOUNT = {"orientation": [0, 0, 0], "height": None, "body": None}
STORED = View.from_dict({"format": 1, "sensor": None, "other": None, "mount": MOUNT})


def test_a_stored_view_keeps_its_revision_when_it_is_stored_again():
    assert View.from_dict(STORED.to_dict()).revision == 1
    assert View.from_dict(View().to_dict()).revision == 2


@pytest.mark.parametrize("organized", [False, True])
@pytest.mark.parametrize("metres", [30, 100, 130])
def test_misses_at_a_fixed_range_are_no_returns(sweeps, metres, organized):
    rays = sweeps.rays(VLP16, 600)
    ranges = sweeps.street(rays)
    ranges[:7, 100:400] = 0
    points = (rays * np.where(ranges, ranges, metres)[..., None]).round(3)
    scan = sweeps.from_image(points, np.full(ranges.shape, 9), organized)
    pano = to_panorama(scan, View(), check=True)
    assert_allclose(pano.depth, ranges / 100, atol=1e-4)
    assert pano.dropped == 7 * 300
    assert to_panorama(scan, STORED).mask.all()
    with pytest.raises(UnfitScan, match=f"misses as points at {metres} m"):
        to_panorama(scan, STORED, check=True)


def test_real_far_points_are_no_misses(sweeps):
    rays = sweeps.rays(VLP16[8:], 600)
    plain = rays * 1.5 / -rays[..., 2:]
    cropped = sweeps.yard()[0].xyz
    cropped = cropped[np.linalg.norm(cropped, axis=1) < 22]
    for xyz in plain.reshape(-1, 3), cropped, 50 * rays.reshape(-1, 3), np.zeros((0, 3)):
        assert find_misses(xyz.astype(np.float32)) is None


def test_above_a_sensor_that_ends_at_the_horizon_nothing_is_observed(sweeps):
    beams = get_sensor("os1-128").elevations[64:]
    scan, ranges = sweeps.yard(beams, 512)
    assert_allclose(project(scan).depth, ranges / 120, atol=1e-6)
    for pano in project(scan, shape=(8, 64), elevations=(21, -21)), project(scan, "os1", (8, 64)):
        assert_array_equal(pano.observed.all(1), [False] * 4 + [True] * 4)
        assert not pano.observed[:4].any()
    assert to_panorama(scan, STORED).observed.shape == (128, 512)
    other = dataclasses.replace(STORED, sensor=get_sensor("vlp16")).for_prediction()
    assert_array_equal(to_panorama(scan, other).observed.any(1), [False] * 8 + [True] * 8)


def test_above_an_empty_plain_the_sky_is_observed(sweeps):
    rays = sweeps.rays(get_sensor("os1-128").elevations[66:], 512)
    pano = project(sweeps.from_image(rays * 1.5 / -rays[..., 2:]), "os1")
    assert pano.observed.shape == (128, 512)
    assert pano.observed.all()


def test_dual_returns_rounded_to_a_centimetre_are_one_firing(sweeps):
    single, ranges = sweeps.yard("vlp16", 450)
    scan = Scan(np.concatenate([single.xyz / 3, single.xyz / 2.9]).round(2))
    assert_allclose(to_panorama(scan, View(), check=True).depth, ranges / 300, atol=2e-4)
    assert to_panorama(scan, STORED).depth.shape == (16, 1800)
    with pytest.raises(UnfitScan, match="dual returns"):
        to_panorama(scan, STORED, check=True)


def test_returns_out_of_range_go_in_the_nan_bin(sweeps):
    ranges = np.full((16, 300), 10.0)
    ranges[5, 40] = 104
    scan = sweeps.from_image(sweeps.rays(VLP16, 300) * ranges[..., None], np.full(ranges.shape, 9))
    for name in "ltp_ni", "lqp_ci":
        assert describe(name, project(scan))[-1] == 9  # The pixel and its eight neighbours.
        assert describe(name, to_panorama(scan, STORED))[-1] == 0


def test_the_intensity_scale_is_the_formats_or_else_the_views(sweeps):
    scan, view = sweeps.yard()[0], View(intensity_scale=1024.0)  # Every intensity is 90.
    assert_allclose(to_panorama(scan, view).reflectance, 90 / 1024)
    signed = dataclasses.replace(scan, intensity_limits=(-10.0, 190.0))
    assert_allclose(to_panorama(signed, view).reflectance, 0.5)
    assert_allclose(to_panorama(signed, STORED).reflectance, 90 / 255, rtol=1e-6)


def test_a_panorama_has_a_short_repr(sweeps):
    pano = project(sweeps.yard()[0], shape=(32, 384))
    assert repr(pano) == "Panorama(32 x 384, depth and reflectance, 100% returns)"
