"""Histograms of images of bin numbers."""

import functools

import jax
import jax.numpy as jnp


def count(bins: jax.Array, size: int) -> jax.Array:
    """How often each of 0..size-1 occurs: (..., H, W) -> (..., size) int32."""

    def add_row(counts: jax.Array, row: jax.Array) -> tuple[jax.Array, None]:
        return counts.at[row].add(1, mode="promise_in_bounds", wrap_negative_indices=False), None

    # Row by row, because XLA would fuse a flattening into the loop that computes the bins, and
    # then vectorize that loop badly.
    @functools.partial(jnp.vectorize, signature="(h,w)->(n)")
    def count_image(image: jax.Array) -> jax.Array:
        return jax.lax.scan(add_row, jnp.zeros(size, jnp.int32), image)[0]

    return count_image(bins)
