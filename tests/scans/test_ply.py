import numpy as np
import pytest

from mpo_jax.scans.read import read_scan

HEADER = """ply
format {} 1.0
comment made by a test
obj_info num_cols 30
obj_info num_rows 20
element camera 1
property short view
element vertex 600
property float x
property float32 Y
property double z
property uchar red
property uint16 scalar_Intensity
element face 1
property list uchar int vertex_indices
end_header
"""


@pytest.fixture(params=["ascii", "binary_little_endian", "binary_big_endian"])
def content(request, points, as_text):
    rows = np.insert(points, 3, 9, axis=1)
    header = HEADER.format(request.param)
    if request.param == "ascii":
        return f"{header}7\n{as_text(rows)}3 0 1 2\n".replace("\n", "\r\n").encode()
    dtype = np.dtype("f4,f4,f8,u1,u2").newbyteorder("<" if "little" in request.param else ">")
    return header.encode() + b"\n\n" + np.array(list(map(tuple, rows)), dtype).tobytes() + bytes(1)


def test_vertices_among_other_elements(write, content, points, assert_holds):
    scan = read_scan(write("a.ply", content))
    assert_holds(scan, points)
    assert scan.grid.shape == (20, 30)


def test_damage_is_refused(write, content, assert_refused):
    assert_refused(write("a.ply", content[:-200]), "truncated")
    assert_refused(write("a.ply", content.replace(b"vertex 600", b"vertex 60000000")), "truncated")
    assert_refused(write("a.ply", content.replace(b"vertex 600", b"vertex 600000000")), "limit")
    assert_refused(write("a.ply", content.replace(b"uchar red", b"list uchar int red")), "list")
    assert_refused(write("a.ply", content[3:]), "not a PLY")
