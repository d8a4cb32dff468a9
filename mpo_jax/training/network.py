"""The training loop of a network, with early stopping."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.models.classifiers import Variables
from mpo_jax.models.train_settings import TrainSettings
from mpo_jax.progress import SILENT, Progress
from mpo_jax.training import steps
from mpo_jax.training.loader import DataLoader
from mpo_jax.training.steps import Recipe, TrainState


@dataclasses.dataclass(frozen=True)
class Checkpoint:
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
        return int(np.argmin(losses)) + 1 if losses and settings.stops_early else len(losses)

    def is_over(self, settings: TrainSettings) -> bool:
        """Whether patience or the epochs have run out."""
        end = min(settings.max_epochs, self.best_epoch(settings) + settings.patience)
        return len(self.history) >= end


@dataclasses.dataclass(frozen=True)
class Trainer:
    """Trains and runs a network on scans of one dataset. Threads may share it, a fold each.

    Attributes:
      network: A module from images, and whether it is training, to logits.
      settings: The optimizer, the batch size and when to stop.
      loader: The dataset, and the devices to use.
      seed: Seeds the weights, the order of the scans, augmentation and dropout.
      pretrained: Variables to start from, by their paths.
    """

    network: nn.Module
    settings: TrainSettings
    loader: DataLoader
    seed: int = 0
    pretrained: dict[tuple[str, ...], Any] = dataclasses.field(default_factory=dict)

    def start(self) -> Checkpoint:
        """A training before its first step."""
        recipe, shape = Recipe.of(self.network, self.settings), self.loader.images.shape[1:]
        state = steps.create_train_state(recipe, shape, self.seed, self.pretrained)
        return Checkpoint(state, _copy(state.variables))

    def epochs(
        self,
        latest: Checkpoint,
        train: np.ndarray,
        validation: np.ndarray,
        progress: Progress = SILENT,
    ) -> Iterator[Checkpoint]:
        """Trains on these indices, and yields after each epoch. The next overwrites the state."""
        while not latest.is_over(self.settings):
            started, epoch = time.perf_counter(), len(latest.history) + 1
            with progress.task(f"epoch {epoch}", len(train), "scan") as advance:
                state, (loss, hits) = self.run_epoch(latest.state, train, epoch, advance)
            validation_loss, validation_ccr = self._evaluate(state.variables, validation)
            if not math.isfinite(loss + validation_loss):
                raise InputError(
                    f"the loss is not finite in epoch {epoch}; lower train.learning_rate "
                    f"from {self.settings.learning_rate:g}"
                )
            record = {
                "epoch": epoch,
                "train_loss": float(loss) / len(train),
                "train_ccr": 100 * float(hits) / len(train),
                "validation_loss": validation_loss,
                "validation_ccr": validation_ccr,
                "seconds": round(time.perf_counter() - started, 3),
            }
            latest = Checkpoint(state, latest.best, (*latest.history, record))
            if latest.best_epoch(self.settings) == epoch:
                latest = dataclasses.replace(latest, best=_copy(state.variables))
            yield latest

    def run_epoch(
        self, state: TrainState, indices: np.ndarray, epoch: int, advance: Callable[[int], object]
    ) -> tuple[TrainState, np.ndarray]:
        """One pass over these scans. Returns the new state, with the summed loss and the hits."""
        recipe, loader = Recipe.of(self.network, self.settings), self.loader
        state = loader.replicate(state)
        order = np.random.default_rng([self.seed, epoch]).permutation(indices)
        length = math.ceil(len(indices) / self._batch_size)
        step, total = (epoch - 1) * length, float(length * self.settings.max_epochs)
        sums: list[jax.Array] = []
        with self.loader.sharding():
            for batches in self.loader.batches(order, self._batch_size):
                jax.block_until_ready(sums[-1:])  # The next piece is ready while this one runs.
                course = steps.Course(self.seed, self.settings.learning_rate, step, total)
                carry = state, loader.replicate(np.zeros(2, np.float32))
                state, part = steps.train_batches(recipe, carry, batches, course, loader.pool)
                step += batches.used
                sums.append(part)
                advance(int(batches.weights.sum()))
        return state, np.sum(jax.device_get(sums), axis=0, dtype=float)

    def logits(self, variables: Variables, indices: np.ndarray) -> np.ndarray:
        """(len(indices), categories)."""
        variables, parts = self.loader.replicate(variables), []
        with self.loader.sharding():
            for batches in self.loader.batches(indices, self._batch_size):
                logits = steps.batch_logits(self.network, variables, batches, self.loader.pool)
                parts.append(logits[batches.weights[: batches.used] > 0])
        return np.concatenate(parts)

    @property
    def _batch_size(self) -> int:
        return min(self.settings.batch_size, len(self.loader.labels))

    def _evaluate(self, variables: Variables, indices: np.ndarray) -> tuple[float, float]:
        """The cross-entropy, in float64 so that near ties pick the same epoch, and the CCR."""
        logits, labels = self.logits(variables, indices).astype(float), self.loader.labels[indices]
        with np.errstate(invalid="ignore"):  # The caller reports a loss that is not finite.
            losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(labels)), labels]
        return float(losses.mean()), float(100 * np.mean(logits.argmax(axis=1) == labels))


@jax.jit
def _copy(variables: Variables) -> Variables:
    """Each step overwrites its state in place, so what is kept must be a copy."""
    return jax.tree.map(jax.numpy.copy, variables)
