import json
import os
import shutil
import socket
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import mpo_jax
from mpo_jax.plugins import run_plugin
from mpo_jax.progress import Progress
from mpo_jax.training.hosts import is_loopback, join


class Kill(BaseException):
    pass


class KillAt(Progress):
    def __init__(self, text):
        self.text, self.notes = text, []

    def note(self, text):
        self.notes.append(text)
        if self.text in text:
            raise Kill


# Adam would magnify the rounding of a gradient near 0 into a whole step.
DESCENT = {"train.optimizer": "sgd", "train.learning_rate": 0.02}
ON_A_CPU = pytest.mark.skipif(
    jax.default_backend() != "cpu", reason="it compares this process with others on a CPU"
)


def as_flags(changes):
    return [f"--config.{key}={value}" for key, value in changes.items()]


def weights(folder):
    with np.load(f"{folder}/model.npz") as arrays:
        return {name: arrays[name] for name in arrays if name.startswith("variables/")}


def assert_same_training(one, other, untrained):
    """Each array differs by under a thousandth of the way that training has moved it."""
    one, other, untrained = map(weights, (one, other, untrained))
    moved = {name: np.linalg.norm(one[name] - untrained[name]) for name in one}
    assert max(moved.values()) > 0.01
    for name in one:
        assert np.linalg.norm(one[name] - other[name]) < 1e-3 * moved[name] + 1e-6, name


@pytest.mark.slow
def test_a_killed_process_resumes_to_the_same_result(start, wait_for, history, capfd):
    flags = ("--config.train.max_epochs=25", "--config.train.patience=25")
    killed = start("--workdir=killed", *flags)
    wait_for("killed/fold_0/metrics.jsonl", killed)
    killed.kill()
    killed.wait()
    assert not Path("killed/results.json").exists()

    # What a kill leaves in the middle of a save, and of removing the checkpoint before.
    Path("killed/fold_0/checkpoints/0/arrays").mkdir(parents=True)
    Path("killed/fold_0/checkpoints/9.orbax-checkpoint-tmp").mkdir(exist_ok=True)
    Path("killed/fold_0/.partial-0.npz").touch()
    again, alone = start("--workdir=killed", *flags), start("--workdir=alone", *flags)
    assert (again.wait(), alone.wait()) == (0, 0)
    assert "resuming after epoch" in capfd.readouterr().err
    assert history("killed/fold_0") == history("alone/fold_0")
    np.testing.assert_equal(weights("killed/fold_0"), weights("alone/fold_0"))
    assert [path.name for path in Path("killed/fold_0/checkpoints").iterdir()] == ["25"]
    assert not list(Path("killed").rglob(".partial*"))


def test_a_kill_after_the_last_epoch_repeats_no_training(tiny):
    first = mpo_jax.train(tiny(), "run")
    for name in ("fold_0/result.json", "fold_0/model.npz", "results.json"):
        Path("run", name).unlink()
    again = mpo_jax.train(tiny(), "run", progress=KillAt("loss"))
    assert again["confusion"] == first["confusion"]


def test_a_damaged_checkpoint_is_named_and_left_alone(tiny):
    with pytest.raises(Kill):
        mpo_jax.train(tiny(), "run", progress=KillAt("epoch   1"))
    with pytest.raises(mpo_jax.InputError, match="no finished fold; run its training again"):
        mpo_jax.load("run")
    shutil.rmtree("run/fold_0/checkpoints/1/arrays")
    with pytest.raises(mpo_jax.InputError, match="checkpoints/1: the checkpoint is damaged"):
        mpo_jax.train(tiny(), "run")
    assert Path("run/fold_0/checkpoints/1/log").exists()


@pytest.mark.slow
def test_two_folds_started_at_once_both_arrive(start):
    processes = [start("--workdir=run", f"--fold={k}") for k in (0, 1)]
    assert [process.wait() for process in processes] == [0, 0]
    folds = json.loads(Path("run/results.json").read_text())["folds"]
    assert [fold["fold"] for fold in folds] == [0, 1]


@ON_A_CPU
@pytest.mark.parametrize(("own", "fold"), [(False, "0"), (True, "0"), (False, "all")])
@pytest.mark.slow
def test_several_devices_give_the_result_of_one(start, tiny, example, own, fold):
    """One fold shards each batch over two devices, batch norm too. Four folds take one each."""
    changes = DESCENT | ({"model.name": "mine"} if own else {})
    flags = ("--plugin=mine.py", "--workdir=several", f"--fold={fold}", *as_flags(changes))
    several = start(*flags, JAX_NUM_CPU_DEVICES="2")
    run_plugin("mine.py")
    mpo_jax.train(tiny(changes), "one")
    mpo_jax.train(tiny(changes | {"train.learning_rate": 0}), "untrained")
    assert several.wait() == 0
    assert_same_training("one/fold_0", "several/fold_0", "untrained/fold_0")


def listening(process):
    """The addresses at which a process accepts TCP connections, as Linux spells them."""
    sockets = {
        os.path.realpath(link).rpartition("/")[2]
        for link in Path(f"/proc/{process.pid}/fd").iterdir()
    }
    tables = (table.read_text() for table in Path("/proc/net").glob("tcp*"))
    rows = (line.split() for table in tables for line in table.splitlines()[1:])
    return [row[1][:-5] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


def test_hosts_on_one_machine_are_refused_if_they_would_listen_on_the_network(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "192.0.2.1")
    monkeypatch.setattr("jax.distributed.initialize", lambda *_, **__: pytest.fail("it listens"))
    for coordinator in ("127.0.0.1:1", "localhost:1", "[::1]:1"):
        with pytest.raises(mpo_jax.InputError, match="would also listen on the network"):
            join(coordinator, 2, 0)


@ON_A_CPU
@pytest.mark.skipif(not is_loopback(socket.gethostname()), reason="the product refuses this here")
@pytest.mark.slow
def test_two_hosts_resume_after_a_kill_to_the_result_of_one(start, tiny, wait_for, history):
    changes = DESCENT | {"train.max_epochs": 6}

    def hosts():
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"--coordinator=127.0.0.1:{free.getsockname()[1]}"
        flags = (address, "--processes=2", *as_flags(changes))
        return [start(*flags, f"--process={k}", f"--workdir=host{k}") for k in (0, 1)]

    leader, helper = hosts()
    wait_for("host0/fold_0/metrics.jsonl", leader)
    if sys.platform == "linux":
        addresses = listening(leader) + listening(helper)
        assert len(addresses) >= 3  # The coordinator, and Gloo in each process.
        assert all(address.endswith(("7F", "0" * 24 + "01000000")) for address in addresses)
    helper.kill()
    assert leader.wait() != 0
    assert [process.wait() for process in hosts()] == [0, 0]

    mpo_jax.train(tiny(changes), "one")
    mpo_jax.train(tiny(changes | {"train.learning_rate": 0}), "untrained")
    assert not Path("host1").exists()
    for ours, alone in zip(history("host0/fold_0"), history("one/fold_0"), strict=True):
        assert ours == pytest.approx(alone, abs=1e-4)
    assert_same_training("one/fold_0", "host0/fold_0", "untrained/fold_0")
