"""The compiled parts of training a network, with each batch sharded over the current mesh."""

import dataclasses
import functools
from concurrent.futures import Executor
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import lax
from jax.sharding import PartitionSpec

from mpo_jax.geometry.augment import augment, distort
from mpo_jax.models.classifiers import Variables, init_variables
from mpo_jax.models.fast import bfloat16
from mpo_jax.models.fast.forward import forward
from mpo_jax.models.fast.operations import BATCH_AXIS, conv, on_cpu
from mpo_jax.models.train_settings import AUGMENTATIONS, LOSSES, OPTIMIZERS, Function, TrainSettings
from mpo_jax.training.loader import Batches
from mpo_jax.training.spread import WIDE, spread

_WARM_UP = 0.05  # Of a cosine schedule.


class TrainState(NamedTuple):
    """What a step changes."""

    variables: Variables
    optimizer: optax.OptState


Carry = tuple[TrainState, jax.Array]  # With the summed loss and the hits.


class Course(NamedTuple):
    """A training's seed and full learning rate, its next step's number, and how many it has."""

    seed: int
    learning_rate: float
    step: int
    steps: float


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What a step is compiled for. A sweep over any other setting shares the compilation."""

    network: nn.Module
    loss: Function
    optimizer: Function
    augmentations: tuple[Function, ...]
    settings: TrainSettings

    @classmethod
    def of(cls, network: nn.Module, settings: TrainSettings) -> "Recipe":
        """Looks up the functions now, since a notebook may register others under their names."""
        own = tuple(AUGMENTATIONS[name] for name in settings.augmentations)
        rest = dataclasses.replace(
            settings, learning_rate=1.0, batch_size=1, max_epochs=1, patience=1, start_from=""
        )
        return cls(network, LOSSES[settings.loss], OPTIMIZERS[settings.optimizer], own, rest)

    def make_optimizer(self, rate: float | jax.Array) -> optax.GradientTransformation:
        """The optimizer at one step's learning rate."""
        return self.optimizer(learning_rate=rate, weight_decay=self.settings.weight_decay)


def mean_loss(
    recipe: Recipe, logits: jax.Array, labels: jax.Array, weights: jax.Array
) -> jax.Array:
    """Equation 1 of the CNN paper: the mean cross-entropy. The optimizer adds its L2 term.

    Args:
      recipe: It may smooth the labels, or have another loss than the cross-entropy.
      logits: (N, categories); or (members, N, categories), where each member learns alone.
      labels: (N,) the true categories.
      weights: (N,) 1 for a scan and 0 for padding.
    """
    one_hot = jax.nn.one_hot(labels, logits.shape[-1])
    targets = optax.smooth_labels(one_hot, recipe.settings.smoothing)
    losses = recipe.loss(logits, jnp.broadcast_to(targets, logits.shape))
    return jnp.average(losses, axis=-1, weights=weights).mean()


def schedule(name: str, done: jax.Array) -> Any:
    """The share of the learning rate to use once so much of `max_epochs` is done, from 0 to 1."""
    if name == "constant":
        return 1.0
    return jnp.minimum(done / _WARM_UP, 1) * optax.cosine_decay_schedule(1.0, 1)(done)


def create_train_state(
    recipe: Recipe, shape: tuple[int, ...], seed: int, pretrained: dict[tuple[str, ...], Any]
) -> TrainState:
    """The state for (rows, columns, channels) images. Weights are random unless pretrained."""
    # It runs once, so on a CPU, optimising it fully would take longer than that saves.
    options = {"xla_backend_optimization_level": 1} if on_cpu() else None
    create = jax.jit(_first_state, static_argnums=(0, 1), compiler_options=options)
    return create(recipe, shape, seed, pretrained)


def _first_state(recipe: Recipe, shape: tuple[int, ...], seed: int, pretrained: Any) -> TrainState:
    variables = init_variables(recipe.network, shape, seed)
    variables = unflatten_dict(flatten_dict(variables) | pretrained)
    return TrainState(variables, recipe.make_optimizer(1.0).init(variables["params"]))


