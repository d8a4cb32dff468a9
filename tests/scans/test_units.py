import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather

from mpo_jax.scans.read import read_scan


@pytest.fixture(params=["ply", "pcd", "npy", "npz", "feather", "csv"])
def save(request, tmp_path, as_text):
    def save(names, rows):
        path, fields = tmp_path / f"a.{request.param}", dict(zip(names, rows.T, strict=True))
        properties = "".join(f"property float {name}\n" for name in names)
        headers = {
            "ply": f"ply\nformat ascii 1.0\nelement vertex 600\n{properties}end_header\n",
            "pcd": f"FIELDS {' '.join(names)}\nSIZE 4 4 4\nTYPE F F F\nPOINTS 600\nDATA ascii\n",
            "csv": " ".join(names) + "\n",
        }
        if request.param in headers:
            path.write_text(headers[request.param] + as_text(rows))
        elif request.param == "npy":
            np.save(path, np.rec.fromarrays(rows.T, names=names))
        elif request.param == "npz":
            np.savez(path, **fields)
        else:
            feather.write_feather(pa.table(fields), path)
        return path

    return save


@pytest.mark.parametrize(("form", "per_metre"), [("{}(mm)", 1000), ("{}_ft", 1 / 0.3048)])
def test_a_unit_in_a_fields_name_counts(save, points, assert_holds, form, per_metre):
    path = save([form.format(axis) for axis in "xyz"], points[:, :3] * per_metre)
    assert_holds(read_scan(path), points[:, :3], atol=1e-4)
    assert_holds(read_scan(path, units="cm"), points[:, :3] * per_metre / 100, atol=1e-3)


def test_an_unknown_unit_in_a_fields_name_is_left_to_the_user(save, points, assert_refused):
    assert_refused(save([f"{axis}[yd]" for axis in "xyz"], points[:, :3]), "'yd'.*--units")


def test_a_plys_comment_gives_the_unit(write):
    fields = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat ascii 1.0\ncomment Units: mm\nelement vertex 1\n{fields}end_header\n"
    np.testing.assert_allclose(
        read_scan(write("a.ply", header + "1000 0 500\n")).xyz, [[1, 0, 0.5]]
    )
