import errno
import os
import subprocess
import sys
from pathlib import Path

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


def test_old_and_new_files_of_one_result_never_meet(tmp_path, monkeypatch):
    paths, seen, replace = [tmp_path / name for name in "abc"], [], Path.replace

    def watched(partial, path):
        seen.append([path.read_text() for path in paths if path.exists()])
        replace(partial, path)

    for path in paths:
        path.write_text("old")
    monkeypatch.setattr(Path, "replace", watched)
    with storage.replacing_together(paths) as partials:
        for partial in partials:
            partial.write_text("new")
    assert seen == [["old"], ["new"], ["new", "new"]]


def test_only_the_files_of_dead_writers_are_cleared_away(tmp_path):
    program = """
import pathlib, sys
from mpo_jax.storage import replacing
with replacing(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text(sys.argv[1][-4:])
    print(flush=True)
    input()
"""
    options = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "cwd": Path(__file__).parents[1],
    }
    with (
        subprocess.Popen([sys.executable, "-c", program, tmp_path / "live"], **options) as live,
        subprocess.Popen([sys.executable, "-c", program, tmp_path / "dead"], **options) as dead,
    ):
        assert live.stdout.readline() and dead.stdout.readline()
        dead.kill()
        dead.wait()
        others = {"0000000000-1-00000000": "stale", f"0000000000-{dead.pid}-00000000": "remote"}
        for name, text in (others | {"notes": "foreign"}).items():
            (file := tmp_path / f".partial-{name}").write_text(text)
            if text != "remote":
                os.utime(file, (0, 0))
        storage.write_text(tmp_path / "next", "next")
        live.communicate(b"\n")
    assert live.returncode == 0
    assert {file.read_text() for file in tmp_path.iterdir()} == {
        "live",
        "next",
        "remote",
        "foreign",
    }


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
