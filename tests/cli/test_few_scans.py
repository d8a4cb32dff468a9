import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import jax
import numpy as np
import pytest

import mpo_jax
from mpo_jax.cli.few_scans import are_few, quickly_compiled
from mpo_jax.models.classifiers import NetworkClassifier

pytestmark = pytest.mark.filterwarnings("ignore:this model was trained on simulated")


def python(*words, **variables):
    usual = {key: value for key, value in os.environ.items() if key != "XLA_FLAGS"}
    command, root = [sys.executable, *map(str, words)], Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, env=usual | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_many_files_a_large_one_and_a_recording_are_not_few(tmp_path):
    files = [tmp_path / f"{number}.bin" for number in range(21)]
    assert are_few(files[:20]) and not are_few(files)
    assert not are_few([tmp_path / "drive.bag"])
    with files[0].open("wb") as file:
        file.truncate(100_000_000)
    assert not are_few(files[:1])


def test_one_file_gets_the_answer_of_the_library(sweep, tmp_path):
    np.save(scan := tmp_path / "scan.npy", sweep("urban"))
    output = tmp_path / "out.jsonl"
    python("main.py", "predict", scan, f"--output={output}", XDG_CACHE_HOME=str(tmp_path))
    row, wanted = json.loads(output.read_text("utf-8")), mpo_jax.load().predict(scan)
    assert row["category"] == wanted.label
    assert row["probability"] == pytest.approx(wanted.probabilities.max(), abs=1e-4)


@pytest.mark.parametrize(
    ("version", "given"), [("0.10.2", {"XLA_FLAGS": "mine"}), ("0.12.2", {}), ("1.0.10", {})]
)
def test_xla_gets_no_flag_over_the_users_or_that_it_may_not_know(version, given):
    program = f"""
import os, jaxlib
from mpo_jax.cli import few_scans
jaxlib.__version__ = {version!r}
few_scans.set_up_process()
print(os.environ.get("XLA_FLAGS"))
"""
    assert python("-c", program, **given) == f"{given.get('XLA_FLAGS')}\n"


def test_the_first_compilation_starts_the_network_on_another_thread(two_way_model, monkeypatch):
    threads = []
    monkeypatch.setattr(
        NetworkClassifier, "answer", lambda *_: threads.append(threading.current_thread())
    )
    with quickly_compiled(mpo_jax.load(two_way_model)):
        pass
    jax.jit(lambda x: x + 1)(0)
    assert not threads
    with quickly_compiled(mpo_jax.load(two_way_model)):
        jax.jit(lambda x: x + 2)(0)
        jax.jit(lambda x: x + 3)(0)
    assert len(threads) == 1 and threads[0] is not threading.current_thread()


def test_xla_gets_no_flag_where_a_plugin_may_bring_a_gpu(tmp_path):
    (tmp_path / "jax_plugins").mkdir()
    program = f"""
import os, sys, jaxlib
from mpo_jax.cli import few_scans
sys.path.append({str(tmp_path)!r})
jaxlib.__version__ = "0.10.2"
few_scans.set_up_process()
print(os.environ.get("XLA_FLAGS"))
"""
    assert python("-c", program) == "None\n"


@pytest.mark.parametrize(("backend", "optimised"), [("cpu", False), ("gpu", True)])
def test_only_a_cpu_gets_unoptimised_code(monkeypatch, backend, optimised):
    model = mpo_jax.load()
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    with quickly_compiled(model) as quick:
        assert quick.network.optimised == optimised
