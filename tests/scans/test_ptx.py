import numpy as np
import pytest

from mpo_jax.errors import InputError
from mpo_jax.scans import rows
from mpo_jax.scans.read import read_scan, read_scans

POSE = "5 6 7\n0 1 0\n-1 0 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n5 6 7 1\n"
HEADER = "30\n20\n" + POSE


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(rows, "BLOCK", 1000)


def test_cells_run_down_each_column_and_the_pose_is_ignored(write, points, as_text, assert_holds):
    points[[0, 25], :3] = 0
    scan = read_scan(write("a.b.ptx", HEADER + as_text(points)))
    assert_holds(scan, np.delete(points, [0, 25], axis=0))
    assert scan.grid.shape == (20, 30)
    expected = [row * 30 + column for column in range(30) for row in range(20)]
    assert scan.grid.cells.tolist() == expected[1:25] + expected[26:]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(".", ","),
        lambda text: text.replace(" ", " \t "),
        lambda text: text.replace("\n", " \n"),
        lambda text: text.replace("\n", "\n\n"),
        str.rstrip,
    ],
)
def test_ways_of_saving(write, points, as_text, assert_holds, change):
    assert_holds(read_scan(write("a.PTX", change(HEADER + as_text(points)))), points)


def test_misses_may_lack_the_colour_of_returns(write, points, as_text, assert_holds):
    text = as_text(points[:300]).replace("\n", " 1 2 3\n0 0 0 0.5\n")
    assert_holds(read_scan(write("a.ptx", HEADER + text)), points[:300])


def test_several_scans_come_one_by_one_and_never_as_one(write, points, as_text, assert_holds):
    path = write("a.ptx", HEADER + as_text(points) + "\n2\n3\n" + POSE + as_text(points[:6]))
    first, second = read_scans(path)
    assert_holds(first, points)
    assert_holds(second, points[:6])
    assert second.source == f"{path} scan 2"
    with pytest.raises(InputError, match="several scans"):
        read_scan(path)


def test_damage_is_refused(write, points, as_text, assert_refused):
    text = as_text(points)
    assert_refused(write("a.ptx", HEADER + as_text(points[:-1])), "promises 600 points, but 599")
    assert_refused(write("a.ptx", HEADER + text + "1 2 3 4\n"), "scan 2 should begin")
    assert_refused(write("a.ptx", HEADER + text.rsplit(" ", 1)[0]), "should hold 4 or 7")
    assert_refused(write("a.ptx", HEADER + "x" + text), "other than a number")
    assert_refused(write("a.ptx", "9000\n9000\n" + POSE + text), "truncated")
    assert_refused(write("a.ptx", "90000\n9000\n" + POSE + text), "past the limit")
    assert_refused(write("a.ptx", HEADER + "1" * 200_000), "line is longer")
    assert_refused(write("a.ptx", (HEADER + text).replace("\n", "\r")), "carriage return")
