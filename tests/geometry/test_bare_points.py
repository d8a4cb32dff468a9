"""The projection from bare points, on a round yard whose right views are known."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mpo_jax.geometry.errors import PartialSweep, UnfitScan
from mpo_jax.geometry.mount import make_mount
from mpo_jax.geometry.points import grid
from mpo_jax.geometry.points.project import levelled, views_of
from mpo_jax.geometry.projection import to_panorama
from mpo_jax.geometry.view import View, points_view
from mpo_jax.scans.scan import Scan

SEEDS = st.integers(0, 2**31)
AZIMUTHS = np.radians(180 - (np.arange(128) + 0.5) * 360 / 128)  # Of each column's middle.
HEIGHT, WALL = 1.8, 4.0


def around(distances, heights, azimuths=AZIMUTHS):
    """(..., 128, 3) points at these distances and heights, in a sensor's frame."""
    axes = distances * np.cos(azimuths), distances * np.sin(azimuths), heights - HEIGHT
    return np.stack(np.broadcast_arrays(*axes), axis=-1).astype(np.float32)


def yard(walls=20.0, columns=slice(None)):
    """Level ground, and round it a wall at each column's distance, with one far post."""
    ground = around(np.linspace(0.1, 0.95, 60)[:, None] * walls, np.zeros(1))
    wall = around(walls, np.linspace(0, WALL, 41)[:, None])
    post = around(90, np.ones(1))[0]  # The farthest point is taken for a miss.
    return np.vstack([np.concatenate([ground, wall])[:, columns].reshape(-1, 3), post])


def random_walls(seed):
    return np.random.default_rng(seed).uniform(8, 40, 128)


def project(xyz, check=True, **mount):
    return to_panorama(
        Scan(np.float32(xyz), source="a.pcd"), points_view(make_mount(**mount)), check
    )


def assert_alike(found, expected):
    """Equal, but for what a centimetre of the ground's fit moves over the edge of a voxel."""
    assert np.mean(abs(found.both_views - expected.both_views) > 0.01) < 0.01


def test_the_rows_have_the_heights_and_distances_that_they_claim():
    np.testing.assert_allclose(grid.layer_at(grid.row_heights()), np.arange(31.5, 0, -1))
    np.testing.assert_allclose(grid.ring_at(grid.row_distances()), np.arange(31.5, 0, -1))
    assert (grid.ring_at(0), grid.ring_at(80)) == pytest.approx((0, 32))


