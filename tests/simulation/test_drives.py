import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpo_jax.categories import CATEGORIES
from mpo_jax.errors import InputError
from mpo_jax.geometry.sensors import Sensor, get_sensor
from mpo_jax.simulation import drives
from mpo_jax.simulation.drives import reduced, simulate_scan

HDL = reduced(get_sensor("hdl32e"), (32, 384))


def ranges_of(scan):
    image = np.zeros(scan.grid.shape)
    image.flat[scan.grid.cells] = np.linalg.norm(scan.xyz, axis=1)
    return image


@functools.cache
def sample(category):
    """(18, 32, 384) ranges from six sites."""
    scans = [simulate_scan(category, k, p, 3, HDL) for k in range(6) for p in range(3)]
    return np.array([ranges_of(scan) for scan in scans])


@given(
    category=st.sampled_from(CATEGORIES),
    seed=st.integers(0, 10**6),
    position=st.integers(0, 49),
    height=st.floats(0.5, 2.5),
    roll=st.floats(-20, 20),
    shape=st.sampled_from(((16, 225), (64, 101), (5, 1800))),
)
def test_every_return_lies_on_its_cells_ray(category, seed, position, height, roll, shape):
    sensor = reduced(Sensor("wide", (90.0, -45.0), 1, 0.3, 60.0, 4000.0), shape)
    scan = simulate_scan(
        category, 0, position, 50, sensor, seed=seed, height=height, tilt=(roll, 0)
    )
    assert scan.grid.shape == shape and (np.diff(scan.grid.cells) > 0).all()
    assert scan.xyz.dtype == scan.intensity.dtype == np.float32
    assert len(scan.xyz) > 0.15 * shape[0] * shape[1]
    row, column = np.divmod(scan.grid.cells, shape[1])
    up = np.radians(90 - row * 135 / (shape[0] - 1))
    turn = np.radians(180 - (column + 0.5) * 360 / shape[1])
    ranges = np.linalg.norm(scan.xyz, axis=1)
    expected = [np.cos(up) * np.cos(turn), np.cos(up) * np.sin(turn), np.sin(up)]
    np.testing.assert_allclose(scan.xyz.T / ranges, expected, atol=1e-5)
    assert ranges.min() > 0.2999 and ranges.max() < 60.001
    assert scan.intensity.min() >= 0 and 100 < scan.intensity.max() < 4000.01


def test_scans_depend_on_their_arguments_alone():
    jobs = [(category, 1, position, 4) for category in CATEGORIES for position in range(4)]
    serial = [simulate_scan(*job, HDL) for job in jobs]
    drives._site.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(lambda job: simulate_scan(*job, HDL), jobs[::-1]))[::-1]
    for a, b in zip(serial, threaded, strict=True):
        assert np.array_equal(a.xyz, b.xyz) and np.array_equal(a.intensity, b.intensity)


@pytest.mark.parametrize("category", CATEGORIES)
def test_neighbouring_scans_are_more_alike_than_far_ones_or_other_sites(category):
    def view(set_index, position, seed=0):
        return np.log1p(
            ranges_of(simulate_scan(category, set_index, position, 2000, HDL, seed=seed))
        )

    here = view(0, 500)
    step, *others = (
        np.abs(here - there).mean()
        for there in (view(0, 501), view(0, 1300), view(1, 500), view(0, 500, seed=1))
    )
    assert step < min(others)


def test_height_and_tilt_place_the_ground():
    down = Sensor("down", (-50.0, -60.0), 90, 0.1, 50.0, 1.0)
    scans = [
        simulate_scan("outdoor_parking", 0, p, 9, down, height=0.7, tilt=(10, -5)) for p in range(9)
    ]
    x, y, z = np.concatenate([scan.xyz for scan in scans]).T
    plane = np.linalg.lstsq(np.c_[x, y, np.ones_like(x)], z, rcond=None)[0]
    # Seen with the nose and the left side up, the ground falls away ahead and to the left.
    np.testing.assert_allclose(plane, (-0.089, -0.176, -0.714), atol=0.02)


def test_missing_returns_are_spread_as_in_sparse_mpo():
    missing = np.concatenate([sample(category) == 0 for category in CATEGORIES]).mean((0, 2))
    assert 0.10 < missing.mean() < 0.17
    assert 0.15 < missing[:12].mean() < 0.45
    assert missing[12:31].mean() < 0.04
    assert missing[31] == 1


def test_categories_show_what_defines_them():
    sky = {category: (sample(category)[:, :4] == 0).mean() for category in CATEGORIES}
    assert sky["indoor_parking"] < 0.06 and sky["forest"] < 0.2
    assert sky["coast"] > 0.45 and sky["outdoor_parking"] > sky["urban"]
    # Just below the horizon, one side of a coast road is water.
    sides = (sample("coast")[:, 9:11] == 0).reshape(-1, 2, 2, 192).mean((1, 3))
    assert np.median(sides.max(1)) > 0.6 > 2 * np.median(sides.min(1))


def test_a_high_sensor_stays_under_the_ceiling():
    up = Sensor("up", (60.0,), 90, 0.01, 50.0, 1.0)
    for set_index in range(8):
        assert len(simulate_scan("indoor_parking", set_index, 1, 3, up, height=6).xyz) > 80


def test_a_small_robot_keeps_to_the_pavement_of_some_streets():
    down = Sensor("down", (-80.0,), 90, 0.1, 50.0, 255.0)

    def on_asphalt(height):
        scans = [
            [simulate_scan("urban", k, p, 5, down, height=height) for p in range(5)]
            for k in range(8)
        ]
        # Asphalt's albedo is 13 of 255, and paving's 28.
        return [np.median(np.concatenate([s.intensity for s in drive])) < 19 for drive in scans]

    assert all(on_asphalt(2.0))
    assert 0 < sum(on_asphalt(0.6)) < 8


def test_reduced_keeps_the_field_of_view_and_uneven_spacing():
    sensor = reduced(Sensor("uneven", (10.0, 2.0, 0.0, -2.0, -30.0), 900, 1, 80, 255), (3, 100))
    assert sensor == Sensor("uneven", (10.0, 0.0, -30.0), 100, 1, 80, 255)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("desert", 0, 0, 1), {}, "choose from coast, forest"),
        (("coast", 0, 5, 5), {}, "no scan 5"),
        (("coast", 0, 0, 1), {"seed": -1}, "at least 0"),
        (("coast", 0, 0, 1), {"height": 0}, "above the ground"),
        (("coast", 0, 0, 1), {"tilt": (180, 0)}, "45 degrees"),
    ],
)
def test_bad_arguments_are_named(arguments, options, message):
    with pytest.raises(InputError, match=message):
        simulate_scan(*arguments, HDL, **options)
