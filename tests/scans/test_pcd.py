import gzip
import struct

import lzf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

from mpo_jax.scans.read import read_scan

ENCODINGS = ["ascii", "binary", "binary_compressed"]


def pcd(fields, encoding, height=1, viewpoint="0 0 0 1 0 0 0", store_padding=True):
    """`fields` pairs names with (N,) or (N, COUNT) arrays."""
    count = len(fields[0][1])
    fields = [(name, v[:, None] if v.ndim == 1 else v) for name, v in fields]
    header = (
        f"# .PCD v0.7\nVERSION 0.7\nFIELDS {' '.join(name for name, _ in fields)}\n"
        f"SIZE {' '.join(str(v.itemsize) for _, v in fields)}\n"
        f"TYPE {' '.join(v.dtype.kind.upper() for _, v in fields)}\n"
        f"COUNT {' '.join(str(v.shape[1]) for _, v in fields)}\n"
        f"WIDTH {count // height}\nHEIGHT {height}\nVIEWPOINT {viewpoint}\n"
        f"POINTS {count}\nDATA {encoding}\n"
    ).encode()
    stored = [v for name, v in fields if store_padding or name != "_"]
    if encoding == "ascii":
        rows = (" ".join(str(x) for v in stored for x in v[i]) + "\n" for i in range(count))
        return header + "".join(rows).encode()
    if encoding == "binary":
        return header + b"".join(v[i].tobytes() for i in range(count) for v in stored)
    plain = b"".join(v.tobytes() for v in stored)
    packed = lzf.compress(plain, 2 * len(plain) + 16) if plain else b""
    return header + struct.pack("<II", len(packed), len(plain)) + packed


def xyzi(points):
    return list(zip(["x", "y", "z", "intensity"], points.T, strict=False))


@pytest.mark.parametrize("encoding", ENCODINGS)
@given(cells=arrays(np.float32, st.tuples(st.integers(0, 20), st.just(3))))
def test_exactly_the_finite_nonzero_points_come_back(tmp_path_factory, encoding, cells):
    path = tmp_path_factory.mktemp("pcd") / "a.pcd"
    path.write_bytes(pcd(xyzi(cells), encoding))
    expected = [row for row in cells.tolist() if all(map(np.isfinite, row)) and any(row)]
    assert read_scan(path).xyz.tolist() == expected


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("intensity", ["Intensity", "i", "scalar_intensity", "remission"])
def test_any_order_type_spelling_and_padding(write, points, assert_holds, encoding, intensity):
    fields = [
        ("_", np.zeros((600, 3), np.uint8)),
        ("Z", points[:, 2].astype(np.float64)),
        ("_", np.zeros((600, 0), np.uint8)),
        (intensity, points[:, 3].astype(np.uint8)),
        ("normal", np.ones((600, 3), np.float32)),
        *xyzi(points)[:2],
    ]
    assert_holds(read_scan(write("A.PCD", pcd(fields, encoding))), points)
    if encoding != "binary":
        assert_holds(read_scan(write("b.pcd", pcd(fields, encoding, store_padding=False))), points)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_organized_cloud_keeps_its_grid(write, points, encoding):
    points[[0, 7], :3] = np.nan
    grid = read_scan(write("a.pcd", pcd(xyzi(points), encoding, height=20))).grid
    assert grid.shape == (20, 30)
    assert grid.cells.tolist() == [i for i in range(600) if i not in (0, 7)]


def test_ways_of_saving(write, points, assert_holds):
    text, binary = pcd(xyzi(points), "ascii"), pcd(xyzi(points), "binary")
    for content in (
        b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        text.replace(b" ", b"\t"),
        text.replace(b"\n", b" \n\n"),
        text.rstrip(),
        binary + bytes(4000),
    ):
        assert_holds(read_scan(write("a.pcd", content)), points)
    assert_holds(read_scan(write("a.pcd.gz", gzip.compress(binary))), points)


def test_viewpoint_gives_the_sensors_frame_in_either_convention(write, points, assert_holds):
    rotation = Rotation.from_euler("xyz", [5, -10, 70], degrees=True)
    viewpoint = "100 -40 2 " + " ".join(map(str, np.roll(rotation.as_quat(), 1)))
    registered = points.copy()
    registered[:, :3] = rotation.apply(points[:, :3]) + np.array([100, -40, 2])
    registered = np.vstack([registered, np.float32([100, -40, 2, 0])])  # A miss.
    for stored in (registered, points):
        path = write("a.pcd", pcd(xyzi(stored), "binary", viewpoint=viewpoint))
        assert_holds(read_scan(path), points, atol=1e-4)


@pytest.mark.parametrize("position", [(1, 0, 1.8), (0.4, 0, 0.3), (-3, 2, 0)])
def test_the_beams_settle_a_viewpoint_near_the_origin(write, assert_holds, position):
    azimuth, elevation = np.radians(np.mgrid[0:360:2, -15:16:2]).reshape(2, -1)
    reach = np.minimum(14 + 6 * np.sin(3 * azimuth), 1.8 / np.maximum(-np.sin(elevation), 1e-3))
    level = reach * np.cos(elevation)
    xyz = np.float32([level * np.cos(azimuth), level * np.sin(azimuth), reach * np.sin(elevation)])
    viewpoint = "{} {} {} 1 0 0 0".format(*position)
    for stored in (xyz.T, xyz.T + np.float32(position)):
        path = write("a.pcd", pcd(xyzi(stored), "binary", viewpoint=viewpoint))
        assert_holds(read_scan(path), xyz.T, atol=1e-5)


def test_a_viewpoint_in_doubt_is_left_to_the_user(write, points, assert_holds, assert_refused):
    path = write("a.pcd", pcd(xyzi(points), "binary", viewpoint="1 0 1.8 1 0 0 0"))
    assert_refused(path, "VIEWPOINT.*--scans_in=world")
    assert_holds(read_scan(path, scans_in="sensor"), points)
    assert_holds(read_scan(path, scans_in="world"), points - [1, 0, 1.8, 0], atol=1e-5)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_points_counts_where_width_and_height_are_zero(write, points, assert_holds, encoding):
    content = pcd(xyzi(points), encoding).replace(b"WIDTH 600\nHEIGHT 1", b"WIDTH 0\nHEIGHT 0")
    assert_holds(read_scan(write("a.pcd", content)), points)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_all_zero_intensity_yields_to_reflectivity(write, points, assert_holds, encoding):
    reflectivity = ("reflectivity", points[:, 3].astype(np.uint16))
    for scale, expected in ((0, 1), (2, 2)):
        fields = [*xyzi(points * np.float32([1, 1, 1, scale])), reflectivity]
        assert_holds(read_scan(write("a.pcd", pcd(fields, encoding))), points * [1, 1, 1, expected])


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_header_that_disagrees_with_the_data_is_refused(write, points, assert_refused, encoding):
    whole = pcd(xyzi(points), encoding)
    assert_refused(write("a.pcd", whole[: len(whole) // 2]), "truncated")
    assert_refused(write("a.pcd", whole[:50]), "truncated")
    assert_refused(write("a.pcd", whole.replace(b" 600\n", b" 90000000\n")), "truncated|limit")
    assert_refused(write("a.pcd", whole.replace(b" 600\n", b" 9000000000\n")), "past the limit")
    assert_refused(write("a.pcd", whole.replace(b" 600\n", b" 500\n")), "more than|damaged")
    assert_refused(write("a.pcd", whole.replace(b"WIDTH 600", b"WIDTH 60")), "WIDTH 60")
    assert_refused(write("a.pcd", whole.replace(b"FIELDS x", b"FIELDS u")), "x, y and z")
