import concurrent.futures

import hypothesis
import jax
import numpy as np
import pytest
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from mpo_jax.geometry.beams import raster
from mpo_jax.geometry.mount import make_mount
from mpo_jax.geometry.projection import project
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.scans.scan import Scan

HDL32E = 10.67 - np.arange(32) * 4 / 3
seeds = st.integers(0, 2**31)


def noise(sweeps, seed, beams=HDL32E, columns=2166, phase=0.5, holes=0.2):
    """Random ranges with holes, intensities, and their points."""
    rng = np.random.default_rng(seed)
    shape = len(beams), columns
    ranges = rng.uniform(2, 110, shape) * (rng.random(shape) > holes)
    intensity = rng.integers(1, 256, shape) * (ranges > 0)
    return ranges, intensity, sweeps.rays(beams, columns, phase) * ranges[..., None]


@pytest.mark.parametrize("sensor", ["hdl32e", "pandar64"])
def test_a_random_cloud_equals_a_float64_reference(sensor):
    profile, rng = get_sensor(sensor), np.random.default_rng(1)
    xyz = (rng.normal(size=(150_000, 3)) * [30, 30, 9]).astype(np.float32)
    intensity = rng.integers(0, 256, len(xyz)).astype(np.float32)
    x, y, z = xyz.astype(float).T
    ranges, beams = np.sqrt(x * x + y * y + z * z), np.array(profile.elevations)
    up = np.degrees(np.arcsin(z / ranges))
    rows = np.abs(up[:, None] - beams).argmin(1)
    columns = ((180 - np.degrees(np.arctan2(y, x))) / 360 * profile.azimuths).astype(int)
    kept = (up < 1.5 * beams[0] - 0.5 * beams[1]) & (up > 1.5 * beams[-1] - 0.5 * beams[-2])
    kept &= ranges >= profile.min_range
    expected = np.zeros((2, len(beams), profile.azimuths))
    for i in sorted(np.flatnonzero(kept), key=lambda i: -ranges[i]):
        expected[:, rows[i], columns[i]] = min(ranges[i] / profile.max_range, 1), intensity[i] / 255

    pano = project(Scan(xyz, intensity), sensor)

    wrong = (np.abs(np.stack([pano.depth, pano.reflectance]) - expected) > 1e-6).any(0)
    assert wrong.mean() < 5e-4  # Points within float32's rounding of a cell's edge.
    assert abs(pano.dropped - np.count_nonzero(~kept)) <= 1


@pytest.mark.parametrize(
    ("columns", "shape"), [(2166, (32, 384)), (1084, (32, 384)), (468, (48, 600)), (900, (11, 70))]
)
def test_mpo_preprocessing_is_a_plain_bilinear_resize(sweeps, columns, shape):
    ranges, intensity, points = noise(sweeps, 0, columns=columns)
    pano = project(sweeps.from_image(points, intensity), "hdl32e", shape=shape)
    for ours, image in (pano.depth, (ranges / 100).clip(0, 1)), (pano.reflectance, intensity / 255):
        assert_allclose(ours, jax.image.resize(image, shape, "linear", antialias=False), atol=3e-4)
        assert ours.dtype == np.float32
    assert_array_equal(pano.mask, pano.depth > 0)
    assert pano.observed.all()
    assert (pano.max_range, pano.dropped, pano.elevations.shape) == (100, 0, shape[:1])


def test_holes_stay_out_of_the_average_elsewhere(sweeps):
    hit = np.random.default_rng(0).random((32, 2166)) > 0.3
    scan = sweeps.from_image(sweeps.rays(HDL32E, 2166) * 20 * hit[..., None], hit * 51)
    pano = project(scan, shape=(32, 384))
    assert_allclose(pano.depth[pano.mask], 0.2, rtol=1e-5)
    assert_allclose(pano.reflectance[pano.mask], 0.2, rtol=1e-5)
    # In 64ths of a cell, a pixel is 361 wide.
    share = np.repeat(hit, 64, axis=1).reshape(32, 384, 361).mean(axis=2)
    assert_array_equal(pano.mask, share >= 0.5)


@hypothesis.given(seeds)
def test_the_nearest_point_wins_in_any_order(seed):
    near = np.float32(10)
    xyz = [[x, -0.01, 0] for x in (near, near, np.nextafter(near, np.float32(11)), 12)]
    scan = np.random.default_rng(seed).permutation(np.c_[xyz, [200, 102, 10, 0]])
    pano = project(scan, "hdl32e")
    assert np.argwhere(pano.mask).tolist() == [[8, 1083]]
    assert pano.reflectance[8, 1083] == pytest.approx(0.4)


@hypothesis.settings(max_examples=8)
@hypothesis.given(seeds, st.sampled_from(["vlp16", "vlp32c", "os1-32"]), st.floats(0, 0.9))
def test_the_own_grid_comes_back_from_shuffled_points(sweeps, seed, name, phase):
    sensor = get_sensor(name)
    ranges, intensity, points = noise(sweeps, seed, sensor.elevations, 700, phase)
    pano = project(sweeps.shuffled(sweeps.from_image(points, intensity), seed))
    assert_allclose(pano.depth, (ranges / sensor.max_range).clip(0, 1), atol=1e-6)
    assert_allclose(pano.reflectance, intensity / 255, atol=1e-6)


