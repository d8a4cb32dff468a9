"""Convolutions in bfloat16 on a CPU, against float32 and NumPy."""

import flax.linen as nn
import jax
import ml_dtypes
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from numpy.lib.stride_tricks import sliding_window_view

from mpo_jax.models.cnn import CNN
from mpo_jax.models.fast import bfloat16, operations
from mpo_jax.models.fast.forward import forward
from mpo_jax.models.train_settings import TrainSettings
from mpo_jax.training.loader import DataLoader
from mpo_jax.training.network import Trainer
from tests.networks import random_weights

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="the forms for a CPU")


def by_numpy(x, kernel, dtype):
    x, kernel = (array.astype(dtype).astype(float) for array in (x, kernel))
    return np.einsum("nrcdij,ijdf->nrcf", sliding_window_view(x, kernel.shape[:2], (1, 2)), kernel)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((3, 3, 16, 20), ml_dtypes.bfloat16),
        ((2, 5, 16, 16), ml_dtypes.bfloat16),
        ((3, 3, 8, 16), np.float32),
        ((1, 1, 16, 16), np.float32),
    ],
)
def test_only_the_factors_are_rounded_and_only_in_a_wide_convolution(shape, dtype):
    rng = np.random.default_rng(0)
    x, kernel = (rng.standard_normal(s, np.float32) for s in [(2, 5, 7, shape[2]), shape])
    got = jax.jit(bfloat16.conv, static_argnums=2)(x, kernel, "VALID")
    np.testing.assert_allclose(got, by_numpy(x, kernel, dtype), atol=1e-4)


class Wide(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.tanh(nn.Conv(16, (3, 3))(x))
        x = nn.tanh(nn.Conv(16, (2, 3), padding=((3, 0), (1, 2)))(x))
        return nn.Conv(16, (3, 3), padding="CIRCULAR")(x).mean(axis=(1, 2))


@pytest.mark.parametrize(("network", "error"), [(Wide(), 0.005), (CNN(6, dropout=0), 0.1)])
def test_the_gradient_is_near_that_of_plain_flax(network, error):
    """The CNN's is further off, since rounding changes which pixel wins a close pool."""
    x = np.random.default_rng(0).random((4, 16, 32, 1), np.float32)
    variables = random_weights(network, x.shape[1:])

    def gradient(apply, **options):
        grads = jax.jit(jax.grad(lambda v: apply(network, v, x, True, **options)[:, 0].sum()))
        return ravel_pytree(grads(variables))[0]

    rounded, plain = gradient(forward, by_image=True, conv=bfloat16.conv), gradient(nn.Module.apply)
    assert 1e-4 < np.linalg.norm(rounded - plain) / np.linalg.norm(plain) < error


def test_training_rounds_only_if_asked_and_on_a_cpu_that_gains(monkeypatch):
    calls, rows = [], np.arange(4)
    monkeypatch.setattr(bfloat16, "conv", lambda *args: calls.append(1) or operations.conv(*args))
    loader = DataLoader(np.ones((4, 4, 4, 1), np.float32), rows)
    for precision, is_native in ("float32", True), ("bfloat16", False), ("bfloat16", True):
        assert not calls
        monkeypatch.setattr(bfloat16, "is_native", lambda is_native=is_native: is_native)
        settings = TrainSettings(precision=precision, augment=False, smoothing=is_native / 10)
        trainer = Trainer(CNN(4, width=4), settings, loader)
        trainer.run_epoch(trainer.start().state, rows, 1, lambda scans: None)
    assert calls
