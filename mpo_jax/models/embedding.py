"""The embedding of any network: what enters its last layer."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from mpo_jax.models.fast.forward import forward
from mpo_jax.models.tracing import DENSE, Trace


def logits_and_embedding(
    network: nn.Module, variables: Any, images: jax.Array, fast: bool = True
) -> tuple[jax.Array, jax.Array]:
    """(N, categories) logits and (N, D) float32 embeddings of (N, H, W, C) images.

    An ensemble has several last layers, and their inputs are joined. Where a last layer runs at
    each pixel or token, its input is averaged over them. Without `fast`, Flax's own layers run.
    """
    apply = forward if fast else type(network).apply
    trace = Trace(lambda x: apply(network, variables, x, False), images)
    logits, values = trace.run(images, {})
    layers, parts = trace.layers(), []
    for layer in layers:
        later = trace.after([layer])
        if any(trace.varying_inputs(other)[0] in later for other in layers):
            continue
        (source,) = trace.varying_inputs(layer)
        numbers, x = layer.params["dimension_numbers"], values[source]
        is_dense = layer.primitive.name == DENSE
        summed = numbers[0][layer.invars.index(source)] if is_dense else numbers.lhs_spec[1:2]
        size = math.prod(x.shape[axis] for axis in summed)
        x = jnp.moveaxis(x, summed, range(-len(summed), 0))
        parts.append(x.astype(jnp.float32).reshape(len(images), -1, size).mean(axis=1))
    return logits, jnp.concatenate(parts or [logits], axis=1, dtype=jnp.float32)