INTERLEAVED = np.arange(32).reshape(2, 16).T.ravel()
FILE_ORDERS = {
    "as is": lambda image: image,
    "upward": lambda image: image[::-1],
    "backward": lambda image: np.roll(image[:, ::-1], 77, 1),
    "transposed": lambda image: image[::-1].swapaxes(0, 1),
    "interleaved": lambda image: image[INTERLEAVED],
    "staggered": lambda image: np.stack([np.roll(r, i % 4 * 6, 0) for i, r in enumerate(image)]),
}


@pytest.mark.parametrize("order", FILE_ORDERS.values(), ids=FILE_ORDERS)
def test_an_organized_scan_keeps_its_grid(sweeps, order):
    # Azimuths this uneven would collide if they were binned.
    phase = 0.5 + 0.9 * np.sin(np.arange(512) * np.pi / 8)
    ranges, _, points = noise(sweeps, 2, columns=512, phase=phase)
    ranges[[0, 1, 9]] = points[[0, 1, 9]] = 0
    pano = project(sweeps.from_image(order(points), organized=True))
    assert_allclose(pano.depth, (ranges / 100).clip(0, 1), atol=1e-6)
    assert_allclose(pano.elevations, HDL32E, atol=1e-4)


def test_a_scanner_takes_its_angles_from_the_file(sweeps):
    beams = np.linspace(90, -33.5, 192)
    ranges, _, points = noise(sweeps, 3, beams, 576)
    ranges[:40] = points[:40] = 0
    scan = sweeps.from_image(points[::-1].swapaxes(0, 1), organized=True)
    for same in scan, sweeps.shuffled(scan):
        pano = project(same, "focus3d", shape=(192, 576))
        assert_allclose(pano.depth, ranges / 120, atol=1e-6)
        assert_allclose(pano.elevations, beams, atol=0.02)


def test_a_grid_that_is_not_one_turn_of_rows_is_ignored(sweeps):
    ranges, _, points = noise(sweeps, 4, columns=600)
    scrambled = np.random.default_rng(0).permutation(points.reshape(-1, 3)).reshape(points.shape)
    pano = project(sweeps.from_image(scrambled, organized=True))
    assert_allclose(pano.depth, (ranges / 100).clip(0, 1), atol=1e-6)


def full_turn(sweeps, beams, columns, phase=0.5):
    return sweeps.from_image(sweeps.rays(beams, columns, phase) * 15)


@pytest.mark.parametrize("sensor", ["vlp16", "vlp32c", "vls128", "pandar64", "hdl64e"])
@pytest.mark.parametrize("named", [True, False])
def test_uneven_beams_and_coarse_jittery_azimuths_leave_no_stripes(sweeps, sensor, named):
    beams = get_sensor(sensor).elevations
    rng = np.random.default_rng(0)
    phase = rng.random((len(beams), 1)) + rng.uniform(-0.1, 0.1, (len(beams), 468))
    scan = full_turn(sweeps, beams, 468, phase)
    own = project(scan, sensor if named else "auto")
    assert own.mask.shape == (len(beams), 468)
    assert own.mask.all()
    assert project(scan, shape=(64, 1024), elevations=(beams[0], beams[-1])).mask.all()


def test_azimuths_that_a_driver_repeats_leave_no_stripes(sweeps):
    phase = 0.5 - (np.arange(1800) % 12 == 11)
    assert project(full_turn(sweeps, get_sensor("vlp16").elevations, 1800, phase)).mask.all()


def test_deskewed_beams_that_start_above_the_origin_leave_no_stripes(sweeps):
    rays = sweeps.rays(get_sensor("hdl64e").elevations, 1000)
    points = rays * sweeps.street(rays)[..., None]
    points[..., 2] += np.repeat([0.2, 0.12], 32)[:, None]
    points[..., 0] += np.linspace(-0.4, 0.4, 1000)
    pano = project(sweeps.from_image(points), shape=(32, 384), elevations=(1, -21))
    assert pano.mask.mean() > 0.99


def test_one_place_looks_alike_from_different_sensors(sweeps):
    rows = np.linspace(10, -14, 24)
    truth = sweeps.street(sweeps.rays(rows, 256)) / 50
    for sensor in "vlp16", "hdl32e", "pandar64", "os0-64":
        scan, _ = sweeps.yard(sensor)
        pano = project(scan, shape=(24, 256), elevations=(10, -14), max_range=50)
        assert np.abs(pano.depth / truth - 1).mean() < 0.005


def test_rows_outside_the_view_are_not_observed_and_points_outside_are_counted(sweeps):
    pano = project(sweeps.yard("vlp16")[0], "hdl32e", shape=(32, 384))
    assert_array_equal(pano.observed, np.broadcast_to(HDL32E[:, None] > -16, (32, 384)))
    assert_array_equal(pano.mask, pano.observed)
    assert pano.dropped == 2 * 900  # The beams at 13 and 15 degrees.


