"""No port can be reached: workers are in this process, or on a network of their own."""

import os
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

from mpo_jax.cli.main import run
from tfds_builders import MpoSim, MpoSparse
from tfds_builders.shards import ShardWriter

pytest.importorskip("apache_beam")


def assert_equal(one, other):
    assert one.about == other.about
    assert one.info.splits.keys() == other.info.splits.keys()
    np.testing.assert_equal(*(list(builder.as_data_source("all")) for builder in (one, other)))
    names = [{file.name for file in Path(b.data_dir).iterdir()} for b in (one, other)]
    assert names[0] == names[1]


def test_two_workers_give_the_serial_result(raw, tmp_path, monkeypatch):
    (serial := MpoSparse(path=raw, data_dir=tmp_path / "serial")).download_and_prepare()
    workers, both, write_one = set(), threading.Barrier(2), ShardWriter.write_one

    def meeting(*arguments):
        if threading.get_ident() not in workers:
            workers.add(threading.get_ident())
            both.wait(60)
        return write_one(*arguments)

    monkeypatch.setattr(ShardWriter, "write_one", meeting)
    command = ["prepare", "--config=sparse", f"--config.data.path={raw}"]
    assert run([*command, "--beam=--direct_num_workers=2"]) == 0
    assert len(workers) == 2
    assert_equal(MpoSparse(path=raw), serial)


def test_two_worker_processes_give_the_serial_result(raw, tmp_path):
    private = "unshare --map-root-user --net sh -c 'ip link set lo up && exec \"$@\"' sh"
    if subprocess.run(f"{private} true", shell=True, capture_output=True).returncode:
        pytest.skip("no private network, and the runner listens on every interface")
    (serial := MpoSparse(path=raw, data_dir=tmp_path / "serial")).download_and_prepare()
    # Each worker notes its process number as it writes a set.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def note(event, given):\n"
        "    if event == 'os.rename' and str(given[1]).endswith('.receipt'):\n"
        "        os.write(1, b'worker %d\\n' % os.getpid())\n"
        "sys.addaudithook(note)\n"
    )
    command = ["main.py", "prepare", "--config=sparse", f"--config.data.path={raw}"]
    beam = "--beam=--direct_num_workers=2 --direct_running_mode=multi_processing"
    done = subprocess.run(
        [*shlex.split(private), sys.executable, *command, beam],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert len({line for line in done.stdout.splitlines() if line.startswith("worker ")}) == 2
    assert_equal(MpoSparse(path=raw), serial)


def test_a_failed_worker_gets_one_line(raw, capsys, monkeypatch):
    def fail(*_):
        raise RuntimeError("Traceback:\n  File ...\nModuleNotFoundError: No module named 'x'\n")

    monkeypatch.setattr("apache_beam.Pipeline.run", fail)
    assert run(["prepare", "--config=sparse", f"--config.data.path={raw}", "--beam"]) == 1
    assert capsys.readouterr().err.endswith("failed: ModuleNotFoundError: No module named 'x'\n")


def test_a_download_config_with_a_runner(tmp_path):
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    tiny = {"sets": 2, "scans_per_set": 2, "rays": (32, 64), "categories": "coast,urban"}
    serial, beam = MpoSim(data_dir=tmp_path / "serial", **tiny), MpoSim(**tiny)
    serial.download_and_prepare()
    beam.download_and_prepare(
        download_config=tfds.download.DownloadConfig(beam_runner=FnApiRunner())
    )
    assert_equal(beam, serial)


@pytest.mark.parametrize(
    ("options", "message"),
    [("", "scan00002.npy: truncated"), ("--runner=Nowhere", "Nowhere")],
)
def test_errors_are_still_one_line(raw, capsys, options, message):
    file = raw / "Data/class1_set003_scan00002.npy"
    file.write_bytes(file.read_bytes()[:999])
    assert (
        run(["prepare", "--config=sparse", f"--config.data.path={raw}", f"--beam={options}"]) == 2
    )
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not MpoSparse(path=raw).is_prepared()
