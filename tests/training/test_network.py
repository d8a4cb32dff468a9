import dataclasses

import flax.linen as nn
import jax
import numpy as np
import pytest

from mpo_jax.arrays import aligned_empty
from mpo_jax.errors import InputError
from mpo_jax.models.registry import ModelSettings
from mpo_jax.models.train_settings import TrainSettings
from mpo_jax.training.loader import DataLoader
from mpo_jax.training.network import Checkpoint, Trainer
from mpo_jax.training.steps import schedule

RNG = np.random.default_rng(0)
LABELS = np.arange(30) % 3
IMAGES = (RNG.random((30, 3, 4, 1)) + np.eye(3)[LABELS][..., None, None]).astype(np.float32)
ROWS = np.arange(30)


class Linear(nn.Module):
    categories: int = 3

    @nn.compact
    def __call__(self, x, train=False):
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (12, 3))
        return x.reshape(len(x), -1).astype(kernel.dtype) @ kernel


@pytest.fixture(autouse=True)
def _exact_products():
    with jax.default_matmul_precision("highest"):
        yield


def trainer(stream=False, **settings):
    return Trainer(Linear(), TrainSettings(**settings), DataLoader(IMAGES, LABELS, stream=stream))


def kernel(variables):
    return np.array(variables["params"]["kernel"], np.float64)


def loss_and_gradient(weights, rows):
    x = IMAGES[rows].reshape(len(rows), -1)
    p = np.exp(x @ weights)
    p /= p.sum(axis=1, keepdims=True)
    truth = np.eye(3)[LABELS[rows]]
    return -np.log(p[truth > 0]).mean(), x.T @ (p - truth) / len(rows)


@pytest.mark.parametrize("optimizer", ["adamw", "adam_l2", "sgd"])
def test_steps_follow_the_optimizers_formula(optimizer):
    """The batch of 30 is padded from 23 scans, and the padding must not count."""
    rate, decay, rows = 0.01, 0.3, ROWS[:23]
    subject = trainer(
        optimizer=optimizer, learning_rate=rate, weight_decay=decay, max_epochs=3, augment=False
    )
    start = subject.start()
    weights, mean, square = kernel(start.best), 0, 0
    for t, training in enumerate(subject.epochs(start, rows, ROWS[23:]), 1):
        loss, gradient = loss_and_gradient(weights, rows)
        gradient += decay * weights * (optimizer != "adamw")
        if optimizer == "sgd":
            step = mean = 0.9 * mean + gradient
        else:
            mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
            step = mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
        weights = weights - rate * (step + decay * weights * (optimizer == "adamw"))
        np.testing.assert_allclose(kernel(training.state.variables), weights, atol=2e-6)
        assert training.history[-1]["train_loss"] == pytest.approx(loss, abs=1e-5)
        held_out = loss_and_gradient(weights, ROWS[23:])[0]
        assert training.history[-1]["validation_loss"] == pytest.approx(held_out, abs=1e-5)
    assert t == 3


def after_one_step(images=IMAGES, **settings):
    """The kernel before and after plain gradient descent on all scans, and the step's loss."""
    plain = {"optimizer": "sgd", "learning_rate": 1.0, "weight_decay": 0.0, "augment": False}
    subject = Trainer(Linear(), TrainSettings(**plain | settings), DataLoader(images, LABELS))
    before = kernel((start := subject.start()).best)
    after = next(subject.epochs(start, ROWS, ROWS))
    return before, kernel(after.state.variables), after.history[0]["train_loss"]


def test_smoothing_spreads_a_share_of_each_label_over_all_categories():
    before, after, loss = after_one_step(smoothing=0.3)
    x, targets = IMAGES.reshape(30, -1), 0.7 * np.eye(3)[LABELS] + 0.1
    p = np.exp(x @ before) / np.exp(x @ before).sum(axis=1, keepdims=True)
    assert loss == pytest.approx(-(targets * np.log(p)).sum() / 30, abs=1e-5)
    np.testing.assert_allclose(after, before - x.T @ (p - targets) / 30, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "rows", "columns"),
    [
        ({}, {1}, {0}),
        ({"augment": True}, {1}, {0, 1, 2, 3}),
        ({"distort": True}, {0, 1, 2}, {0, 1, 2, 3}),
    ],
    ids=["neither", "augment", "distort"],
)
def test_augmentation_turns_the_panorama_and_distortion_hides_sectors(settings, rows, columns):
    """Only a weight that has met the one lit pixel, or a hidden one, can change."""
    images = np.zeros_like(IMAGES)
    images[:, 1, 0] = 0.5
    before, after, _ = after_one_step(images, **settings)
    moved = np.nonzero((before != after).any(axis=1).reshape(3, 4))
    assert (set(moved[0]), set(moved[1])) == (rows, columns)