@pytest.mark.parametrize("scale", [1 / 255, 1, 257])
def test_intensity_reaches_one_scale(sweeps, scale):
    _, intensity, points = noise(sweeps, 5, columns=300)
    pano = project(sweeps.from_image(points, intensity * scale), "hdl32e")
    assert_allclose(pano.reflectance, intensity / 255, atol=1e-6)


@pytest.mark.parametrize("scale", [1, 1 / 65535])
def test_photon_counts_are_not_left_black(sweeps, scale):
    _, intensity, points = noise(sweeps, 5, columns=300)
    pano = project(sweeps.from_image(points, intensity * 3 * scale))
    assert_allclose(pano.reflectance, intensity * 3 / 1024, atol=1e-6)


def test_zero_or_absent_intensity_is_no_reflectance(sweeps):
    xyz = sweeps.yard()[0].xyz
    assert project(xyz).reflectance is None
    assert project(np.c_[xyz, np.zeros(len(xyz))]).reflectance is None


@pytest.mark.parametrize("count", [0, 1, 2, 40, 1500])
@pytest.mark.parametrize("sensor", ["auto", "hdl32e"])
def test_tiny_and_degenerate_clouds_give_a_panorama(count, sensor):
    rng = np.random.default_rng(0)
    for xyz in rng.normal(0, 9, (count, 3)), np.tile([5.0, 1, 0], (count, 1)):
        pano = project(Scan(xyz.astype(np.float32)), sensor, shape=(32, 384))
        assert np.isfinite(pano.depth).all()
        assert 0 <= pano.dropped <= count


def test_new_sizes_and_sensors_compile_nothing(sweeps):
    def compilations(sensor, columns):
        scan, _ = sweeps.yard(sensor, columns)
        project(scan), project(scan, shape=(32, 384))
        return raster.render._cache_size()

    assert compilations("vlp16", 300) == compilations("os1-128", 2048) == compilations("vlp32c", 77)


def test_threads_get_their_own_results(sweeps):
    scans = [sweeps.yard(height=1 + i / 8)[0] for i in range(8)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for scan, pano in zip(scans, pool.map(project, scans), strict=True):
            assert_array_equal(pano.depth, project(scan).depth)
    assert not jax.config.jax_enable_x64


def test_a_mount_is_a_ros_transform():
    forward, left = np.eye(3)[:2]
    assert_allclose(make_mount("0,90,0").level(forward), [0, 0, -1], atol=1e-12)
    assert_allclose(make_mount("90,0,90").level(left), [0, 0, 1], atol=1e-12)
    assert_allclose(make_mount("90,0,90").level(forward), left, atol=1e-12)


@pytest.mark.parametrize("orientation", ["180,0,0", "5,-12,40"])
def test_a_turned_sensor_is_levelled(sweeps, orientation):
    mount, rays = make_mount(orientation), sweeps.rays(HDL32E, 1500)
    scan = sweeps.from_image(rays * sweeps.street(mount.level(rays))[..., None])
    pano = project(scan, shape=(32, 256), elevations=(15, -15), mount=mount)
    pixels = sweeps.rays(pano.elevations, 256)
    seen = np.degrees(np.arcsin((pixels @ mount.rotation())[..., 2]))
    assert_array_equal(pano.observed, (seen < 10.67 + 2 / 3) & (seen > -31.33))
    assert_array_equal(pano.mask, pano.observed)
    assert np.abs(pano.depth * 100 / sweeps.street(pixels) - 1)[pano.mask].mean() < 0.005


@pytest.mark.parametrize("orientation", ["180,0,0", "5,-12,40"])
def test_a_level_scan_stored_along_other_axes_is_restored(sweeps, orientation):
    mount, (scan, ranges) = make_mount(orientation), sweeps.yard()
    pano = project(scan.xyz @ mount.rotation(), "hdl32e", mount=mount)
    assert_allclose(pano.depth, ranges / 100, atol=1e-6)


@pytest.mark.parametrize("origin", [0, 1.8])
def test_the_height_lifts_only_an_origin_on_the_ground(sweeps, origin):
    scan, ranges = sweeps.yard()
    pano = project(scan.xyz + np.array([0, 0, origin]), mount=make_mount(height=1.8))
    assert_allclose(pano.depth, ranges / 100, atol=1e-6)


def test_the_body_is_masked_and_not_observed(sweeps):
    rays = sweeps.rays(HDL32E, 900)
    ranges = sweeps.street(rays)
    roof = np.zeros(ranges.shape, bool)
    roof[25:, :60] = True
    scan = sweeps.from_image(rays * np.where(roof, 1.5, ranges)[..., None])
    pano = project(scan, mount=make_mount(body="-2,1,-1,1,-1,0"))
    assert_array_equal(pano.observed, ~roof)
    assert_allclose(pano.depth, ranges * ~roof / 100, atol=1e-6)
    assert pano.dropped == roof.sum()
