import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mpo_jax.scans.read import read_scan, read_scans


@pytest.fixture(params=["a.las", "a.LAZ"])
def las_file(request, tmp_path, points):
    laspy = pytest.importorskip("laspy")
    header = laspy.LasHeader(point_format=1, version="1.2")
    header.scales, header.offsets = [0.001] * 3, [100, -50, 3]
    las = laspy.LasData(header)
    las.x, las.y, las.z = points.T[:3].astype(float)
    las.intensity = points[:, 3].astype(np.uint16)
    las.write(tmp_path / request.param)
    return tmp_path / request.param


def test_las_applies_scale_and_offset(las_file, points, assert_holds):
    assert_holds(read_scan(las_file), points, atol=1e-5)


def test_damaged_las_is_refused(las_file, write, assert_refused):
    whole = las_file.read_bytes()
    assert_refused(write(las_file.name, whole[:-2800]), "truncated")
    for offset, value in ((107, 700), (107, 90_000_000), (100, 4_000_000_000)):  # Points, records.
        content = whole[:offset] + struct.pack("<I", value) + whole[offset + 4 :]
        assert_refused(write(las_file.name, content), "truncated|limit")


@pytest.fixture
def e57_file(tmp_path, points):
    pye57 = pytest.importorskip("pye57")
    names = ["cartesianX", "cartesianY", "cartesianZ", "intensity"]
    plain = dict(zip(names, points.T.astype(float), strict=True))
    index = np.arange(600)
    gridded = {
        **plain,
        "rowIndex": index % 20,
        "columnIndex": index // 20,
        "cartesianInvalidState": np.array([1, 2] + [0] * 598),
    }
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(gridded, translation=np.array([10.0, 0, 0]))
        file.write_scan_raw(plain)
    return tmp_path / "a.e57"


def test_e57_scans_come_without_pose_or_invalid_points(e57_file, points, assert_holds):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: list(read_scans(e57_file)), range(8)))
    for gridded, plain in results:
        assert_holds(gridded, points[2:])
        assert gridded.grid.shape == (20, 30)
        assert gridded.grid.cells[[0, 1, 18]].tolist() == [60, 90, 1]
        assert_holds(plain, points)
        assert plain.grid is None


def test_damaged_e57_is_refused_and_left_in_place(e57_file, write, assert_refused):
    assert_refused(write("a.e57", e57_file.read_bytes()[:-2048]), "truncated")
    assert e57_file.exists()


@pytest.mark.parametrize("las_file", ["a.laz"], indirect=True)
def test_a_laz_that_claims_billions_of_chunks_is_refused(las_file, write, assert_refused):
    content = bytearray(las_file.read_bytes())
    (table,) = struct.unpack_from("<q", content, *struct.unpack_from("<I", content, 96))
    struct.pack_into("<I", content, table + 4, 2**32 - 1)
    assert_refused(write("a.laz", content), "compressed chunks")