def test_dropout_draws_anew_at_each_step_and_only_in_training():
    images = 20 * np.tile(IMAGES, (1, 2, 2, 1))[:, :4]

    def losses(**fields):
        network = ModelSettings(width=2, **fields).network(3, None)
        settings = TrainSettings(learning_rate=0.0, augment=False, max_epochs=2)
        subject = Trainer(network, settings, DataLoader(images, LABELS))
        *_, last = subject.epochs(subject.start(), ROWS, ROWS)
        return [
            record[f"{role}_loss"] for role in ("train", "validation") for record in last.history
        ]

    first, second, tested, tested_again = losses()
    assert min(abs(first - second), abs(first - tested), abs(second - tested)) > 1e-3
    assert [tested_again, *losses(dropout=0.0)] == pytest.approx([tested] * 5, abs=1e-5)


@pytest.mark.parametrize("batch_size", [1, 7, 64])
def test_every_scan_is_scored_once_whatever_the_batch_size(batch_size):
    subject, rows = trainer(batch_size=batch_size), RNG.permutation(30)[:19]
    variables = subject.start().best
    wanted = IMAGES[rows].reshape(19, -1) @ kernel(variables)
    np.testing.assert_allclose(subject.logits(variables, rows), wanted, atol=1e-5)


def test_early_stopping_keeps_the_best_weights():
    wrong = np.where(ROWS < 20, LABELS, (LABELS + 1) % 3)  # So learning soon hurts validation.
    settings = TrainSettings(learning_rate=0.1, patience=4)
    subject = Trainer(Linear(), settings, DataLoader(IMAGES, wrong))
    seen = [
        (training, kernel(training.state.variables))
        for training in subject.epochs(subject.start(), ROWS[:20], ROWS[20:])
    ]
    last = seen[-1][0]
    best = np.argmin([record["validation_loss"] for record in last.history])
    assert len(seen) == best + 1 + 4
    np.testing.assert_array_equal(kernel(last.best), seen[best][1])


def test_a_schedule_runs_to_its_end_and_keeps_the_last_weights():
    settings = TrainSettings(schedule="cosine", learning_rate=2.0, max_epochs=20, patience=1)
    rising = Checkpoint(None, None, tuple({"validation_loss": n} for n in range(19)))
    assert (rising.is_over(settings), rising.best_epoch(settings)) == (False, 19)
    rates = 2 * schedule("cosine", np.array([0, 0.025, 0.5, 1]))
    np.testing.assert_allclose(rates, [0, 0.9985, 1, 0], atol=1e-4)


def test_streamed_data_trains_as_resident_data_does(monkeypatch):
    for name in ("_VALUES_A_CALL_ON_CPU", "_VALUES_A_CALL_STREAMED"):
        monkeypatch.setattr(f"mpo_jax.training.loader.{name}", 100)
    ends = []
    for stream in (False, True):
        subject = trainer(stream, batch_size=4, max_epochs=8, learning_rate=0.05)
        *_, last = subject.epochs(subject.start(), ROWS[:21], ROWS[21:])
        assert last.history[-1]["validation_ccr"] == 100
        ends.append(kernel(last.best))
    np.testing.assert_allclose(*ends, atol=1e-6)


def test_mixed_precision_keeps_float32_weights_and_learns_alike(monkeypatch):
    for module in ("loader", "steps"):  # As on an accelerator, where the weights are cast.
        monkeypatch.setattr(f"mpo_jax.training.{module}.on_cpu", lambda: False)
    ends = []
    for precision in ("float32", "bfloat16"):
        subject = trainer(precision=precision, max_epochs=10, learning_rate=0.02)
        *_, last = subject.epochs(subject.start(), ROWS[:21], ROWS[21:])
        assert last.best["params"]["kernel"].dtype == np.float32
        ends.append(kernel(last.best))
    assert 0 < np.abs(ends[0] - ends[1]).max() < 0.02


def test_a_loss_that_is_not_finite_names_the_remedy():
    subject = trainer(learning_rate=1e38)
    with pytest.raises(InputError, match=r"not finite in epoch \d+; lower train.learning_rate"):
        list(subject.epochs(subject.start(), ROWS[:20], ROWS[20:]))


def test_another_seed_gives_another_training():
    one = trainer()
    other = dataclasses.replace(one, seed=1)
    assert not np.allclose(kernel(one.start().best), kernel(other.start().best))


def test_a_cpu_holds_one_copy_of_the_data():
    images = aligned_empty((4, 8, 8, 1))
    batches = next(DataLoader(images, np.zeros(4), jax.devices("cpu")[:1]).batches(ROWS[:4], 2))
    assert batches.images.unsafe_buffer_pointer() == images.ctypes.data
