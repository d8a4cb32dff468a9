"""One fold on several cores."""

import dataclasses
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from mpo_jax.models.cnn import CNN
from mpo_jax.models.train_settings import OPTIMIZERS, TrainSettings
from mpo_jax.parallel import cores
from mpo_jax.training.loader import DataLoader
from mpo_jax.training.network import Trainer
from tests.networks import Residual

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="the forms for a CPU")

IMAGES = np.random.default_rng(0).random((40, 8, 16, 1), np.float32)
ROWS = np.arange(40)
SETTINGS = TrainSettings(optimizer="sgd", learning_rate=0.05, batch_size=32)


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr("mpo_jax.models.fast.by_image._PRODUCTS_A_PIECE", 1)


def trained(network, pool, settings=SETTINGS):
    loader = DataLoader(IMAGES, ROWS % 3)
    loader.pool = pool
    trainer = Trainer(network, settings, loader)
    state, sums = trainer.run_epoch(trainer.start().state, ROWS, 1, lambda scans: None)
    return jax.tree.leaves((state, sums, trainer.logits(state.variables, ROWS)))


@pytest.mark.parametrize(
    "network", [CNN(3, width=4), pytest.param(Residual(3), marks=pytest.mark.slow)]
)
def test_the_stages_train_as_one_compiled_call_does(network):
    staged, whole = trained(network, ThreadPoolExecutor(3)), trained(network, None)
    for got, wanted in zip(staged, whole, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)


class Small(nn.Module):
    watch: object = None

    @nn.compact
    def __call__(self, x, train):
        x = nn.Conv(3, (1, 1))(x)
        if self.watch and train:
            jax.debug.callback(self.watch, x)
        return x.mean(axis=(1, 2))


def test_an_optimizers_state_may_hold_a_constant_or_one_array_twice(monkeypatch):
    ones = jnp.ones(3)

    def update(grads, state, params):
        total, same, constant = state
        total = total + same + constant
        return grads, (total, total, ones)

    optimizer = optax.GradientTransformation(lambda params: (jnp.zeros(3),) * 3, update)
    monkeypatch.setitem(OPTIMIZERS, "odd", lambda learning_rate, weight_decay: optimizer)
    settings = dataclasses.replace(SETTINGS, optimizer="odd", batch_size=10)
    *_, total, same, constant, _, _ = trained(Small(), ThreadPoolExecutor(2), settings)
    # After each of the four steps, the total is 0, 1, 3 and 7.
    np.testing.assert_array_equal([total, same, constant, ones], np.tile([[7], [7], [1], [1]], 3))


def test_a_callback_in_a_network_runs_at_each_step():
    shapes = []
    trained(Small(lambda x: shapes.append(x.shape)), ThreadPoolExecutor(2))
    jax.effects_barrier()
    assert shapes == [(32, 8, 16, 3)] * 2


def test_the_pieces_of_a_batch_run_at_the_same_time():
    both, met = threading.Barrier(2), []

    class Meeting(ThreadPoolExecutor):
        def submit(self, work, *arguments):
            def meet():
                met.append(both.wait(20))
                return work(*arguments)

            return super().submit(meet)

    trained(CNN(3, width=4), Meeting(2))
    assert len(met) == 2 * 3 * 16  # Two batches: forward, backward and scored.


ON_TWO_DEVICES = """
import flax.linen as nn, jax.numpy as jnp, numpy as np
from mpo_jax.models.train_settings import TrainSettings
from mpo_jax.training.loader import DataLoader
from mpo_jax.training.network import Trainer

class Filled(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.Conv(1, (1, 1), kernel_init=nn.initializers.ones)(x)
        return jnp.concatenate([x, jnp.ones_like(x)], -1).mean(axis=(1, 2))

rows = np.arange(4)
loader = DataLoader(np.float32(rows).reshape(4, 1, 1, 1), rows % 2)
trainer = Trainer(Filled(), TrainSettings(), loader)
print(loader.mesh.size, trainer.logits(trainer.start().best, rows).astype(int).tolist())
"""


def test_several_devices_take_a_constant_in_the_shape_of_the_batch():
    command, root = [sys.executable, "-c", ON_TWO_DEVICES], Path(__file__).parents[2]
    settings = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    printed = subprocess.check_output(command, env=settings, cwd=root, text=True)
    assert printed == "2 [[0, 1], [1, 1], [2, 1], [3, 1]]\n"


DIGESTS = """
import hashlib, jax, numpy as np
from mpo_jax.models.cnn import CNN
from mpo_jax.models.polar import Polar
from mpo_jax.models.train_settings import TrainSettings
from mpo_jax.training.loader import DataLoader
from mpo_jax.training.network import Trainer
from tests.networks import Residual

rows = np.arange(64)
for network, shape, precision in [
    (CNN(3), (32, 384, 1), "float32"),
    (CNN(4), (32, 384, 1), "bfloat16"),
    (Polar(3), (64, 128, 3), "float32"),
    (Residual(3), (32, 384, 1), "float32"),
]:
    images = np.random.default_rng(0).random((64, *shape), np.float32)
    settings = TrainSettings(max_epochs=2, precision=precision)
    trainer = Trainer(network, settings, DataLoader(images, rows % 3))
    *_, last = trainer.epochs(trainer.start(), rows, rows)
    arrays = jax.tree.leaves(last.state)
    print(hashlib.sha256(b"".join(np.asarray(array).tobytes() for array in arrays)).hexdigest())
"""


@pytest.mark.slow
def test_the_weights_have_the_same_bits_on_one_core_and_on_many():
    """At full size, since XLA's routines split only large sums by the number of threads."""

    def digests(**settings):
        command, root = [sys.executable, "-c", DIGESTS], Path(__file__).parents[2]
        return subprocess.check_output(command, env=os.environ | settings, cwd=root).split()

    one = digests(PJRT_NPROC="1", LOKY_MAX_CPU_COUNT="1")
    assert len(set(one)) == 4
    assert digests(PJRT_NPROC="16") == one


def test_a_limit_on_the_cores_is_kept(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert cores() == 1
