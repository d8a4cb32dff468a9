import re

import numpy as np
import pytest

from mpo_jax.scans import rows
from mpo_jax.scans.read import read_scan

SAVED = {
    "bare": lambda body: body,
    "header": lambda body: "x,y,z,intensity\n" + body,
    "windows": lambda body: f"\ufeffX,Y,Z,Intensity\n{body}".replace("\n", "\r\n"),
    "old mac": lambda body: body.replace("\n", "\r"),
    "cloudcompare": lambda body: "//X Y Z Intensity\n600\n" + body.replace(",", " "),
    "savetxt": lambda body: "# x y z i\n" + body,
    "paraview": lambda body: '"Points:0","Points:1","Points:2","intensity"\n' + body,
    "veloview": lambda body: "Points_m_XYZ:0,Points_m_XYZ:1,Points_m_XYZ:2,intensity\n" + body,
    "units": lambda body: "x [m]  y [m]  z [m]  intensity\n" + body.replace(",", "   "),
    "decimal comma": lambda body: "sep=;\nx;y;z;i\n" + body.replace(",", ";").replace(".", ","),
    "decimal comma, blanks": lambda body: body.replace(",", " ").replace(".", ","),
    "minus sign": lambda body: body.replace("-", "\N{MINUS SIGN}"),
    "tabs": lambda body: body.replace(",", "\t"),
    "padded": lambda body: body.replace(",", ", "),
    "quoted": lambda body: re.sub("[^,\n]+", r'"\g<0>"', body),
    "trailing delimiter": lambda body: f"x,y,z,intensity\n{body}".replace("\n", ",\n"),
    "title": lambda body: f"Survey 2 3 2024,,,\n,,,\nx,y,z,intensity\nm,m,m,\n{body},,,\n \n",
    "comments": lambda body: f"# scanner 1 2 3\n{body}# end\n",
    "quoted, blanks": lambda body: re.sub("[^,\n]+", r'"\g<0>"', body).replace(",", " "),
    "some trailing tabs": lambda body: body.replace(",", "\t").replace("5\n", "5\t\n"),
    "most trailing tabs": lambda body: re.sub("(?<!5)\n", "\t\n", body.replace(",", "\t")),
    "extra column": lambda body: body.replace("\n", ",tree\n").replace(",", " "),
    "extra column, comma": lambda body: body.replace(",", " ").replace("\n", ",checked\n"),
    "scalar field": lambda body: "//X,Y,Z,Scalar field\n" + body,
    "ouster-cli": lambda body: (
        "# frame num: 0\n# ROW, SIGNAL (photons), X1 (m), Y1 (m), Z1 (m), REFLECTIVITY (%)\n"
        + re.sub("(.+)", r"0,900,\1", body)
    ),
    "pandas": lambda body: ",x,y,z,i,note\n" + re.sub("(.+)", r'7,\1,"a, b"', body),
}


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving(write, points, as_text, assert_holds, monkeypatch, way):
    monkeypatch.setattr(rows, "BLOCK", 2000)
    assert_holds(read_scan(write("a.csv", SAVED[way](as_text(points, ",")))), points)


def test_named_columns_in_any_order_and_unit(write, points, as_text, assert_holds):
    text = "Intensity,Z (mm),Y (mm),X (mm)\n" + as_text(points[:, ::-1] * [1, 1e3, 1e3, 1e3], ",")
    assert_holds(read_scan(write("a.csv", text)), points, atol=1e-5)


@pytest.mark.parametrize(
    ("header", "metres"),
    [
        ("x (feet),y (feet),z (feet)", 0.3048),
        ("X [Millimetres],Y [Millimetres],Z [Millimetres]", 0.001),
        ("x (in),y (in),z (in)", 0.0254),
        ("x_cm,y_cm,z_cm", 0.01),
        ("x,y,z\nmm,mm,mm", 0.001),
        ("# Units: US survey feet\nx,y,z", 0.3048),
        ("Unit 4, west wing\nx,y,z", 1),
    ],
)
def test_units_become_metres(write, points, as_text, assert_holds, header, metres):
    path = write("a.csv", f"{header}\n{as_text(points[:, :3], ',')}")
    assert_holds(read_scan(path), points[:, :3] * metres, atol=1e-5)


def test_an_unknown_unit_is_left_to_the_user(write, points, as_text, assert_holds, assert_refused):
    for header in ("x (Zoll),y (Zoll),z (Zoll),i", "x,y,z,i\nZoll,Zoll,Zoll,", "# Units: Zoll"):
        path = write("a.csv", f"{header}\n{as_text(points, ',')}")
        assert_refused(path, "'Zoll'.*--units")
        assert_holds(read_scan(path, units="in"), points * [0.0254, 0.0254, 0.0254, 1], atol=1e-5)


def test_open3d_suffixes(write, points, as_text, assert_holds):
    assert_holds(read_scan(write("a.xyzi", as_text(points))), points)
    assert_holds(
        read_scan(write("a.xyzrgb", as_text(points[:, [0, 1, 2, 3, 3, 3]]))), points[:, :3]
    )


def test_unnamed_colour_is_never_intensity(write, points, as_text, assert_holds):
    colour = np.tile(points[:, 3:], 3)
    faint = points / np.float32([1, 1, 1, 4])
    for name, columns, expected in (
        ("a.xyz", [points[:, :3], colour], points[:, :3]),
        ("a.xyz", [points, colour], points[:, :3]),
        ("a.pts", [points, colour], points),
        ("a.xyz", [faint, colour], faint),
        ("a.xyz", [faint[:, :3], colour, faint[:, 3:]], faint),
    ):
        assert_holds(read_scan(write(name, as_text(np.hstack(columns)))), expected)


def test_an_empty_coordinate_is_a_miss_and_an_empty_column_is_absent(write, assert_holds):
    scan = read_scan(write("a.csv", "x,y,z,intensity\n1,2,3,\n,5,6,\n7,8,9,\n"))
    assert_holds(scan, np.array([[1, 2, 3], [7, 8, 9]]))


def test_what_could_be_misread_is_refused(write, points, as_text, assert_refused):
    body = as_text(points, ",")
    for text, cause in (
        ("range,azimuth,elevation,intensity\n" + body, "does not name x, y and z"),
        ("x,y,z\n" + body, "names 3 columns"),
        ("1,5,2,5,3,5\n" * 5, "cannot tell"),
        (as_text(np.insert(points, 0, np.arange(600) * 3, axis=1), ","), "counts the rows"),
        ("601\n" + body, "announces 601"),
        (body + "1,2\n", "Expected 4 columns"),
        (body + "Total,2,3,4\n", "'Total'"),
        ("x,y,z,i\n1,oops,3,4\n" + body, "'oops'"),
        (body.encode("utf-16"), "UTF-16"),
        ("just some words\n", "not a list of points"),
    ):
        assert_refused(write("a.csv", text), cause)
