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


def test_gzipped_and_tiny_files(write, points, assert_holds, assert_refused):
    assert_holds(read_scan(write("a.BIN.GZ", gzip.compress(points.tobytes()))), points)
    tiny = write("a.bin", points[:15].tobytes())  # Or 20 points of 3 floats, or 12 of 5.
    assert_refused(tiny, "do not settle.*--layout")
    assert_holds(read_scan(tiny, layout="KITTI"), points[:15])
    assert not len(read_scan(write("a.bin", bytes(1600))).xyz)


def records(order):
    """Points with a one-byte intensity, and other writers' records of them."""
    x, y, z, fraction, ring, time, zero, _ = sweep(2400, 0)[order].T.astype("f4")
    intensity, reach = np.round(255 * fraction), np.sqrt(x * x + y * y + z * z)
    packed = (intensity.astype("u4") | ring.astype("u4") << 16).view("f4")
    angles = [np.arctan2(y, x), np.arcsin(z / reach), reach, (time * 1e9).astype("u4").view("f4")]
    normal = [-x / reach, -y / reach, -z / reach]
    fields = {
        "xyzirc": [packed],
        "xyzircaedt": [packed, *angles],
        "pcl": [zero + 1, intensity, zero, zero, zero],
        "x,y,z,intensity,_,_": [intensity, intensity[::-1], ring],  # Or a colour.
        "x,y,z,_,nx,ny,nz,_,intensity,_:12": [zero + 1, *normal, zero, intensity, time, zero, zero],
    }
    stored = {name: np.column_stack([x, y, z, *rest]).tobytes() for name, rest in fields.items()}
    return np.column_stack([x, y, z, intensity]), stored


@pytest.mark.parametrize("order", [np.arange(2400), np.random.default_rng(0).permutation(2400)])
def test_other_fields_are_never_points_or_intensity(write, assert_holds, assert_refused, order):
    points, stored = records(order)
    for layout, content in stored.items():
        path = write("a.bin", content)
        assert_holds(read_scan(path, layout=layout), points)
        if len(content) > 32 * len(points):
            assert_refused(path, "--layout")
        else:
            assert_holds(read_scan(path), points[:, :3])


@pytest.mark.parametrize("width", [3, 4, 5])
def test_voxels_in_a_vehicles_frame_need_no_layout(write, assert_holds, width):
    points = sweep(8400, 1)[:, :width].astype("f4")
    points[:, :3] += [1.2, 0, 2]
    points = points[np.unique(points[:, :3] // 0.5, axis=0, return_index=True)[1]]
    assert_holds(read_scan(write("a.bin", points.tobytes())), points[:, :4])


def test_a_wrong_layout_is_refused(write, points, assert_refused):
    path = write("a.bin", points.tobytes())
    assert_refused(path, "choose from kitti", layout="waymo")
    assert_refused(path, "choose from kitti", layout="x,y,z:O")
    assert_refused(path, "x, y and z", layout="x,y,intensity")
    assert_refused(path, "inside a point of 13 bytes", layout="x,y,z,i:u1")


def test_normals_are_not_intensity(write, points, assert_holds):
    normals = points[:, :3] / np.linalg.norm(points[:, :3], axis=1, keepdims=True)
    path = write("a.bin", np.hstack([points[:, :3], normals]).tobytes())
    assert_holds(read_scan(path), points[:, :3])


def test_other_bytes_are_never_read_as_points(write, points, assert_refused):
    records = np.zeros(600, [("xyz", "<u2", 3), ("intensity", "u1"), ("laser", "u1")])
    records["xyz"], records["intensity"] = (points[:, :3] + 100) / 0.005, points[:, 3]
    records["laser"] = np.arange(600) % 32
    for content in (records.tobytes(), points.T.tobytes(), np.random.default_rng(0).bytes(9600)):
        assert_refused(write("a.bin", content), "do not settle")
    # What is left would fit three floats a point.
    assert_refused(write("a.bin", points.tobytes()[:-12]), "truncated")
    assert_refused(write("a.bin.gz", gzip.compress(points.tobytes())[:-100]), "truncated")


def test_a_decompression_bomb_is_refused(write, assert_refused):
    assert_refused(write("a.bin.gz", gzip.compress(bytes(1 << 20)) * 5000), "expand past the limit")