def train_step(
    recipe: Recipe, state: TrainState, batch: tuple[jax.Array, ...], rate: jax.Array, key: jax.Array
) -> tuple[TrainState, jax.Array]:
    """One update from images, labels and weights. Also gives the summed loss and the hits."""
    (images, labels, weights), settings = batch, recipe.settings
    flip_key, distort_key, dropout_key, noise_key, own_key = jax.random.split(key, 5)
    if settings.augment:
        images = augment(flip_key, images)
    if settings.distort:
        images = distort(distort_key, images)
    for index, augmentation in enumerate(recipe.augmentations):
        images = augmentation(jax.random.fold_in(own_key, index), images)

    is_rounded = settings.precision == "bfloat16" and on_cpu() and bfloat16.is_native()

    def loss(params: Any) -> tuple[jax.Array, tuple[Any, jax.Array]]:
        if not on_cpu():
            params = jax.tree.map(lambda weight: weight.astype(settings.precision), params)
        logits, statistics = forward(
            recipe.network,
            state.variables | {"params": params},
            images.reshape(-1, *images.shape[-3:]),
            train=True,
            by_image=True,
            conv=bfloat16.conv if is_rounded else conv,
            rngs={"dropout": dropout_key, "params": noise_key},  # Any other stream takes "params".
            mutable=[name for name in state.variables if name != "params"],
        )
        logits = logits.astype(jnp.float32).reshape(-1, len(labels), logits.shape[-1])
        value = mean_loss(recipe, logits[0] if len(logits) == 1 else logits, labels, weights)
        hits = jnp.sum(weights * (logits.sum(0).argmax(-1) == labels))
        return value, (statistics, jnp.stack([value * weights.sum(), hits]))

    params = state.variables["params"]
    grads, (statistics, sums) = jax.grad(loss, has_aux=True)(params)
    updates, moments = recipe.make_optimizer(rate).update(grads, state.optimizer, params)
    params = optax.apply_updates(params, updates)
    return TrainState(state.variables | statistics | {"params": params}, moments), sums


def train_batches(
    recipe: Recipe, carry: Carry, batches: Batches, course: Course, pool: Executor | None
) -> Carry:
    """A step for each batch: on a pool's threads, or without one in a single compiled call."""
    if pool is None:
        return _train_in_one_call(recipe, carry, batches, course)
    step = spread(_train_on, pool, recipe, 0, carry, batches, course, donate=1)
    for i in range(batches.used):
        carry = step(i, carry, batches, course)
    return carry


def batch_logits(
    network: nn.Module, variables: Variables, batches: Batches, pool: Executor | None
) -> np.ndarray:
    """(batches in use, batch, categories) logits, computed likewise."""
    if pool is None:
        return np.asarray(_logits_in_one_call(network, variables, batches))[: batches.used]
    logits = spread(_logits_of, pool, network, 0, variables, batches)
    return np.array([logits(i, variables, batches) for i in range(batches.used)])


@functools.partial(jax.jit, static_argnums=0)
def _train_on(recipe: Recipe, i: Any, carry: Carry, batches: Batches, course: Course) -> Carry:
    batch = (_images(batches, i), batches.labels[i], batches.weights[i])
    number = course.step + i
    rate = course.learning_rate * schedule(recipe.settings.schedule, (number + 0.5) / course.steps)
    key = jax.random.fold_in(jax.random.fold_in(jax.random.key(course.seed), 1), number)
    state, sums = train_step(recipe, carry[0], _sharded(batch), rate, key)
    # The next step overwrites each array, so none may be a constant or go under two names.
    return jax.tree.map(jnp.copy, state), carry[1] + sums


@functools.partial(jax.jit, static_argnums=0)
def _logits_of(network: nn.Module, i: Any, variables: Variables, batches: Batches) -> jax.Array:
    images = _sharded(_images(batches, i))
    return forward(network, variables, images, by_image=True).astype(jnp.float32)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1, compiler_options=WIDE)
def _train_in_one_call(recipe: Recipe, carry: Carry, batches: Batches, course: Course) -> Carry:
    step = functools.partial(_train_on, recipe, batches=batches, course=course)
    return lax.with_sharding_constraint(
        lax.fori_loop(0, batches.used, step, carry), PartitionSpec()
    )


@functools.partial(jax.jit, static_argnums=0, compiler_options=WIDE)
def _logits_in_one_call(network: nn.Module, variables: Variables, batches: Batches) -> jax.Array:
    logits = functools.partial(_logits_of, network, variables=variables, batches=batches)
    empty = jnp.zeros((len(batches.indices), *jax.eval_shape(logits, jnp.int32(0)).shape))
    return lax.fori_loop(0, batches.used, lambda i, done: done.at[i].set(logits(i)), empty)


def _images(batches: Batches, i: jax.Array) -> jax.Array:
    images = batches.images[batches.indices[i]].astype(jnp.float32)
    return lax.optimization_barrier(images) if on_cpu() else images  # Apart, it is a plain copy.


def _sharded(batch: Any) -> Any:
    if jax.sharding.get_abstract_mesh().size <= 1:
        return batch
    return lax.with_sharding_constraint(batch, PartitionSpec(BATCH_AXIS))
