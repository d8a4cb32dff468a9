"""The disk fills at each of a command's writes in turn."""

import errno
import itertools
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mpo_jax
from mpo_jax.cli.main import run


def files():
    return {str(file): file.read_bytes() for file in Path("out").rglob("*") if file.is_file()}


@pytest.fixture
def failures(monkeypatch, capsys):
    """Yields what lies in out/ after each failure, and ends once the command has succeeded."""

    def failures(*command):
        for allowed in itertools.count():
            written = itertools.count()

            def fsync(_, allowed=allowed, written=written):
                if next(written) >= allowed:
                    raise OSError(errno.ENOSPC, "No space left on device")

            with monkeypatch.context() as patch:
                patch.setattr(os, "fsync", fsync)
                status = run(command)
            last = capsys.readouterr().err.strip().rpartition("\n")[2]
            if status == 0:
                assert allowed
                return
            _, name, cause = last.split(": ")
            assert (status, cause) == (1, "No space left on device")
            assert name.startswith("out/") and ".partial" not in name + "".join(files())
            yield files()

    return failures


def test_a_comparison_is_all_old_or_all_new(tiny, failures):
    for name in "ab":
        mpo_jax.train(tiny({"model.name": "lbp", "data.categories": "coast,urban"}), name)
    assert run(["report", "a", "b", "--output=out/c.html"]) == 0
    old = files()
    Path("b").rename("c")
    assert all(left == old for left in failures("report", "a", "c", "--output=out/c.html"))
    assert [files()[name] != old[name] for name in old] == [True] * 3


def test_a_timeline_never_lies_beside_another_table(two_way_model, sweep, write_bag, failures):
    command = ["predict", f"--model={two_way_model}", "--output=out/p.csv"]
    for name in ("forest", "urban"):
        write_bag(Path(f"{name}.bag"), [("/points", k, sweep(name)) for k in (1, 2)])
    assert run([*command, "forest.bag"]) == 0
    old = files()
    states = list(failures(*command, "urban.bag"))
    assert (states[0], states[-1]) == (old, {"out/p.csv": files()["out/p.csv"]})
    assert all(state == old or len(state) == 1 for state in states)
    assert files().keys() == old.keys()


def test_explain_finishes_under_the_names_that_it_began(two_way_model, sweep, failures):
    np.save("a.npy", sweep("urban"))
    states = list(failures("explain", f"--model={two_way_model}", "a.npy", "--output=out"))
    assert [list(state) for state in states] == [[], ["out/a.npz"]]
    assert sorted(files()) == ["out/a.npz", "out/a.png"]


def test_a_simulated_folder_is_unfinished_only_while_scans_are_missing(tiny_flags, failures):
    sizes = ("sets=2", "scans_per_set=1", "categories=coast")
    command = ["simulate", *tiny_flags, *(f"--config.data.{s}" for s in sizes), "--output=out"]
    assert run(command) == 0
    whole = files()
    assert all(left == whole for left in failures(*command))
    next(Path("out/Coast").iterdir()).unlink()
    assert "out/.unfinished" in list(failures(*command))[-1]
    assert files() == whole


def test_a_checkpointer_names_its_folder_when_the_events_do_not_fit(tmp_path):
    from mpo_jax.runs.checkpoints import Checkpointer

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    checkpointer = Checkpointer(tmp_path)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        with pytest.raises(OSError, match="too large") as caught:
            checkpointer.close()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.filename == str(tmp_path)


def test_a_truncated_compilation_is_replaced(tmp_path):
    program = """
import os, pathlib, warnings
from mpo_jax.cli.startup import cache_compilations
cache_compilations()
import jax
double = jax.jit(lambda x: 2 * x)
double(1)
(entry,) = pathlib.Path("mpo-jax").glob("jit__lambda*")  # A GPU adds its tuning results.
for size in (200, 0):
    os.truncate(entry, size)
    jax.clear_caches()
    assert double(4) == 8 and entry.stat().st_size > 200
warnings.warn("still shown")
"""
    inherited = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    root = str(Path(mpo_jax.__file__).parents[1])
    environment = inherited | {"XDG_CACHE_HOME": str(tmp_path), "PYTHONPATH": root}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"still shown" in done.stderr and b"cache" not in done.stderr
