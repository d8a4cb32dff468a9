"""The compiled parts of training a network, with each batch sharded over the current mesh."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.sharding import PartitionSpec

from mpo_jax.geometry.augment import augment, distort
from mpo_jax.models.layers import BATCH_AXIS
from mpo_jax.training.batches import Batches
from mpo_jax.training.settings import TrainSettings

Variables = dict[str, Any]

_WIDE = {"xla_cpu_prefer_vector_width": 512}  # Where the CPU has such vectors, they save a tenth.


class TrainState(NamedTuple):
    """What a step changes."""

    variables: Variables
    optimizer: optax.OptState


def make_optimizer(settings: TrainSettings) -> optax.GradientTransformation:
    """AdamW, or another on the loss plus weight_decay / 2 x the sum of squared weights.

    Its learning rate is 1. Each step scales the update, so that any rate shares one compilation.
    """
    if settings.optimizer == "adamw":
        return optax.adamw(1.0, weight_decay=settings.weight_decay)
    descent = optax.sgd(1.0, momentum=0.9) if settings.optimizer == "sgd" else optax.adam(1.0)
    return optax.chain(optax.add_decayed_weights(settings.weight_decay), descent)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def create_train_state(
    network: nn.Module, settings: TrainSettings, shape: tuple[int, ...], seed: int
) -> TrainState:
    """Initial weights for (rows, columns, channels) images, and the optimizer's empty moments."""
    made = network.init(jax.random.key(seed), jnp.zeros((1, *shape)))
    variables = {name: made[name] for name in ("params", "batch_stats") if name in made}
    return TrainState(variables, make_optimizer(settings).init(variables["params"]))


def train_step(
    network: nn.Module,
    settings: TrainSettings,
    state: TrainState,
    batch: tuple[jax.Array, ...],
    rate: jax.Array,
    key: jax.Array,
) -> tuple[TrainState, jax.Array]:
    """One update on equation 1, from images, labels and weights. Also sums the loss and hits."""
    images, labels, weights = batch
    augment_key, distort_key, dropout_key = jax.random.split(key, 3)
    if settings.augment:
        images = augment(augment_key, images)
    if settings.distort:
        images = distort(distort_key, images)
    targets = optax.smooth_labels(jax.nn.one_hot(labels, network.categories), settings.smoothing)

    def loss(params: Any) -> tuple[jax.Array, tuple[Any, jax.Array]]:
        params = jax.tree.map(lambda weight: weight.astype(settings.precision), params)
        scores, statistics = network.apply(
            state.variables | {"params": params},
            images,
            True,
            rngs={"dropout": dropout_key},
            mutable=["batch_stats"],
        )
        # An ensemble gives the scores of each member, and each learns alone.
        scores = scores.astype(jnp.float32).reshape(-1, *targets.shape)
        total = jnp.sum(weights * -(targets * nn.log_softmax(scores)).sum(-1)) / len(scores)
        hits = jnp.sum(weights * (scores.sum(0).argmax(-1) == labels))
        return total / weights.sum(), (statistics, jnp.stack([total, hits]))

    params = state.variables["params"]
    grads, (statistics, sums) = jax.grad(loss, has_aux=True)(params)
    updates, moments = make_optimizer(settings).update(grads, state.optimizer, params)
    params = jax.tree.map(lambda weight, update: weight + rate * update, params, updates)
    return TrainState(state.variables | statistics | {"params": params}, moments), sums


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=2, compiler_options=_WIDE)
def train_batches(
    network: nn.Module,
    settings: TrainSettings,
    state: TrainState,
    images: jax.Array,
    batches: Batches,
    seed: int,
    first_step: int,
) -> tuple[TrainState, jax.Array]:
    """Several steps in one call, which allocates its working memory only once."""
    key = jax.random.fold_in(jax.random.key(seed), 1)

    def step(i: jax.Array, carry: tuple[TrainState, jax.Array]) -> tuple[TrainState, jax.Array]:
        rows, step_key = batches.rows[i], jax.random.fold_in(key, first_step + i)
        batch = tuple(map(_sharded, (images[rows], batches.labels[i], batches.weights[i])))
        rate = batches.rates[i]
        state, sums = train_step(network, settings, carry[0], batch, rate, step_key)
        return state, carry[1] + sums

    done = lax.fori_loop(0, batches.count, step, (state, jnp.zeros(2)))
    return lax.with_sharding_constraint(done, PartitionSpec())


@functools.partial(jax.jit, static_argnums=0, compiler_options=_WIDE)
def score_batches(
    network: nn.Module, variables: Variables, images: jax.Array, batches: Batches
) -> jax.Array:
    """(capacity, batch, categories) scores before the softmax."""

    def step(i: jax.Array, scores: jax.Array) -> jax.Array:
        return scores.at[i].set(network.apply(variables, _sharded(images[batches.rows[i]])))

    return lax.fori_loop(
        0, batches.count, step, jnp.zeros((*batches.rows.shape, network.categories))
    )


def _sharded(batch: Any) -> jax.Array:
    return lax.with_sharding_constraint(batch, PartitionSpec(BATCH_AXIS))
