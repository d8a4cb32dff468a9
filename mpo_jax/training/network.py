"""The training loop of a network, with early stopping."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator

import flax.linen as nn
import jax
import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.models.fast.operations import on_cpu
from mpo_jax.parallel import cores, ordered_map
from mpo_jax.progress import SILENT, Progress
from mpo_jax.training import steps
from mpo_jax.training.batches import Feed
from mpo_jax.training.settings import TrainSettings
from mpo_jax.training.steps import TrainState, Variables

_WARM_UP = 0.05  # Of a cosine schedule.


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
        stops_early = settings.schedule == "constant"
        return int(np.argmin(losses)) + 1 if losses and stops_early else len(losses)

    def is_over(self, settings: TrainSettings) -> bool:
        """Whether patience or the epochs have run out."""
        end = min(settings.max_epochs, self.best_epoch(settings) + settings.patience)
        return len(self.history) >= end


@dataclasses.dataclass(frozen=True)
class Trainer:
    """Trains and runs a network on rows of one dataset. Threads may share it, a fold each.

    Attributes:
      network: A module from images, and whether it is training, to scores.
      settings: The optimizer, the batch size and when to stop.
      feed: The dataset, and the devices to use.
      seed: Seeds the weights, the order of the scans, augmentation and dropout.
    """

    network: nn.Module
    settings: TrainSettings
    feed: Feed
    seed: int = 0

    def start(self) -> Training:
        """A training before its first step."""
        shape = self.feed.images.shape[1:]
        state = steps.create_train_state(self.network, self.settings.compiled(), shape, self.seed)
        return Training(state, _copy(state.variables))

    def epochs(
        self,
        training: Training,
        train_rows: np.ndarray,
        validation_rows: np.ndarray,
        progress: Progress = SILENT,
    ) -> Iterator[Training]:
        """Yields the training after each epoch until it is over. The next overwrites its state."""
        while not training.is_over(self.settings):
            started, epoch = time.perf_counter(), len(training.history) + 1
            with progress.task(f"epoch {epoch}", len(train_rows), "scan") as advance:
                state, (loss, hits) = self.run_epoch(training.state, train_rows, epoch, advance)
            validation_loss, validation_ccr = self._evaluate(state.variables, validation_rows)
            if not math.isfinite(loss + validation_loss):
                raise InputError(
                    f"the loss is not finite in epoch {epoch}; lower train.learning_rate "
                    f"from {self.settings.learning_rate:g}"
                )
            record = {
                "epoch": epoch,
                "train_loss": float(loss) / len(train_rows),
                "train_ccr": 100 * float(hits) / len(train_rows),
                "validation_loss": validation_loss,
                "validation_ccr": validation_ccr,
                "seconds": round(time.perf_counter() - started, 3),
            }
            training = Training(state, training.best, (*training.history, record))
            if training.best_epoch(self.settings) == epoch:
                training = dataclasses.replace(training, best=_copy(state.variables))
            yield training

    def run_epoch(
        self, state: TrainState, rows: np.ndarray, epoch: int, advance: Callable[[int], object]
    ) -> tuple[TrainState, np.ndarray]:
        """One pass over the rows. Returns the new state, with the summed loss and the hits."""
        settings, state = self.settings, self.feed.replicate(state)
        order = np.random.default_rng([self.seed, epoch]).permutation(rows)
        length = math.ceil(len(rows) / self._batch_size)
        step = (epoch - 1) * length
        sums: list[jax.Array] = []
        with jax.set_mesh(self.feed.mesh):
            for images, batches in self.feed.batches(order, self._batch_size):
                done = (step + 0.5 + np.arange(len(batches.rates))) / (length * settings.max_epochs)
                batches.rates[:] = learning_rates(settings, done)
                jax.block_until_ready(sums[-1:])  # The next piece is ready while this one runs.
                state, part = steps.train_batches(
                    self.network, settings.compiled(), state, images, batches, self.seed, step
                )
                step += batches.count
                sums.append(part)
                advance(int(batches.weights.sum()))
        return state, np.sum(jax.device_get(sums), axis=0, dtype=float)

    def scores(self, variables: Variables, rows: np.ndarray) -> np.ndarray:
        """(len(rows), categories) scores before the softmax."""
        variables, size = self.feed.replicate(variables), self._batch_size

        def score(own: np.ndarray) -> np.ndarray:
            parts = [np.empty((0, self.network.categories), np.float32)]
            with jax.set_mesh(self.feed.mesh):
                for images, batches in self.feed.batches(own, size):
                    scores = steps.score_batches(self.network, variables, images, batches)
                    parts.append(np.asarray(scores)[batches.weights > 0])
            return np.concatenate(parts)

        if not on_cpu() or self.feed.mesh.size > 1 or len(rows) <= size:
            return score(rows)
        # A call keeps about one core busy, so each core gets a share of the batches.
        share = size * math.ceil(len(rows) / size / cores())
        shares = np.split(rows, range(share, len(rows), share))
        return np.concatenate(list(ordered_map(score, shares)))

    @property
    def _batch_size(self) -> int:
        return min(self.settings.batch_size, len(self.feed.labels))

    def _evaluate(self, variables: Variables, rows: np.ndarray) -> tuple[float, float]:
        scores, labels = self.scores(variables, rows).astype(np.float64), self.feed.labels[rows]
        with np.errstate(invalid="ignore"):  # The caller reports a loss that is not finite.
            losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(rows)), labels]
        return float(losses.mean()), float(100 * np.mean(scores.argmax(axis=1) == labels))


def learning_rates(settings: TrainSettings, done: np.ndarray) -> np.ndarray:
    """The learning rate once so much of `max_epochs` is done, from 0 to 1."""
    cosine = np.minimum(done / _WARM_UP, 1) * (1 + np.cos(np.pi * done)) / 2
    return settings.learning_rate * (
        cosine if settings.schedule == "cosine" else np.ones_like(done)
    )


@jax.jit
def _copy(variables: Variables) -> Variables:
    """Each step overwrites its state in place, so what is kept must be a copy."""
    return jax.tree.map(jax.numpy.copy, variables)
