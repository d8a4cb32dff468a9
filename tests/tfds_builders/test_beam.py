"""No port is opened: the workers are threads of this process."""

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
    workers, both, write = set(), threading.Barrier(2), ShardWriter._write

    def meeting(*arguments):
        if threading.get_ident() not in workers:
            workers.add(threading.get_ident())
            both.wait(20)
        return write(*arguments)

    monkeypatch.setattr(ShardWriter, "_write", meeting)
    command = ["prepare", "--config=sparse", f"--config.data.path={raw}"]
    assert run([*command, "--beam=--direct_num_workers=2"]) == 0
    assert len(workers) == 2
    assert_equal(MpoSparse(path=raw), serial)


@pytest.mark.parametrize(
    "option",
    [
        "--direct_running_mode=multi_processing",
        "--direct_running_mode=multi_threading",
        "--runner=PrismRunner",
    ],
)
def test_a_local_mode_that_would_open_a_port_is_refused(raw, capsys, monkeypatch, option):
    monkeypatch.setattr("apache_beam.Pipeline", None)
    assert run(["prepare", "--config=sparse", f"--config.data.path={raw}", f"--beam={option}"]) == 2
    assert "listens on every network interface" in capsys.readouterr().err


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
