import os
from pathlib import Path

import numpy as np
import pytest

from mpo_jax.data import file_source as module
from mpo_jax.errors import InputError


def sets(source):
    return [f"{source.categories[s.category]}/{s.name}" for s in source.sets]


def files(source, index):
    return [Path(job.scans.args[0]).name for job in source.jobs(index)]


def test_sets_and_scans_are_in_natural_order(touch, source):
    touch("b/10/1.pcd", "b/9/10.pcd", "b/9/9.pcd", "b/9/11.pcd", "a/x/1.ply", "list.txt")
    found = source()
    assert sets(found) == ["a/x", "b/9", "b/10"]
    assert [s.split for s in found.sets] == [0, 0, 1]
    assert files(found, 1) == ["9.pcd", "10.pcd", "11.pcd"]
    assert files(source(stride=2), 1) == ["9.pcd", "11.pcd"]
    assert (found.size, source(stride=2).size) == (5, 4)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ParkingIn/x_set03.scan1.ptx", "indoor_parking/set03"),
        ("download/PARKINGOUT/pcd/Set_0/1.pcd", "outdoor_parking/set00"),
        ("set9/Coast/drive A/1.pcd", "coast/drive A"),
        ("Data/class4_set010_scan00001.npy", "residential/set10"),
        ("Data/Depth/class0_set01_scan011.npy", "coast/set01"),
    ],
)
def test_mpos_names(touch, source, name, expected):
    touch(name)
    assert sets(source("mpo_sparse")) == [expected]


@pytest.mark.parametrize(
    ("dataset", "names", "message"),
    [
        ("mpo_dense", ["Coast/sunset1.001.ptx"], "set_pattern=.*manifest="),
        ("mpo_dense", ["Coast/set1/set2.ptx"], "which one set"),
        ("mpo_sparse", ["Data/class6_set1_scan1.npy"], "gives no category"),
        ("mpo_sparse", ["Data/subclass1_set1.npy"], "gives no category"),
        ("mpo_sparse", ["urban/class0_set1_scan1.npy"], "folder says urban and its name coast"),
        ("mpo_sparse", ["Coast/set1.pcd", "Data/class0_set1_scan1.npy"], "count twice"),
        ("scan_folder", ["set 1/scan.pcd"], "which one set"),
        ("scan_folder", ["scan.pcd"], "<category>/<set>/"),
        ("scan_folder", ["Data/class0_set1_scan1.npy"], "use the config sparse or dense"),
        ("scan_folder", ["picture.png"], "holds no scan files"),
    ],
)
def test_nothing_is_guessed(touch, source, dataset, names, message):
    touch(*names)
    with pytest.raises(InputError, match=message):
        source(dataset)


def test_a_users_names_are_not_taken_for_mpos(touch, source):
    touch("ParkingIn/monday/class0_set01_scan1.npy", "Forest/set 7/a.npy", "class1/x/set2.npy")
    assert sets(source()) == ["class1/x", "Forest/set 7", "ParkingIn/monday"]


def test_one_name_in_several_spellings_is_one(touch, source):
    touch("Café/01/a.pcd", "Café/\uff11/b.pcd", "Café/01/c.pcd", "cafe\u0301 /2/a.pcd")
    assert sets(source()) == ["Café/01", "Café/2"]


def test_a_pattern_finds_the_set(touch, source):
    touch("Coast/c_12.001.ptx", "Coast/c_12.002.ptx", "Coast/c_3.001.ptx")
    for pattern in (r"_(\d+)\.", r"(c)_(?P<set>\d+)", r"(?<=_)\d+"):
        assert sets(source("mpo_dense", set_pattern=pattern)) == ["coast/3", "coast/12"]
    for pattern in (r"_(\d\d)\.", r"(x*)c"):
        with pytest.raises(InputError, match="finds no set in 'Coast/c_"):
            source("mpo_dense", set_pattern=pattern)


def test_a_pattern_that_makes_each_scan_a_set_meets_the_limit(touch, source, monkeypatch):
    monkeypatch.setattr(module, "MAX_SETS", 2)
    touch("a/1.pcd", "a/2.pcd", "a/3.pcd")
    with pytest.raises(InputError, match="a whole drive or place, not a scan"):
        source(set_pattern=r"\d+")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_second_link_to_a_scan_is_refused(tmp_path, touch, source, link):
    touch("a/1/x.pcd", "a/2/y.pcd")
    link(tmp_path / "a/1/x.pcd", tmp_path / "a/2/z.pcd")
    with pytest.raises(InputError, match=r"x.pcd: .* listed twice, in a/1 and in a/2 .*z.pcd"):
        source()


