import errno
import os

import numpy as np
import pytest
from PIL import Image

from mpo_jax.errors import InputError
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.scans.read import read_scan
from mpo_jax.scans.scan import Grid, Scan
from mpo_jax.simulation import layouts
from mpo_jax.simulation.drives import reduced, simulate_scan
from mpo_jax.simulation.layouts import LAYOUTS, write_scan

# Two rows of three cells, with returns at the top left and in the middle of the bottom row.
TINY = Scan(
    np.array([(-3, 4, 12), (2.00004, -0.00001, -1.5)], "f4"),
    np.array([0.25, 0.5], "f4"),
    Grid((2, 3), np.array([0, 4], "i4")),
)


def files_in(root):
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        ("sparse_pcd", ["ParkingIn/indoor_parking_set01.scan00012.pcd"]),
        ("sparse_npy", ["Data/class2_set001_scan00012.npy"]),
        (
            "dense_ptx",
            [f"ParkingIn/indoor_parking_set01.scan012.{e}" for e in ("ptx", "RGB.png", "Ref.png")],
        ),
        ("dense_npy", [f"Data/{c}/class2_set01_scan012.npy" for c in ("Depth", "Reflectance")]),
    ],
)
def test_names(tmp_path, layout, names):
    assert write_scan(layout, tmp_path, "indoor_parking", 0, 11, TINY) == tmp_path / names[0]
    assert files_in(tmp_path) == sorted(names)


def test_ptx_goes_up_each_column(tmp_path):
    path = write_scan("dense_ptx", tmp_path, "coast", 0, 0, TINY)
    lines, miss = path.read_text().splitlines(), "0 0 0 0"
    assert lines[:2] == ["3", "2"]
    assert lines[10:] == [miss, "-3 4 12 0.25", "2 0 -1.5 0.5", miss, miss, miss]
    with Image.open(path.with_suffix(".Ref.png")) as picture:
        assert picture.size == (3, 2)


def test_converted_dense_holds_metres_and_reflectance(tmp_path):
    path = write_scan("dense_npy", tmp_path, "coast", 0, 0, TINY)
    np.testing.assert_allclose(np.load(path), [(13, 0, 0), (0, 2.5, 0)], atol=1e-4)
    assert np.load(path.parents[1] / "Reflectance" / path.name).tolist() == [
        [0.25, 0, 0],
        [0, 0.5, 0],
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reader_gets_the_scan_back(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(layouts, "_LINES_A_WRITE", 1000)
    sensor = reduced(get_sensor("hdl32e" if "sparse" in layout else "focus3d"), (32, 200))
    scan = simulate_scan("urban", 0, 0, 1, sensor)
    read = read_scan(write_scan(layout, tmp_path, "urban", 0, 0, scan))
    assert read.grid.shape == (32, 200)
    row, column = np.divmod(read.grid.cells, 200)
    order = np.lexsort((column, -row if layout == "dense_ptx" else row))
    np.testing.assert_allclose(read.xyz[order], scan.xyz, atol=2e-4)
    np.testing.assert_allclose(read.intensity[order], scan.intensity, atol=1e-4)


def test_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    path = write_scan("sparse_npy", tmp_path, "coast", 0, 0, TINY)
    before = path.read_bytes()

    def fill_the_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        write_scan(
            "sparse_npy", tmp_path, "coast", 0, 0, Scan(-TINY.xyz, TINY.intensity, TINY.grid)
        )
    assert path.read_bytes() == before and len(files_in(tmp_path)) == 1


def test_unknown_layout_and_unorganized_scan_are_refused(tmp_path):
    with pytest.raises(InputError, match="choose from sparse_pcd"):
        write_scan("kitti", tmp_path, "coast", 0, 0, TINY)
    with pytest.raises(InputError, match="organized"):
        write_scan("sparse_pcd", tmp_path, "coast", 0, 0, Scan(TINY.xyz))
