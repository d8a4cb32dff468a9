import errno

import numpy as np
import pytest

from mpo_jax import InputError, storage


def test_a_failed_write_keeps_the_old_file_and_names_it(tmp_path):
    def rows():
        yield ["new"]
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "table.csv").write_text("old")
    with pytest.raises(OSError, match=r"table\.csv"):
        storage.write_csv(path, ["name"], rows())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    storage.write_csv(tmp_path / "t.csv", ["a", "b", "c"], [["=1+1", -2, 'x,"y"']])
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == '\'=1+1,-2,"x,""y"""'


def test_pickled_arrays_are_refused(tmp_path):
    np.savez(tmp_path / "model.npz", weights=np.array([print], object))
    with pytest.raises(InputError, match=r"model\.npz"):
        storage.read_arrays(tmp_path / "model.npz")


@pytest.mark.parametrize(("text", "cause"), [('{"format": 2}', "later release"), ("{", "damaged")])
def test_a_stored_file_must_have_a_known_format(tmp_path, text, cause):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        storage.read_json(tmp_path / "config.json", 1)
