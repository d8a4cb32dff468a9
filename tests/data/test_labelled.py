import pytest

from mpo_jax.data.labelled import list_labelled
from mpo_jax.errors import InputError

MPO = ("Coast", "Forest", "ParkingIn", "ParkingOut", "Residential", "Urban")


def sizes(path):
    return {"/".join(key): len(own) for key, own in list_labelled(path).sets().items()}


def test_any_number_of_sets_will_do_and_loose_files_make_one(tmp_path, touch):
    touch("hall/a.pcd", "hall/b.pcd", "yard/10/a.pcd", "yard/9/a.pcd", "yard/9/b.pcd")
    assert list(sizes(tmp_path).items()) == [("hall/hall", 2), ("yard/9", 2), ("yard/10", 1)]


def test_a_file_is_a_manifest(tmp_path, touch):
    touch("a.pcd")
    (tmp_path / "m.csv").write_text("path,category,set\na.pcd,hall,mon\n")
    assert sizes(tmp_path / "m.csv") == {"hall/mon": 1}
    with pytest.raises(InputError, match="no such folder or manifest"):
        sizes(tmp_path / "gone")


def test_mpos_layouts_are_recognized(tmp_path, touch):
    touch("one/Data/class2_set001_scan00001.npy", *(f"two/{name}/x.1.ptx" for name in MPO))
    assert sizes(tmp_path / "one") == {"indoor_parking/set01": 1}
    assert list_labelled(tmp_path / "two").categories[2:4] == ("indoor_parking", "outdoor_parking")
    touch("two/Mine/x.pcd")
    assert "Mine" in list_labelled(tmp_path / "two").categories
