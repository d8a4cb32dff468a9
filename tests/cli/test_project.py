import numpy as np
import pytest
from PIL import Image

from mpo_jax.cli.main import run


def ring(metres):
    """(32 x 90, 4) points of an HDL-32E, all at one range."""
    up = np.radians(10.67 - np.arange(32) * 4 / 3)[:, None]
    around = np.radians(np.arange(2, 360, 4))
    axes = np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up), 102 / metres
    return metres * np.stack(np.broadcast_arrays(*axes), axis=-1).reshape(-1, 4)


@pytest.fixture(autouse=True)
def scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("scan.npz", points=ring(25))


@pytest.mark.parametrize(("flags", "shape"), [([], (32, 90)), (["--shape=16x45"], (16, 45))])
def test_arrays(capsys, flags, shape):
    assert run(["project", "scan.npz", "--output=out/pano.npz", "--sensor=hdl32e", *flags]) == 0
    assert "2,880 returns, 0 of them out of view" in capsys.readouterr().out
    with np.load("out/pano.npz") as pano:
        np.testing.assert_allclose(pano["depth"], np.full(shape, 0.25), 1e-5)
        np.testing.assert_allclose(pano["reflectance"], np.full(shape, 0.4), 1e-5)
        assert pano["mask"].all()


def test_a_picture():
    assert run(["project", "scan.npz", "--output=pano.PNG"]) == 0
    with Image.open("pano.PNG") as picture:
        assert picture.format == "PNG" and picture.width % 90 == 0


def test_a_sweep_of_a_recording_by_its_number(tmp_path, write_bag, capsys):
    write_bag(tmp_path / "a.bag", [("/lidar", t, ring(10 * t)) for t in (1, 2, 3)])
    assert run(["project", "a.bag", "--index=2", "--output=pano.npz"]) == 0
    with np.load("pano.npz") as pano:
        np.testing.assert_allclose(pano["depth"], 0.2, 1e-5)
    assert run(["project", "a.bag", "--index=4", "--output=pano.npz"]) == 2
    assert "choose --index from 1 to 3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["scan.npz", "--output=scan.npz"], "is also an input"),
        (["scan.npz", "--output=a.jpg"], "must end in .png or .npz"),
        (["gone.pcd", "--output=a.png"], "gone.pcd: No such file"),
        (["scan.npz", "--output=a.png", "--shape=32"], "give rows and columns"),
        (["scan.npz", "--output=a.png", "--sensor=hdl33"], "hdl32e"),
        (["scan.npz", "--output=a.png", "--index=0"], "at least 1"),
    ],
)
def test_bad_flags_are_one_line_and_write_nothing(tmp_path, capsys, flags, message):
    before = (tmp_path / "scan.npz").read_bytes()
    assert run(["project", *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
