import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpo_jax.scans.read import read_scan


def sweep(count, seed):
    """x, y, z, intensity, ring, time and two more fields, in firing order."""
    rng = np.random.default_rng(seed)
    ring = np.arange(count) % 32
    elevation = np.radians(-30.67 + 4 / 3 * (ring // 2 + 16 * (ring % 2)))
    azimuth = np.linspace(0, 2 * np.pi, count)
    reach = np.minimum(rng.uniform(5, 60, count), 2 / np.maximum(-np.sin(elevation), 1e-3))
    level = reach * np.cos(elevation)
    xyz = [level * np.cos(azimuth), level * np.sin(azimuth), reach * np.sin(elevation)]
    return np.column_stack([*xyz, rng.random(count), ring, azimuth / 60, ring * 0, ring * 0])


@pytest.mark.parametrize("width", [3, 4, 5, 6, 7, 8])
@given(
    count=st.sampled_from([840, 1201, 8400]),  # 840 points fit every width.
    seed=st.integers(0, 99),
    dtype=st.sampled_from(["<f4", "<f8", ">f4"]),
    shuffled=st.booleans(),
)
def test_the_values_decide_the_layout(tmp_path_factory, width, count, seed, dtype, shuffled):
    points = sweep(count, seed)[:, :width]
    if shuffled:
        np.random.default_rng(seed).shuffle(points)
    path = tmp_path_factory.mktemp("bin") / "a.bin"
    points.astype(dtype).tofile(path)
    scan = read_scan(path)
    np.testing.assert_array_equal(scan.xyz, points[:, :3].astype(np.float32))
    assert (scan.intensity is None) == (width == 3)


def test_gzipped_and_tiny_files(write, points, assert_holds):
    assert_holds(read_scan(write("a.BIN.GZ", gzip.compress(points.tobytes()))), points)
    assert_holds(read_scan(write("a.bin", points[:15].tobytes())), points[:15])


def test_normals_are_not_intensity(write, points, assert_holds):
    normals = points[:, :3] / np.linalg.norm(points[:, :3], axis=1, keepdims=True)
    path = write("a.bin", np.hstack([points[:, :3], normals]).tobytes())
    assert_holds(read_scan(path), points[:, :3])


def test_other_bytes_are_never_read_as_points(write, points, assert_refused):
    records = np.zeros(600, [("xyz", "<u2", 3), ("intensity", "u1"), ("laser", "u1")])
    records["xyz"], records["intensity"] = (points[:, :3] + 100) / 0.005, points[:, 3]
    records["laser"] = np.arange(600) % 32
    for content in (records.tobytes(), points.T.tobytes(), np.random.default_rng(0).bytes(9600)):
        assert_refused(write("a.bin", content), "not points of")
    # What is left would fit three floats a point.
    assert_refused(write("a.bin", points.tobytes()[:-12]), "truncated")
    assert_refused(write("a.bin.gz", gzip.compress(points.tobytes())[:-100]), "truncated")


def test_a_decompression_bomb_is_refused(write, assert_refused):
    assert_refused(write("a.bin.gz", gzip.compress(bytes(1 << 20)) * 5000), "expand past the limit")
