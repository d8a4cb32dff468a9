import functools

import numpy as np
import pytest

from mpo_jax.categories import ALL_CATEGORIES, CATEGORIES
from mpo_jax.errors import InputError
from mpo_jax.geometry.sensors import Sensor
from mpo_jax.simulation import downtown, harbours, interiors, open_land, tunnels
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.render import render
from mpo_jax.simulation.scanners import FAMILIES, random_sensor
from mpo_jax.simulation.variety import KINDS, random_scans, stands_clear

pytestmark = pytest.mark.filterwarnings("error")

PROBE = Sensor("probe", tuple(np.linspace(70, -70, 29)), 72, 0.1, 80.0, 255.0)
HEIGHT = 1.5


@functools.cache
def probed(build):
    """Five sites, each with the points that a level sensor sees from a free spot on its route."""
    views = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        site = build(rng, (seed + 0.5) / 5, 220)
        for progress in np.linspace(0.5, 1, 20):
            origin = site.pose(progress)[0] + np.array([0, 0, HEIGHT])
            solids = site.solids(progress, 80)
            if stands_clear(origin, solids, driven=False):
                break
        scan = render(site.ground, solids, origin, np.eye(3), PROBE, rng)
        views.append((site, scan.xyz))
    return views


def share_returned(xyz, lowest, highest):
    """Of the probe's rays between two elevations."""
    elevations = np.degrees(np.arcsin(xyz[:, 2] / np.linalg.norm(xyz, axis=1)))
    beams = sum(lowest < elevation < highest for elevation in PROBE.elevations)
    return ((elevations > lowest) & (elevations < highest)).sum() / (beams * PROBE.azimuths)


def cover_under(site):
    foot, _ = site.pose(0.5)
    return site.ground.material(foot[:1], foot[1:2])[0]


def test_the_ten_categories_start_with_the_six_and_all_have_kinds():
    assert ALL_CATEGORIES[:6] == CATEGORIES
    assert tuple(KINDS) == ALL_CATEGORIES


@pytest.mark.parametrize("kind", [kind for kinds in KINDS.values() for kind in kinds])
def test_every_kind_builds_sound_solids(kind):
    for seed, style in enumerate((0.0, 0.5, 0.999)):
        solids = kind.build(np.random.default_rng(seed), style, 220).fixed
        assert np.isfinite(solids.centre).all()
        assert np.linalg.norm(solids.axes, axis=1).min() > 0


@pytest.mark.parametrize("category", ALL_CATEGORIES)
def test_scans_depend_on_the_arguments_alone(category):
    first, again, other = (random_scans(category, seed, 2, rays=5120) for seed in (0, 0, 1))
    assert len(first) == 2
    for a, b, c in zip(first, again, other, strict=True):
        assert a.scan.xyz.dtype == np.float32
        assert 0 < len(a.scan.xyz) <= 3 * 5120  # Up to three sweeps are joined.
        np.testing.assert_array_equal(a.scan.xyz, b.scan.xyz)
        assert not np.array_equal(a.scan.xyz, c.scan.xyz)


def test_the_height_is_that_of_the_sensor_above_the_road():
    errors = []
    for seed in range(3):
        for scan, height, *_ in random_scans("open_road", seed, 3, rays=5120):
            x, y, z = scan.xyz.T
            errors.append(np.median(z[(np.abs(y) < 1) & (np.abs(x) < 12)]) + height)
    assert np.median(np.abs(errors)) < 0.08


def test_no_scan_is_of_open_water_alone():
    samples = [sample for seed in range(8) for sample in random_scans("coast", seed, rays=5120)]
    assert any(sample.carrier == "boat" for sample in samples)
    assert min(len(sample.scan.xyz) for sample in samples) >= 256


def test_an_unknown_category_is_refused():
    with pytest.raises(InputError, match="desert"):
        random_scans("desert", 0)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_sensor_keeps_to_its_rays_with_its_highest_beam_first(family):
    sensor, _ = random_sensor(family, 20_480, np.random.default_rng(0))
    assert sensor.azimuths >= 320
    assert len(sensor.elevations) * sensor.azimuths <= 20_480
    assert (np.diff(sensor.elevations) < 0).all()


def test_the_water_of_a_harbour_returns_next_to_nothing():
    views = probed(harbours.harbour)
    assert np.median([share_returned(xyz, -32, -12) for _, xyz in views]) < 0.1
    assert all(share_returned(xyz, -7, 7) > 0.03 for _, xyz in views)


@pytest.mark.parametrize("build", [tunnels.road_tunnel, tunnels.gallery])
def test_a_tunnel_is_roofed_long_and_narrow(build):
    for _, xyz in probed(build):
        assert share_returned(xyz, 22, 72) > 0.9
        assert np.ptp(xyz[:, 0]) > 30
        assert np.percentile(np.abs(xyz[:, 1]), 95) < 15


@pytest.mark.parametrize("build", [interiors.rooms, interiors.corridor, interiors.halls])
def test_an_interior_is_closed_all_round(build):
    assert all(share_returned(xyz, -72, 72) > 0.85 for _, xyz in probed(build))


@pytest.mark.parametrize("build", [open_land.motorway, open_land.country_road, open_land.field])
def test_open_land_has_ground_under_an_open_sky_and_only_roads_are_paved(build):
    views = probed(build)
    overhead, in_woods = (
        np.median([share_returned(xyz, 22, 72) for _, xyz in each])
        for each in (views, probed(open_land.woodland))
    )
    assert overhead < in_woods / 4
    for site, xyz in views:
        assert share_returned(xyz, -72, -22) > 0.9
        paved = cover_under(site) in (Material.ASPHALT, Material.MARKING)
        assert paved == (build is not open_land.field)


def test_the_streets_of_a_junction_stay_clear_of_buildings():
    for site, _ in probed(downtown.city_junction):
        walls = np.isin(site.fixed.material, (Material.PLASTER, Material.BRICK))
        matrix, start = site.fixed.select(np.flatnonzero(walls)).own_frames()
        for progress in np.linspace(0, 1, 15):
            point = site.pose(progress)[0] + np.array([0, 0, 4])
            assert np.abs(start + np.einsum("kin,i->kn", matrix, point)).max(0).min() > 1
