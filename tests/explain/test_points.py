import numpy as np
import pytest

from mpo_jax.explain.points import MAX_POINTS, panorama_points, scan_points, values_at
from mpo_jax.geometry.mount import make_mount
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.projection import project
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.geometry.view import View
from mpo_jax.simulation.drives import simulate_scan

ELEVATIONS = np.float32([30, 0, -10])


def test_points_take_the_pixel_in_their_direction():
    image = np.arange(12.0).reshape(3, 4)
    behind_left, ahead_right_above, low, overhead = (
        [-1, 1, 0],
        [1, -1, 0.8],
        [-5, -5, -1],
        [0, 1, 5],
    )
    values = values_at(image, ELEVATIONS, np.array([behind_left, ahead_right_above, low, overhead]))
    np.testing.assert_array_equal(values, [4, 2, 11, np.nan])


def test_a_pixel_becomes_a_point_in_its_direction():
    depth = np.zeros((3, 4), np.float32)
    depth[0, 1] = 0.2
    points = panorama_points(Panorama(depth, None, depth > 0, None, ELEVATIONS, max_range=50))
    np.testing.assert_allclose(points, [[37.5**0.5, 37.5**0.5, 5]], rtol=1e-6)


@pytest.mark.parametrize("orientation", ["0,0,0", "180,0,60"])
def test_a_scans_points_meet_their_own_ranges_in_its_panorama(orientation):
    mount = make_mount(orientation)
    xyz = simulate_scan("urban", 0, 0, 1, get_sensor("hdl32e")).xyz @ np.float32(mount.rotation())
    pano = project(xyz, "hdl32e", (32, 1024), blend_holes=False, mount=mount)
    points = scan_points(xyz, View(mount=mount))
    seen = values_at(pano.depth * pano.max_range, pano.elevations, points)
    assert np.mean(abs(seen / np.linalg.norm(points, axis=1) - 1) < 0.05) > 0.85


def test_the_vehicle_is_left_out_and_large_scans_are_thinned():
    xyz = np.float32([[0.5, 0, 0], [3, 0, 0]])
    np.testing.assert_array_equal(
        scan_points(xyz, View(mount=make_mount(body="-1,1,-1,1,-1,1"))), xyz[1:]
    )
    assert len(scan_points(np.tile(xyz, (MAX_POINTS, 1)), View())) == MAX_POINTS
