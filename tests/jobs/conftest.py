import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest

import mpo_jax
from mpo_jax.models import registry, train_settings

ROOT = Path(__file__).resolve().parents[2]
TINY = {
    "data.sets": 4,
    "data.scans_per_set": 3,
    "data.rays": "32,96",
    "data.shape": "16,32",
    "train.batch_size": 16,
    "train.learning_rate": 1e-3,
    "train.max_epochs": 3,
}


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("experiments")


@pytest.fixture(autouse=True)
def _private_folders(shared_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(shared_folder / "tfds"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_folder / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tiny():
    """A config of 72 small simulated scans, with changes."""
    return lambda changes=(): mpo_jax.get_config("sim_sparse", TINY | dict(changes))


@pytest.fixture
def example():
    """Writes the manual's mine.py, and gives its commands. What it registers is then forgotten."""
    page = (ROOT / "docs/extending.md").read_text()
    code, commands = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    Path("mine.py").write_text(code)
    parts = (train_settings.LOSSES, train_settings.AUGMENTATIONS, train_settings.OPTIMIZERS)
    with contextlib.ExitStack() as stack:
        for table in (registry.METHODS, *parts):
            stack.enter_context(mock.patch.dict(table))
        yield [line.split()[1:] for line in commands.splitlines()]


@pytest.fixture
def tiny_flags():
    return ["--config=sim_sparse", *(f"--config.{key}={value}" for key, value in TINY.items())]


@pytest.fixture
def start(tiny_flags):
    """Starts main.py on the tiny config, in a process of its own."""
    started = []

    def run(*flags, **environment):
        command = [sys.executable, str(ROOT / "main.py"), *tiny_flags, *flags]
        environment = os.environ | {"JAX_PLATFORMS": "cpu"} | environment
        started.append(subprocess.Popen(command, env=environment))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def history():
    """A fold's metrics, less the times."""

    def read(folder):
        lines = Path(folder, "metrics.jsonl").read_text().splitlines()
        return [json.loads(line) | {"seconds": 0} for line in lines]

    return read


@pytest.fixture
def wait_for():
    def wait(path, process):
        while not Path(path).exists():
            assert process.poll() is None
            time.sleep(0.005)

    return wait