def test_a_link_to_a_simulated_scan_is_simulated(tmp_path, touch, source):
    touch("a/1/x.pcd", ".elsewhere/SIMULATED.txt", ".elsewhere/Coast/y.pcd")
    assert not source().simulated
    (tmp_path / "a/1/y.pcd").symlink_to(tmp_path / ".elsewhere/Coast/y.pcd")
    assert source().simulated


def test_a_file_that_a_manifest_lists_twice_is_refused(touch, source):
    touch("x.pcd")
    with pytest.raises(InputError, match="listed twice"):
        source(rows=["x.pcd,a,1", "./x.pcd,a,2"])


@pytest.mark.parametrize("link", ["b", "a/2", "a/1/y.pcd"])
def test_a_dangling_category_set_or_scan_is_an_error(tmp_path, touch, source, link):
    touch("a/1/x.pcd")
    (tmp_path / link).symlink_to("gone")
    with pytest.raises(InputError, match=f"{link}: is a link to gone, which does not exist"):
        source()


@pytest.mark.parametrize(
    ("dataset", "names", "message"),
    [
        ("scan_folder", ["a/1/x.pcd", "b/1/x.obj"], r"b: .* has no scans.*unknown suffix: 1"),
        ("scan_folder", ["a/1/x.pcd", "b/.keep"], "b: this category's folder has no scans"),
        ("mpo_dense", ["x/Coast/set1.ptx", "x/Urban/a.png", "x/Docs/a.pdf"], "Urban: .* no scans"),
    ],
)
def test_a_category_folder_without_scans_is_an_error(touch, source, dataset, names, message):
    touch(*names)
    with pytest.raises(InputError, match=message):
        source(dataset)


def test_what_is_passed_over_is_counted(tmp_path, touch, source):
    touch("a/1/x.pcd", "a/1/y.obj", "a/1/z.obj", "a/1/times.txt")
    touch("run/config.json", "run/dataset.json", "run/fold_0/model.npz")
    for found in (source(), source(rows=["a,hall,1"])):
        assert found.size == 1
        assert "unknown suffix: 2" in found.passed_over and "sidecar: 1" in found.passed_over


def test_a_scan_that_is_named_like_a_sidecar_is_kept(tmp_path, touch, source):
    touch("a/1/x.pcd")
    np.savetxt(tmp_path / "a/1/info_desk.txt", np.random.default_rng(0).normal(0, 9, (3000, 3)))
    assert files(source(), 0) == ["info_desk.txt", "x.pcd"]


def test_the_readers_options_are_settings(tmp_path, source):
    (tmp_path / "a/1").mkdir(parents=True)
    np.save(tmp_path / "a/1/x.npy", np.full((9, 4), 2000.0))
    (job,) = source(units="mm", intensity_max=4095).jobs(0)
    (scan,) = job.scans()
    assert (scan.xyz[0].tolist(), scan.intensity_limits) == ([2, 2, 2], (0, 4095))
    with pytest.raises(InputError, match=r"data\.units cannot be 'yd'"):
        source(units="yd")


def test_a_manifest_for_mpo_must_use_its_categories(touch, source):
    touch("x.pcd")
    assert sets(source("mpo_sparse", ["x.pcd,Parking In,1"])) == ["indoor_parking/1"]
    with pytest.raises(InputError, match="'hall' is not one of MPO's"):
        source("mpo_sparse", ["x.pcd,hall,1"])


def test_the_identity_follows_the_files(tmp_path, touch, source):
    name = "class0_set01_scan001.npy"
    depth, reflectance = (tmp_path / "Data" / kind / name for kind in ("Depth", "Reflectance"))
    touch(depth, reflectance, ".other")
    seen = [source("mpo_dense").identity]
    touch("README.txt", "Data/preview.png")
    assert source("mpo_dense").identity == seen[0]
    reflectance.write_bytes(b"longer")
    seen.append(source("mpo_dense").identity)
    # Another scan of the same size and date, as two files of one archive are.
    before = depth.stat()
    (tmp_path / ".other").replace(depth)
    while (
        depth.stat().st_ctime_ns == before.st_ctime_ns
        or depth.stat().st_mtime_ns != before.st_mtime_ns
    ):
        os.utime(depth, ns=(before.st_atime_ns, before.st_mtime_ns))
    seen.append(source("mpo_dense").identity)
    assert len(set(seen)) == 3