@given(SEEDS)
def test_walls_stand_at_their_distances_in_both_views(seed):
    walls = random_walls(seed)
    pano, heights = project(yard(walls)), grid.row_heights()
    on_wall = (heights > 0.3) & (heights < WALL)
    np.testing.assert_allclose(
        pano.depth[on_wall] * 80, np.tile(walls, (on_wall.sum(), 1)), atol=0.06
    )
    assert not pano.mask[(heights > WALL + 0.5) | (heights < -0.3)].any()
    lowest, highest, filled = np.moveaxis(np.float32(pano.overhead), -1, 0)
    rings = highest.argmax(axis=0)
    np.testing.assert_allclose(grid.row_distances()[rings], walls, rtol=0.07)
    # A voxel keeps only its nearest point, so the top is known to one layer.
    assert (grid.layer_at(highest.max(axis=0)) // 1 == grid.layer_at(np.array(WALL)) // 1).all()
    np.testing.assert_allclose(lowest, 0, atol=0.05)
    assert (filled.argmax(axis=0) == rings).all()
    assert not filled[np.arange(32)[:, None] < rings].any()


@given(SEEDS)
def test_neither_order_nor_repeats_nor_points_that_are_no_numbers_matter(seed):
    xyz, rng = yard(random_walls(seed)), np.random.default_rng(seed)
    bad = [[np.nan, 1, 1], [1, np.inf, 1], [1, 1, -np.inf], [3e38, 3e38, 0], [0, 0, 0]]
    mixed = rng.permutation(np.vstack([xyz, xyz[::3], np.repeat(bad, 50, axis=0)]))
    np.testing.assert_array_equal(project(mixed).both_views, project(xyz).both_views)


@given(st.floats(-17, 17), st.floats(-17, 17), st.floats(-2, 4))
def test_a_tilted_ground_is_found_and_levelled(roll, pitch, drop):
    turn, xyz = Rotation.from_euler("xy", [roll, pitch], degrees=True), yard()
    tilted = np.float32(turn.apply(xyz - [0, 0, drop]))
    ground, up = views_of(tilted).ground, turn.apply([0, 0, 1])
    np.testing.assert_allclose([ground.slope_x, ground.slope_y], -up[:2] / up[2], atol=0.005)
    assert ground.height == pytest.approx(-(HEIGHT + drop) / up[2], abs=0.03)
    level = levelled(tilted, make_mount())[:-1]
    np.testing.assert_allclose(level[:, 2], xyz[:-1, 2] + HEIGHT, atol=0.08)
    np.testing.assert_allclose(np.hypot(*level.T[:2]), np.hypot(*xyz[:-1].T[:2]), atol=0.05)


def test_another_number_of_points_compiles_nothing(caplog):
    xyz = np.float32(yard())
    levelled(xyz, make_mount())
    with jax.log_compiles():
        levelled(xyz[:-7], make_mount())
    assert "Compiling" not in caplog.text


@given(SEEDS, st.integers(0, 127))
def test_a_turn_to_the_left_shifts_the_columns_to_the_left(seed, columns):
    xyz = yard(random_walls(seed))
    turned = Rotation.from_euler("z", columns * 360 / 128, degrees=True).apply(xyz)
    shifted = np.roll(project(xyz).both_views, -columns, axis=1)
    assert np.mean(abs(project(turned).both_views - shifted) > 0.01) < 0.01


@given(SEEDS)
def test_the_origin_may_be_on_the_ground(seed):
    xyz = yard(random_walls(seed))
    assert_alike(project(xyz + np.float32([0, 0, HEIGHT])), project(xyz))


def test_a_mount_turns_the_cloud_upright():
    xyz = yard(random_walls(0))
    assert_alike(project(xyz * [1, -1, -1], orientation="180,0,0"), project(xyz))


def test_a_wide_gap_and_all_above_the_highest_point_are_unobserved_and_a_narrow_gap_is_empty():
    kept = np.r_[0:20, 25:60, 100:128]
    pano, heights = project(yard(columns=kept)), grid.row_heights()
    seen = np.ones(128, bool)
    seen[60:100] = False
    assert (pano.observed[heights < WALL] == seen).all()
    assert not pano.observed[heights > WALL + 0.5].any()
    assert (pano.observed_above == seen).all()
    assert not pano.mask[:, 20:25].any()
    side = pano.both_views[:32]
    assert side[-1, 22].tolist() == [0, 0, 1]
    assert side[-1, 80].tolist() == [0, 0, 0]


@pytest.mark.parametrize("metres", [50, 100])
def test_misses_that_are_stored_at_one_range_are_no_returns(metres):
    rays = np.random.default_rng(0).normal(size=(5000, 3)) * [1, 1, 0.2]
    misses = metres * rays / np.linalg.norm(rays, axis=1, keepdims=True)
    found = project(np.vstack([yard()[:-1], misses]))
    np.testing.assert_array_equal(found.both_views, project(yard()).both_views)


def test_the_body_is_left_out():
    roof = np.random.default_rng(0).uniform((-2, -1, -0.6), (1, 1, -0.4), (500, 3))
    xyz, clean = np.vstack([yard(), roof]), project(yard()).both_views
    np.testing.assert_array_equal(project(xyz, body="-2.1,1.1,-1.1,1.1,-1,0").both_views, clean)
    assert (project(xyz).both_views != clean).any()


def test_a_view_of_120_degrees_is_enough():
    assert project(yard(columns=slice(43, 86))).observed.any(axis=0).sum() == 43


@pytest.mark.parametrize(
    ("xyz", "error", "cause"),
    [
        (np.zeros((0, 3)), PartialSweep, "has no returns"),
        (yard() * 1000, UnfitScan, "millimetres"),
        (yard() + np.float32([4000, 3000, 0]), UnfitScan, "lie 5,0.. m away, as on a map"),
        (yard(columns=slice(48, 80)), PartialSweep, "covers 90 degrees"),
        (yard()[::401], UnfitScan, "too few returns"),
        (yard() / 1000, UnfitScan, "too few returns .* in metres"),
        (np.random.default_rng(0).uniform(-30, 30, (20_000, 3)), UnfitScan, "shows no ground"),
    ],
)
def test_a_refusal_names_its_cause(xyz, error, cause):
    with pytest.raises(error, match=f"^a.pcd: .*{cause}") as refusal:
        project(xyz)
    assert refusal.type is error
    assert np.isfinite(project(xyz, check=False).both_views).all()


def test_a_stored_view_keeps_its_projection_and_an_older_one_has_the_beams():
    view = points_view(make_mount("0,10,0"))
    stored = view.to_dict()
    assert View.from_dict(stored) == view
    assert view.input_shape(["depth"]) == project(yard()).both_views.shape == (64, 128, 3)
    del stored["projection"]
    assert View.from_dict(stored).projection == "beams"
