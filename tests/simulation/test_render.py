import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mpo_jax.geometry.sensors import Sensor
from mpo_jax.simulation import render as rendering
from mpo_jax.simulation import vegetation
from mpo_jax.simulation.ground import cast_ground, profiles
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import Plot, Spots
from mpo_jax.simulation.rigs import RANDOM
from mpo_jax.simulation.site import rotation
from mpo_jax.simulation.streets import forking, route

ORIGIN = np.array([350, 0, 2], "f4")
SENSOR = Sensor("test", (5.0, -5.0, -15.0, -30.0), 360, 1.0, 100.0, 255.0)


def plain(cover=Material.ASPHALT):
    plot = Plot(np.random.default_rng(0), bends=0, grade=0)
    plot.paint(plot.whole, (-200, 200), cover)
    return plot


def scan_of(plot, sensor=SENSOR, seed=0):
    site = plot.finish(route(plot, 0, 0))
    rng = np.random.default_rng(seed)
    return rendering.render(site.ground, site.fixed, ORIGIN, np.eye(3), sensor, rng)


def ground_ranges(plot, turn, degrees, columns):
    ground = plot.finish(route(plot, 0, 0)).ground
    profile = profiles(ground, ORIGIN, turn.astype("f4"), columns, 100)
    return cast_ground(*profile, np.radians(degrees, dtype="f4"))


def test_rotation_is_yaw_then_pitch_then_roll():
    expected = Rotation.from_euler("ZYX", (2.0, -0.3, 0.2)).as_matrix()
    np.testing.assert_allclose(rotation(0.2, -0.3, 2.0), expected, atol=1e-12)


@given(*[st.floats(-0.25, 0.25)] * 2, st.floats(-3, 3), st.floats(-0.15, 0.15))
def test_tilted_sensor_meets_a_sloping_plane(roll, pitch, yaw, slope):
    plot = plain()
    plot.lift(plot.whole, (-128, 128), (-128 * slope, 128 * slope))
    turn, degrees = rotation(roll, pitch, yaw), np.array([60, 5, -10, -30, -80])
    ranges, incidence = ground_ranges(plot, turn, degrees, 50)
    up, around = np.radians(degrees)[:, None], np.radians(180 - 7.2 * (np.arange(50) + 0.5))
    normal = np.array([0, -slope, 1]) @ turn
    closing = -np.cos(up) * (normal[0] * np.cos(around) + normal[1] * np.sin(around))
    closing -= normal[2] * np.sin(up)
    near = closing > 0.1
    np.testing.assert_allclose(ranges[near], 2 / closing[near], rtol=0.02)
    assert np.isinf(ranges[closing < 0]).all()
    assert (incidence[near] > 0).all()


def test_ridge_hides_the_ground_behind_it():
    plot = plain()
    plot.lift(plot.whole, (10, 20, 30), (0, 5, 0))
    ranges, _ = ground_ranges(plot, np.eye(3), [20, 0, -2], 2)
    # On the left the slope z = (y - 10) / 2 reaches the sensor's height at y = 14.
    np.testing.assert_allclose(ranges[:, 0], [np.inf, 14, 13.094], rtol=1e-3)
    np.testing.assert_allclose(ranges[:, 1], [np.inf, np.inf, 57.307], rtol=1e-3)


def test_level_ground_comes_back_with_noise_in_steps_of_two_millimetres():
    scan = scan_of(plain())
    ranges, rows = np.linalg.norm(scan.xyz, axis=1), scan.grid.cells // 360
    assert set(rows) == {1, 2, 3}
    assert ranges[rows == 3].mean() == pytest.approx(4, abs=0.005)
    assert 0.008 < ranges[rows == 3].std() < 0.02
    np.testing.assert_allclose(ranges * 500, np.rint(ranges * 500), atol=0.01)


def test_water_returns_almost_nothing():
    assert len(scan_of(plain(Material.WATER)).xyz) < 0.03 * len(scan_of(plain()).xyz)


def test_marking_is_bright_where_it_was_painted():
    plot = plain()
    plot.paint(plot.whole, (2, 3), Material.MARKING)
    scan = scan_of(plot)
    y = scan.xyz[:, 1]
    assert scan.intensity[np.abs(y - 2.5) < 0.4].min() > scan.intensity[np.abs(y - 2.5) > 0.6].max()


