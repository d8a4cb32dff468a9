import io
import zipfile

import numpy as np
import pytest

from mpo_jax.errors import InputError
from mpo_jax.scans.files import companions
from mpo_jax.scans.read import as_scan, read_scan


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_plain_and_structured_arrays(write, points, assert_holds):
    named = np.zeros(
        600, [("t", "u4"), ("Z", ">f8"), ("x", "f4"), ("y", "f4"), ("reflectivity", "u2")]
    )
    named["x"], named["y"], named["Z"], named["reflectivity"] = points.T
    ranges = np.linalg.norm(points[:, :3], axis=1)
    for array in (
        points.astype(">f8"),
        np.asfortranarray(points),
        np.hstack([points, points]),
        np.insert(points, 0, ranges, axis=1),
        np.insert(points, 3, ranges, axis=1),
        named,
    ):
        assert_holds(read_scan(write("a.npy", npy(array))), points)
    assert read_scan(write("a.npy", npy(named.reshape(20, 30)))).grid.shape == (20, 30)


def test_an_image_of_points_is_organized(write, points, assert_holds):
    points[31] = 0
    scan = read_scan(write("Data/class0_set001_scan00001.npy", npy(points.reshape(20, 30, 4))))
    assert_holds(scan, np.delete(points, 31, axis=0))
    assert scan.grid.shape == (20, 30)
    assert scan.grid.cells[30:32].tolist() == [30, 32]


def test_archives(tmp_path, points, assert_holds, assert_refused):
    path = tmp_path / "a.npz"
    for arrays in (
        {"arr_0": points},
        {"data": points, "pose": np.eye(4), "stamp": np.float64(3)},
        {"normals": -points[:, :3], "points": points[:, :3], "Intensity": points[:, 3:]},
        dict(zip(["x", "y", "z", "i"], points.T, strict=True)),
    ):
        np.savez_compressed(path, **arrays)
        assert_holds(read_scan(path), points)
    np.savez(path, left=points, right=points)
    assert_refused(path, "which of the arrays.*left.*right")


def test_a_depth_image_with_its_reflectance(write, assert_refused):
    depth = np.zeros((3, 4), np.float32)
    depth[0, 0], depth[2, 1] = 5, 10
    path = write("Data/Depth/class0_set01_scan001.npy", npy(depth))
    assert read_scan(path).intensity is None
    reflectance = write(
        "Data/Reflectance/class0_set01_scan001.npy", npy(np.arange(12.0).reshape(3, 4) / 16)
    )
    scan = read_scan(path)
    # Straight up; then 33.5 degrees down and 45 to the left.
    np.testing.assert_allclose(scan.xyz, [[0, 0, 5], [5.8965, 5.8965, -5.5194]], atol=1e-3)
    assert scan.intensity.tolist() == [0, 9 / 16]
    assert (scan.grid.shape, scan.grid.cells.tolist()) == ((3, 4), [0, 9])
    assert companions(path) == [reflectance]
    reflectance.write_bytes(npy(np.zeros((4, 3))))
    assert_refused(path, "shapes")
    reflectance.unlink()
    assert_refused(path, "No such file.*Reflectance")


def test_a_users_own_range_image_does_not_get_mpos_angles(write, assert_refused):
    assert_refused(write("depth/0001.npy", npy(np.ones((64, 900), np.float32))), "shape")


def test_what_is_not_points_is_refused(write, points, assert_refused):
    for array in (np.ones((32, 384)), points.T, points[:, :2], points[:, 0]):
        assert_refused(write("a.npy", npy(array)), "is not points")
    assert_refused(write("a.npy", npy(np.array([{}]))), "pickled")
    assert_refused(write("a.npy", npy(points.astype(str))), "must be numbers")
    assert_refused(write("a.npy", npy(points)[:-1]), "truncated")
    assert_refused(
        write("a.npy", npy(points).replace(b"(600, 4), }     ", b"(60000000, 4), }")), "truncated"
    )


def test_an_archive_bomb_is_refused(tmp_path, assert_refused):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("points.npy", npy(np.zeros((4_500_000, 4), np.float32)))
    assert_refused(tmp_path / "a.npz", "expand past the limit")


def test_as_scan(points, assert_holds):
    scan = as_scan(points)
    assert as_scan(scan) is scan
    assert not np.shares_memory(scan.intensity, points)
    assert_holds(scan, points)
    assert_holds(as_scan(points[:, :3].tolist()), points[:, :3])
    assert as_scan(points.reshape(20, 30, 4)).grid.shape == (20, 30)
    for bad in ("a.pcd", None, [[1, 2, 3], [1]], np.zeros((5, 2))):
        with pytest.raises(InputError):
            as_scan(bad)
