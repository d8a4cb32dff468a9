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


@pytest.mark.parametrize("las_file", ["a.las"], indirect=True)
def test_las_units_become_metres(las_file, points, assert_holds, assert_refused):
    laspy = pytest.importorskip("laspy")

    def declare(record_id, content):
        las = laspy.read(las_file)
        las.vlrs[:] = [laspy.VLR("LASF_Projection", record_id, "", content)]
        las.write(las_file)
        return las_file

    def geo_keys(level, height):
        return declare(
            34735, struct.pack("<12H", 1, 1, 0, 2, 3076, 0, 1, level, 4099, 0, 1, height)
        )

    feet = points * [0.3048, 0.3048, 1, 1]
    assert_holds(read_scan(geo_keys(9002, 9001)), feet, atol=1e-5)
    assert_refused(geo_keys(9014, 9014), "9014.*--units")
    assert_holds(read_scan(las_file, units="m"), points, atol=1e-5)
    wkt = (
        b'PROJCS["a",GEOGCS["b",UNIT["degree",0.017]],UNIT["foot",0.3048]],VERT_CS["c",UNIT["m",1]]'
    )
    assert_holds(read_scan(declare(2112, b'COMPD_CS["d",' + wkt + b"]\0")), feet, atol=1e-5)


def test_a_las_unit_may_follow_the_points(las_file, points, assert_holds):
    laspy = pytest.importorskip("laspy")
    las = laspy.convert(laspy.read(las_file), point_format_id=6, file_version="1.4")
    wkt = laspy.VLR("LASF_Projection", 2112, "", b'LOCAL_CS["a",UNIT["foot",0.3048]]\0')
    las.evlrs = laspy.vlrs.vlrlist.VLRList([wkt])
    las.write(las_file)
    assert_holds(read_scan(las_file), points * [0.3048, 0.3048, 0.3048, 1], atol=1e-5)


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


@pytest.mark.parametrize(("peak", "limits"), [(4095, (0, 4095)), (3000, None)])
def test_e57_limits_count_unless_they_are_only_the_peak(tmp_path, points, peak, limits):
    pye57 = pytest.importorskip("pye57")
    points[:2, 3] = 0, peak  # pye57 writes the extremes as the limits.
    names = ["cartesianX", "cartesianY", "cartesianZ", "intensity"]
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(dict(zip(names, points.T.astype(float), strict=True)))
    assert read_scan(tmp_path / "a.e57").intensity_limits == limits


def test_damaged_e57_is_refused_and_left_in_place(e57_file, write, assert_refused):
    assert_refused(write("a.e57", e57_file.read_bytes()[:-2048]), "truncated")
    assert e57_file.exists()


@pytest.mark.parametrize("las_file", ["a.laz"], indirect=True)
def test_a_laz_that_claims_billions_of_chunks_is_refused(las_file, write, assert_refused):
    content = bytearray(las_file.read_bytes())
    (table,) = struct.unpack_from("<q", content, *struct.unpack_from("<I", content, 96))
    struct.pack_into("<I", content, table + 4, 2**32 - 1)
    assert_refused(write("a.laz", content), "compressed chunks")
