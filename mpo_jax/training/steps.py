"""The compiled parts of training a network, with each batch sharded over the current mesh."""

import dataclasses
import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import lax
from jax.sharding import PartitionSpec

from mpo_jax.geometry.augment import augment, distort
from mpo_jax.models.classifiers import Variables, init_variables
from mpo_jax.models.fast.forward import forward
from mpo_jax.models.fast.operations import BATCH_AXIS
from mpo_jax.models.train_settings import AUGMENTATIONS, LOSSES, OPTIMIZERS, Function, TrainSettings
from mpo_jax.training.loader import Batches

_WIDE = {"xla_cpu_prefer_vector_width": 512}  # Where the CPU has such vectors, they save a tenth.
_WARM_UP = 0.05  # Of a cosine schedule.


class TrainState(NamedTuple):
    """What a step changes."""

    variables: Variables
    optimizer: optax.OptState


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


@functools.partial(jax.jit, static_argnums=(0, 1))
def create_train_state(
    recipe: Recipe, shape: tuple[int, ...], seed: int, pretrained: dict[tuple[str, ...], Any]
) -> TrainState:
    """The state for (rows, columns, channels) images. Weights are random unless pretrained."""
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

    def loss(params: Any) -> tuple[jax.Array, tuple[Any, jax.Array]]:
        params = jax.tree.map(lambda weight: weight.astype(settings.precision), params)
        logits, statistics = forward(
            recipe.network,
            state.variables | {"params": params},
            images.reshape(-1, *images.shape[-3:]),
            True,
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


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1, compiler_options=_WIDE)
def train_batches(
    recipe: Recipe,
    state: TrainState,
    batches: Batches,
    seed: int,
    learning_rate: float,
    first_step: int,
    total_steps: float,
) -> tuple[TrainState, jax.Array]:
    """Several steps in one call, which allocates its working memory only once."""
    key = jax.random.fold_in(jax.random.key(seed), 1)

    def step(i: jax.Array, carry: tuple[TrainState, jax.Array]) -> tuple[TrainState, jax.Array]:
        batch = (_images(batches, i), batches.labels[i], batches.weights[i])
        number = first_step + i
        rate = learning_rate * schedule(recipe.settings.schedule, (number + 0.5) / total_steps)
        step_key = jax.random.fold_in(key, number)
        state, sums = train_step(recipe, carry[0], _sharded(batch), rate, step_key)
        return state, carry[1] + sums

    done = lax.fori_loop(0, batches.used, step, (state, jnp.zeros(2)))
    return lax.with_sharding_constraint(done, PartitionSpec())


@functools.partial(jax.jit, static_argnums=0, compiler_options=_WIDE)
def batch_logits(network: nn.Module, variables: Variables, batches: Batches) -> jax.Array:
    """(capacity, batch, categories) logits."""

    @jax.jit  # So that it is traced once.
    def logits(i: jax.Array) -> jax.Array:
        images = _sharded(_images(batches, i))
        return forward(network, variables, images).astype(jnp.float32)

    empty = jnp.zeros((len(batches.indices), *jax.eval_shape(logits, jnp.int32(0)).shape))
    return lax.fori_loop(0, batches.used, lambda i, done: done.at[i].set(logits(i)), empty)


def _images(batches: Batches, i: jax.Array) -> jax.Array:
    return batches.images[batches.indices[i]].astype(jnp.float32)


def _sharded(batch: Any) -> Any:
    return lax.with_sharding_constraint(batch, PartitionSpec(BATCH_AXIS))
