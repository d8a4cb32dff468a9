import subprocess
import sys

import numpy as np
import pytest

from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.report.pictures import save_panorama
from mpo_jax.scans.files import (
    describe_passed_over,
    find_scan_files,
    is_recording,
    natural_key,
    search_folder,
)


def test_natural_order():
    names = ["1", "a", "Set2", "set9b", "set010", "set10", "set11", "²"]
    assert sorted(names[3:] + names[:3], key=natural_key) == names


def test_scans_are_told_from_their_sidecars(tmp_path, write):
    scans = ["Depth/a.npy", "a.pcd.bin", "a.XYZ", "b2.bin.gz", "b10.ptx", "d/Reflectance/a.npy"]
    others = ["Reflectance/a.npy", "README.txt", "SIMULATED.txt", "manifest.csv", "a.RGB.png"]
    others += ["a.json", "._a.pcd", "timestamps_start.txt", "calib_cam_to_cam.txt", "a.bag.gz"]
    for name in [*scans, *others, ".cache/a.pcd"]:
        write(name, "")
    expected = [tmp_path / name for name in [*scans[1:], scans[0]]]
    assert find_scan_files(tmp_path) == expected
    assert [is_recording(name) for name in ("a.PCAP", "a.db3", "a.ptx")] == [True, True, False]


def test_what_is_passed_over_is_listed_with_its_reason(tmp_path, write, points, as_text):
    turn = np.linspace(0, 12, 600)
    write("info_desk.txt", as_text(points))
    write("trajectory.txt", as_text(np.column_stack([np.cos(turn), np.sin(turn), turn / 99]) * 50))
    write("readme.txt", "Scans of the year 2024")
    write("scan.rxp", "")
    (tmp_path / "forest").symlink_to(tmp_path / "unmounted")
    scans, passed_over = search_folder(tmp_path)
    assert scans == [tmp_path / "info_desk.txt"]
    assert describe_passed_over(passed_over) == (
        f"Passed over: dangling link: 1, such as {tmp_path}/forest; "
        f"sidecar: 2, such as {tmp_path}/readme.txt; unknown suffix: 1, such as {tmp_path}/scan.rxp"
    )


def test_pose_files_are_sidecars(tmp_path, write, as_text):
    jitter = np.random.default_rng(0).normal(size=(600, 12)) / 1000
    write("poses.txt", as_text(np.eye(3, 4).ravel() + jitter))
    write("tum_poses.txt", "".join(f"{1.7e9 + i / 2} {i} 0 0 0 0 0 1\n" for i in range(600)))
    assert list(search_folder(tmp_path).passed_over.values()) == ["sidecar"] * 2


def test_a_bag_without_its_metadata_is_one_recording(tmp_path, write):
    apart = ["apart/a_0.db3", "apart/b_0.db3", "lone/a.mcap", "lone/b.bag.active"]
    for name in [*apart, "crashed/a_0.db3.zstd", "crashed/a_1.db3"]:
        write(name, "")
    expected = [*apart[:2], "crashed", *apart[2:]]
    assert find_scan_files(tmp_path) == [tmp_path / name for name in expected]


def test_results_are_not_scans(tmp_path, write):
    image = np.ones((4, 8), np.float32)
    save_panorama(Panorama(image, None, image > 0), tmp_path / "projected.npz")
    np.savez(tmp_path / "explained.npz", maps_format=1, points=np.ones((9, 3)))
    np.savez(tmp_path / "scan.npz", points=np.ones((9, 3)), depth=image, mask=image > 0)
    write("damaged.npz", "PK")
    assert [path.name for path in find_scan_files(tmp_path)] == ["damaged.npz", "scan.npz"]


def test_links_are_followed_without_looping(tmp_path, write):
    write("elsewhere/a.pcd", "")
    write("data/metadata.yaml", "not a bag")
    (tmp_path / "data/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "data")
    assert find_scan_files(tmp_path / "data") == [tmp_path / "data/linked/a.pcd"]


def test_paths_that_hold_no_scan(tmp_path, write, assert_refused):
    assert_refused(tmp_path / "a.pcd", "No such file")
    assert_refused(tmp_path, "is a folder")
    assert_refused(write("a.pcd", ""), "empty")
    assert_refused(write("a.png", "x"), "not a known scan format.*pcd")
    assert_refused(write("a.xyz", "1 2 3"), "for recordings", start=1)
    with pytest.raises(InputError, match="missing: No such file"):
        find_scan_files(tmp_path / "missing")


def test_a_missing_extra_gives_the_install_command(write, monkeypatch, assert_refused):
    assert require("sys", "las") is sys
    monkeypatch.setitem(sys.modules, "laspy", None)
    assert_refused(write("a.las", "LASF"), r'pip install "\.\[las\]"')


def test_importing_the_readers_loads_no_heavy_library(pytestconfig):
    code = "import sys, mpo_jax.scans.read; print({'jax', 'pyarrow', 'rosbags'} & set(sys.modules))"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=pytestconfig.rootpath)
    assert output.strip() == b"set()"
