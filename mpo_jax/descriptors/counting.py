"""Histograms of images of bin numbers."""

import functools

import jax
import jax.numpy as jnp


def count(bins: jax.Array, size: int) -> jax.Array:
    """How often each of 0..size-1 occurs: (..., H, W) -> (..., size) int32."""

    @functools.partial(jnp.vectorize, signature="(h,w)->(n)")
    def count_image(image: jax.Array) -> jax.Array:
        empty = jnp.zeros(size, jnp.int32)
        return empty.at[image.ravel()].add(1, mode="promise_in_bounds", wrap_negative_indices=False)

    return count_image(bins)
