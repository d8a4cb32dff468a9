"""Sweeps as pipelines hand them on, and clouds of no place."""

import collections

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpo_jax.simulation import pipelines
from mpo_jax.simulation.clouds import simulate_cloud
from mpo_jax.simulation.junk import random_junk

SEEDS = st.integers(0, 2**31).map(np.random.default_rng)
POINTS = np.random.default_rng(0).uniform((-60, -60, -2), (60, 60, 12), (3000, 3)).astype("f4")
POINTS[:1000] /= np.float32([20, 20, 1])  # Some near and steep.


def directions(points):
    return points / np.linalg.norm(points, axis=0)


def test_a_voxel_filter_gives_the_centroid_of_each_cube():
    cubes = collections.defaultdict(list)
    for point in POINTS:
        cubes[tuple(point // 8)].append(point)
    expected = [np.mean(cubes[cube], axis=0) for cube in sorted(cubes)]
    np.testing.assert_allclose(pipelines.voxel_filter(POINTS.T, 8).T, expected, atol=1e-4)


@pytest.mark.parametrize("step", ["_lower_view", "_sector", "_shorter_range", "_thinned"])
@given(rng=SEEDS)
def test_a_crop_removes_points_and_moves_none(step, rng):
    kept = getattr(pipelines, step)(POINTS.T, rng).T
    assert 400 < len(kept) < len(POINTS)
    assert {point.tobytes() for point in kept} < {point.tobytes() for point in POINTS}


@given(SEEDS)
def test_a_sector_is_one_stretch_of_115_to_320_degrees(rng):
    x, y, _ = pipelines._sector(POINTS.T, rng)
    degrees = np.sort(np.degrees(np.arctan2(y, x)))
    *others, widest = np.sort(np.diff(degrees, append=degrees[0] + 360))
    assert 113 < 360 - widest <= 320
    assert max(others) < 3


@pytest.mark.parametrize(("step", "sign"), [("_operator", -1), ("_reflections", 1)])
@given(rng=SEEDS)
def test_an_operator_shortens_beams_and_a_reflection_lengthens_them(step, sign, rng):
    moved = getattr(pipelines, step)(POINTS.T, rng)
    np.testing.assert_allclose(directions(moved), directions(POINTS.T), atol=1e-5)
    assert (sign * (np.linalg.norm(moved, axis=0) - np.linalg.norm(POINTS, axis=1)) > -1e-4).all()


@given(SEEDS)
def test_another_frame_keeps_distances_and_tilts_by_less_than_30_degrees(rng):
    corners = np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    origin, *ends = pipelines._in_another_frame(corners.T, 2.0, rng).T
    axes = np.array(ends) - origin
    np.testing.assert_allclose(axes @ axes.T, np.eye(3), atol=1e-5)
    assert axes[2, 2] > np.cos(np.radians(30))


@given(SEEDS)
def test_any_form_keeps_enough_finite_points_and_leaves_the_sweep_alone(rng):
    sweep = POINTS[500:1500].copy()
    form = pipelines.handed_on(sweep, 2.0, rng)
    assert form.dtype == np.float32 and np.isfinite(form).all()
    assert 400 <= len(form) <= len(sweep)
    np.testing.assert_array_equal(sweep, POINTS[500:1500])


def test_junk_is_finite_and_varied():
    clouds = [random_junk(np.random.default_rng(seed)) for seed in range(12)]
    assert all(xyz.dtype == np.float32 and np.isfinite(xyz).all() for xyz in clouds)
    assert {xyz.shape[1] for xyz in clouds} == {3}
    assert len({len(xyz) for xyz in clouds if len(xyz) > 300}) == 12


@pytest.mark.parametrize("category", ["tunnel", "unknown"])
def test_a_cloud_depends_on_its_arguments_alone(category):
    first = simulate_cloud(category, 0, 0, 2).xyz
    others = [
        simulate_cloud(category, *place).xyz for place in [(0, 1, 2), (1, 0, 2), (0, 0, 2, 1)]
    ]
    assert not any(np.array_equal(first, other) for other in others)
    np.testing.assert_array_equal(simulate_cloud(category, 0, 0, 2).xyz, first)