def test_far_dark_surfaces_are_lost_before_bright_ones():
    seen = {}
    for material in (Material.RUBBER, Material.REFLECTOR):
        plot = plain()
        plot.add(Spots(np.array([440.0]), 0.0), (1, 40, 20), material, tint=1.0)
        seen[material] = (scan_of(plot).grid.cells < 360).sum()
    assert seen[Material.REFLECTOR] == 26  # The wall spans 2 * atan(20 / 89.5) degrees.
    assert seen[Material.RUBBER] <= 3


def test_made_up_receivers_differ_in_how_far_they_see_asphalt():
    def reaches(name):
        sensor = Sensor(name, tuple(np.linspace(-2.5, -14, 60)), 90, 0.5, 50.0, 255.0)
        scans = [scan_of(plain(), sensor, seed) for seed in range(20)]
        return [np.quantile(np.linalg.norm(scan.xyz, axis=1), 0.9) for scan in scans]

    assert np.ptp(reaches(RANDOM)) > 8 > 2 > np.ptp(reaches("named"))


def test_parts_stand_on_the_ground_in_their_objects_frame():
    plot = plain()
    plot.lift(plot.whole, (2, 4), (0, 3))
    at = Spots(np.array([300.0]), 10.0, yaw=np.pi / 2)
    plot.add(at, (4, 2, 1), Material.METAL, x=5, y=1, base=0.5)
    fixed = plot.finish(route(plot, 0, 0)).fixed
    np.testing.assert_allclose(fixed.centre[:, 0], (299, 15, 4), atol=1e-4)
    np.testing.assert_allclose(fixed.axes[..., 0], [(0, 2, 0), (-1, 0, 0), (0, 0, 0.5)], atol=1e-6)


def test_turned_parts_swing_about_the_pivot_and_the_rest_stay():
    plot = plain()
    at = Spots(np.array([310.0]), 5.0)
    plot.add(at, (4, 2, 1), Material.METAL)
    with plot.turned(300, 5, np.pi / 2):
        plot.add(at, (4, 2, 1), Material.METAL, x=1)
    fixed = plot.finish(route(plot, 0, 0)).fixed
    np.testing.assert_allclose(fixed.centre[:2].T, [(310, 5), (300, 16)], atol=1e-4)
    np.testing.assert_allclose(fixed.axes[0].T, [(2, 0, 0), (0, 2, 0)], atol=1e-6)


@given(st.integers(0, 10**6), st.sampled_from((-6.0, 6.0)))
def test_a_fork_leads_away_from_the_road(seed, edge):
    plot = Plot(np.random.default_rng(seed), bends=0, grade=0)
    with forking(plot, (300, 380), edge, vegetation.flora(plot, (6, 9)), share=1):
        plot.add(plot.row((300, 380), edge, 10), (1, 1, 1), Material.METAL)
    out = plot.finish(route(plot, 0, 0)).fixed.centre[1, -8:] * np.sign(edge) - 6
    assert 0 < out.min() < 2.5 and 7 < out.max() < 35


def test_oncoming_traffic_moves_and_never_runs_the_sensor_over():
    plot = plain()
    plot.add(Spots(np.array([400.0, 400.0]), np.array([3, 0]), speed=-1), (4, 2, 1), Material.METAL)
    site = plot.finish(route(plot, 0, 0))
    # The drive starts at s = 100 and is 499 m long.
    np.testing.assert_allclose(site.solids(100 / 499, 120).centre[0], (300, 300), atol=0.01)
    np.testing.assert_allclose(site.solids(150 / 499, 120).centre[:2].T, [(250, 3)], atol=0.01)


def test_bands_of_rows_see_the_same_world(monkeypatch):
    plot = plain()
    vegetation.woods(plot, (300, 400), 3, vegetation.flora(plot, (10, 12)))
    whole = scan_of(plot)
    monkeypatch.setattr(rendering, "_RAYS_A_BAND", 360)
    banded = scan_of(plot)
    common, a, b = np.intersect1d(whole.grid.cells, banded.grid.cells, return_indices=True)
    assert len(common) > 0.95 * len(whole.xyz)
    np.testing.assert_allclose(whole.xyz[a], banded.xyz[b], atol=0.12)
