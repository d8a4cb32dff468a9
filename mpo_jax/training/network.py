"""The training loop of a network, with early stopping."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator

import flax.linen as nn
import jax
import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.models.layers import on_cpu
from mpo_jax.progress import SILENT, Progress
from mpo_jax.training import steps
from mpo_jax.training.settings import TrainSettings
from mpo_jax.training.steps import Batches, TrainState, Variables

# The most work in one compiled call. On a CPU it is about a second, for progress and Ctrl-C.
_PIXELS_A_CALL_ON_CPU = 1 << 24
_STEPS_A_CALL = 512

_WARM_UP = 0.05


@dataclasses.dataclass(frozen=True)
class Training:
    """All that a training needs to go on. Randomness follows from the seed and the epoch.

    Attributes:
      state: The latest weights and the optimizer's moments.
      best: The variables with the least validation loss so far; under a schedule, the latest.
      history: A record of each finished epoch.
    """

    state: TrainState
    best: Variables
    history: tuple[dict[str, float], ...] = ()

    def best_epoch(self, settings: TrainSettings) -> int:
        """The epoch of `best`, from 1; 0 before the first."""
        losses = [record["validation_loss"] for record in self.history]
        return (
            int(np.argmin(losses)) + 1
            if losses and settings.schedule == "constant"
            else len(losses)
        )

    def is_over(self, settings: TrainSettings) -> bool:
        """Whether patience or the epochs have run out."""
        end = min(settings.max_epochs, self.best_epoch(settings) + settings.patience)
        return len(self.history) >= end


class Trainer:
    """Trains and runs a network on rows of one dataset, which stays on the devices.

    Args:
      network: A module from images, and whether it is training, to scores.
      settings: The optimizer, the batch size and when to stop.
      images: (N, rows, columns, channels) float32.
      labels: (N,) categories from 0.
      seed: Seeds the weights, the order of the scans, augmentation and dropout.
    """

    def __init__(
        self,
        network: nn.Module,
        settings: TrainSettings,
        images: np.ndarray,
        labels: np.ndarray,
        seed: int = 0,
    ) -> None:
        self.network, self._settings, self._seed, self._labels = network, settings, seed, labels
        self._data = steps.replicate((images, labels.astype(np.int32)))
        self._shape = images.shape[1:]
        self._batch_size = min(settings.batch_size, len(labels))
        # When to stop does not change the compiled code, so it must not change its cache key.
        self._compiled = dataclasses.replace(settings, max_epochs=1, patience=1)
        self._init_key, self._step_key = jax.random.split(jax.random.key(seed))

    def start(self) -> Training:
        """A training before its first step."""
        state = steps.create_train_state(self.network, self._compiled, self._shape, self._init_key)
        return Training(state, _copy(state.variables))

    def epochs(
        self,
        training: Training,
        train_rows: np.ndarray,
        validation_rows: np.ndarray,
        progress: Progress = SILENT,
    ) -> Iterator[Training]:
        """Yields the training after each epoch until it is over. The next overwrites its state."""
        while not training.is_over(self._settings):
            started, epoch = time.perf_counter(), len(training.history) + 1
            with progress.task(f"epoch {epoch}", len(train_rows), "scan") as advance:
                state, (loss, correct) = self._epoch(training.state, train_rows, epoch, advance)
            validation_loss, validation_ccr = self._evaluate(state.variables, validation_rows)
            if not math.isfinite(loss + validation_loss):
                raise InputError(
                    f"the loss is not finite in epoch {epoch}; lower train.learning_rate "
                    f"from {self._settings.learning_rate:g}"
                )
            record = {
                "epoch": epoch,
                "train_loss": float(loss) / len(train_rows),
                "train_ccr": 100 * float(correct) / len(train_rows),
                "validation_loss": validation_loss,
                "validation_ccr": validation_ccr,
                "seconds": round(time.perf_counter() - started, 3),
            }
            training = Training(state, training.best, (*training.history, record))
            if training.best_epoch(self._settings) == epoch:
                training = dataclasses.replace(training, best=_copy(state.variables))
            yield training

    def scores(self, variables: Variables, rows: np.ndarray) -> np.ndarray:
        """(len(rows), categories) scores before the softmax."""
        variables = steps.replicate(variables)
        parts = [np.empty((0, self.network.categories), np.float32)]
        with jax.set_mesh(steps.device_mesh()):
            for batches in self._batches(rows):
                scores = steps.score_batches(self.network, variables, self._data[0], batches)
                parts.append(np.asarray(scores)[batches.weights > 0])
        return np.concatenate(parts)

    def _epoch(
        self, state: TrainState, rows: np.ndarray, epoch: int, advance: Callable[[int], object]
    ) -> tuple[TrainState, np.ndarray]:
        order = np.random.default_rng([self._seed, epoch]).permutation(rows)
        length = math.ceil(len(rows) / self._batch_size)
        step = (epoch - 1) * length
        state, key = steps.replicate((state, self._step_key))
        totals = np.zeros(2)
        with jax.set_mesh(steps.device_mesh()):
            for batches in self._batches(order):
                if self._settings.schedule == "cosine":
                    numbers = step + np.arange(len(batches.rates))
                    rates = cosine_rates((numbers + 0.5) / (length * self._settings.max_epochs))
                    batches = batches._replace(rates=rates)
                state, sums = steps.train_batches(
                    self.network, self._compiled, state, *self._data, batches, key, step
                )
                step += batches.count
                totals += np.asarray(sums)
                advance(int(batches.weights.sum()))
        return state, totals

    def _evaluate(self, variables: Variables, rows: np.ndarray) -> tuple[float, float]:
        scores, labels = self.scores(variables, rows).astype(np.float64), self._labels[rows]
        with np.errstate(invalid="ignore"):  # The caller reports a loss that is not finite.
            losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(rows)), labels]
        return float(losses.mean()), float(100 * np.mean(scores.argmax(axis=1) == labels))

    def _batches(self, rows: np.ndarray) -> Iterator[Batches]:
        """Each row once. Batches are padded to full size, and to a multiple of the devices."""
        size, capacity = self._batch_size, _STEPS_A_CALL
        if on_cpu():
            capacity = min(capacity, 1 + _PIXELS_A_CALL_ON_CPU // (size * math.prod(self._shape)))
        width = size + -size % jax.local_device_count()
        places = np.arange(capacity)[:, None] * size + np.arange(width)
        for start in range(0, len(rows), capacity * size):
            used = (start + places < len(rows)) & (np.arange(width) < size)
            padded = rows.take(start + places, mode="wrap").astype(np.int32)
            rates = np.ones(capacity, np.float32)
            yield Batches(padded, used.astype(np.float32), rates, int(used[:, 0].sum()))


def cosine_rates(done: np.ndarray) -> np.ndarray:
    """The share of the learning rate, once so much of the training is done: 0 to 1."""
    return (np.minimum(done / _WARM_UP, 1) * (1 + np.cos(np.pi * done)) / 2).astype(np.float32)


@jax.jit
def _copy(variables: Variables) -> Variables:
    """Each step overwrites its state in place, so what is kept must be a copy."""
    return jax.tree.map(jax.numpy.copy, variables)
