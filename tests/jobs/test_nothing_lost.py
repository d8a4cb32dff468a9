import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest

import mpo_jax
from mpo_jax.progress import Progress


class Kill(BaseException):
    pass


class KillAt(Progress):
    def __init__(self, text):
        self.text, self.notes = text, []

    def note(self, text):
        self.notes.append(text)
        if self.text in text:
            raise Kill


def assert_same_weights(one, other, atol=0):
    with np.load(f"{one}/model.npz") as a, np.load(f"{other}/model.npz") as b:
        for name in a:
            np.testing.assert_allclose(a[name], b[name], rtol=atol, atol=atol)


def test_a_killed_process_resumes_to_the_same_result(start, wait_for, history, capfd):
    flags = ("--config.train.max_epochs=25", "--config.train.patience=25")
    killed = start("--workdir=killed", *flags)
    wait_for("killed/fold_0/metrics.jsonl", killed)
    killed.kill()
    killed.wait()
    assert not Path("killed/results.json").exists()

    # What a kill in the middle of a save leaves.
    Path("killed/fold_0/checkpoints/9.orbax-checkpoint-tmp").mkdir(exist_ok=True)
    Path("killed/fold_0/.partial-0.npz").touch()
    again, alone = start("--workdir=killed", *flags), start("--workdir=alone", *flags)
    assert (again.wait(), alone.wait()) == (0, 0)
    assert "resuming after epoch" in capfd.readouterr().err
    assert history("killed/fold_0") == history("alone/fold_0")
    assert_same_weights("killed/fold_0", "alone/fold_0")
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


def test_two_folds_started_at_once_both_arrive(start):
    processes = [start("--workdir=run", f"--fold={k}") for k in (0, 1)]
    assert [process.wait() for process in processes] == [0, 0]
    folds = json.loads(Path("run/results.json").read_text())["folds"]
    assert [fold["fold"] for fold in folds] == [0, 1]


def test_several_devices_give_the_result_of_one(start, tiny):
    """One fold shards each batch over three devices. Four folds take a device each."""
    three = {"XLA_FLAGS": "--xla_force_host_platform_device_count=3"}
    sharded, spread = (
        start("--workdir=sharded", **three),
        start("--workdir=spread", "--fold=all", **three),
    )
    mpo_jax.train(tiny(), "one")
    assert (sharded.wait(), spread.wait()) == (0, 0)
    assert_same_weights("one/fold_0", "sharded/fold_0", atol=2e-3)
    assert_same_weights("one/fold_0", "spread/fold_0", atol=2e-3)


def test_two_hosts_resume_after_a_kill_to_the_result_of_one(start, tiny, wait_for, history):
    def hosts():
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"--coordinator=127.0.0.1:{free.getsockname()[1]}"
        flags = (address, "--processes=2", "--config.train.max_epochs=6")
        return [start(*flags, f"--process={k}", f"--workdir=host{k}") for k in (0, 1)]

    leader, helper = hosts()
    wait_for("host0/fold_0/metrics.jsonl", leader)
    helper.kill()
    assert leader.wait() != 0
    assert [process.wait() for process in hosts()] == [0, 0]

    mpo_jax.train(tiny({"train.max_epochs": 6}), "one")
    assert not Path("host1").exists()
    for ours, alone in zip(history("host0/fold_0"), history("one/fold_0"), strict=True):
        assert ours == pytest.approx(alone, abs=1e-3)
    assert_same_weights("host0/fold_0", "one/fold_0", atol=2e-3)
