import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.raycast import bounds, cast_solids
from mpo_jax.simulation.solids import Solids
from mpo_jax.simulation.surfaces import solid_surface

FAR = 60.0


def make_solids(centre, half, *, turn=None, rounded=False, taper=(0, 0), density=np.inf):
    centre, half = np.atleast_2d(centre), np.atleast_2d(half)
    n = len(centre)
    matrices = np.eye(3)[None] if turn is None else turn.as_matrix().reshape(-1, 3, 3)
    return Solids(
        centre=centre.T.astype("f4"),
        axes=(matrices * half[:, None]).T.astype("f4"),
        rounded=np.broadcast_to(rounded, n),
        taper=np.broadcast_to(taper, (n, 2)).T.astype("f4"),
        density=np.full(n, density, "f4"),
        material=np.full(n, Material.CONCRETE, "u1"),
        tint=np.ones(n, "f4"),
        windows=np.zeros((3, n), "f4"),
    )


def cast(solids, degrees, columns):
    limit = np.full((len(degrees), columns), FAR, "f4")
    return cast_solids(solids, bounds(solids), np.radians(degrees, dtype="f4"), limit)


def rays(degrees, columns):
    up, turn = np.meshgrid(
        np.radians(degrees), np.radians(180 - (np.arange(columns) + 0.5) * 360 / columns)
    )
    return np.stack([np.cos(up) * np.cos(turn), np.cos(up) * np.sin(turn), np.sin(up)]).T


def brute_force(solids, directions):
    """Every ray against every solid in float64, by the textbook formulas: (N, H, W) ranges."""
    found = np.full((len(solids.tint), *directions.shape[:2]), FAR)
    for n, ranges in enumerate(found):
        inverse = np.linalg.inv(solids.axes[..., n].T.astype(float))
        start, step = inverse @ -solids.centre[:, n], directions @ inverse.T
        if solids.rounded[n]:
            a, b, c = (step**2).sum(-1), step @ start, start @ start - 1
            with np.errstate(invalid="ignore"):
                t = (-b - np.sqrt(b * b - a * c)) / a
            ranges[:] = np.where(t > 0, np.minimum(t, FAR), FAR)
            continue
        kx, ky = solids.taper[:, n] / 2
        normals = np.array(
            [(1, 0, kx), (-1, 0, kx), (0, 1, ky), (0, -1, ky), (0, 0, 1), (0, 0, -1)]
        )
        offsets = np.array([1 - kx, 1 - kx, 1 - ky, 1 - ky, 1, 1])
        for normal, offset in zip(normals, offsets, strict=True):
            t = (offset - normal @ start) / (step @ normal + 1e-30)
            on_box = ((start + t[..., None] * step) @ normals.T <= offsets + 1e-9).all(-1)
            np.minimum(ranges, t, out=ranges, where=on_box & (t > 0) & (step @ normal < 0))
    return found


def test_wall_ahead_is_in_the_middle_columns():
    ranges, hits = cast(make_solids((11, 0, 0), (1, 7, 50)), [60, 0], 12)
    # Columns 5 and 6 look 15 degrees aside; 4 and 7, at 45 degrees, pass the wall's ends.
    assert hits.tolist() == [[-1] * 5 + [0, 0] + [-1] * 5] * 2
    np.testing.assert_allclose(ranges[:, 5], [20.70552, 10.35276], rtol=1e-5)
    assert (ranges[hits < 0] == FAR).all()


def test_ball_on_the_left_hides_what_is_behind_it():
    solids = make_solids([(0, 20, 0), (0, 8, 0)], [(5, 5, 5), (2, 2, 2)], rounded=True)
    ranges, hits = cast(solids, [0], 2)
    assert hits.tolist() == [[1, -1]]
    assert ranges[0, 0] == pytest.approx(6)


def test_roof_slopes_and_turns_its_normal():
    # From eaves at y = 6, z = -1 to a ridge at y = 10, z = 3: a slope of 45 degrees.
    roof = make_solids((0, 10, 1), (5, 4, 2), taper=(0, 1))
    ranges, hits = cast(roof, [0], 2)
    assert ranges[0, 0] == pytest.approx(7)
    surface = solid_surface(roof, hits[0, :1], np.array([[0], [1], [0]], "f4"), ranges[0, :1])
    assert surface.incidence[0] == pytest.approx(np.sqrt(0.5))


def test_ceiling_covers_every_azimuth_up_to_the_zenith():
    ranges, _ = cast(make_solids((0, 0, 3), (20, 20, 1)), [90, 30, -10], 37)
    np.testing.assert_allclose(ranges, np.repeat([[2], [4], [FAR]], 37, axis=1), rtol=1e-5)


def test_foliage_lets_rays_through_by_beers_law():
    hedge = make_solids((41, 0, 0), (1, 12, 12), density=0.5)
    ranges, hits = cast(hedge, np.linspace(10, -10, 200), 3600)
    ranges, hits = ranges[:, 1700:1900], hits[:, 1700:1900]
    assert (hits < 0).mean() == pytest.approx(np.exp(-0.5 * 2), abs=0.04)
    assert ranges.min() >= 40 and ranges[hits == 0].max() < 43.5


def test_windows_are_a_share_of_a_wall_and_lie_behind_it():
    wall = make_solids((0, 11, 0), (6, 1, 6))._replace(windows=np.array([[3], [3], [0.5]], "f4"))
    x, z = np.random.default_rng(0).uniform(-6, 6, (2, 5000))
    points = np.array([x, np.full_like(x, 10), z], "f4")
    ranges = np.linalg.norm(points, axis=0)
    surface = solid_surface(wall, np.zeros(5000, int), points / ranges, ranges)
    window = surface.material != Material.CONCRETE
    assert window.mean() == pytest.approx(0.5 * 0.5 / 1.1, abs=0.02)
    assert np.array_equal(surface.ranges > ranges, window)
    np.testing.assert_allclose(surface.incidence, 10 / ranges, rtol=1e-4)


@given(seed=st.integers(0, 2**32 - 1), columns=st.sampled_from((7, 90, 361, 1501)))
def test_equals_brute_force(seed, columns):
    rng, n = np.random.default_rng(seed), 24
    solids = make_solids(
        rng.normal(0, 1, (n, 3)) * rng.choice((3, 20), (n, 1)) * (1, 1, 0.3),
        np.exp(rng.uniform(-2.5, 2.3, (n, 3))),
        turn=Rotation.from_rotvec(rng.normal(0, 1, (n, 3)) * rng.choice((0, 0.05, 2), (n, 3))),
        rounded=rng.random(n) < 0.5,
        taper=rng.choice((0, 0.3, 0.99), (n, 2)),
    )
    degrees = np.sort(rng.uniform(-70, 90, 9))[::-1]
    ranges, hits = cast(solids, degrees, columns)
    expected = brute_force(solids, rays(degrees, columns))
    right = np.isclose(ranges, expected.min(0), rtol=1e-3)
    right &= hits == np.where(expected.min(0) < FAR, expected.argmin(0), -1)
    assert (~right).sum() <= 1  # A ray may graze an edge differently in float32.
