"""The two augmentations of the CNN paper, for (..., rows, columns, channels) images."""

import jax
import jax.numpy as jnp


def flip(images: jax.Array) -> jax.Array:
    """The mirror image: left becomes right."""
    return jnp.flip(images, axis=-2)


def shift(images: jax.Array, columns: jax.Array | int) -> jax.Array:
    """A circular shift to the right, which is a turn of the vehicle to the left."""
    return jnp.roll(images, columns, axis=-2)


def augment(key: jax.Array, images: jax.Array) -> jax.Array:
    """Flips each image of a batch with probability 1/2, and shifts it by any number of columns."""
    width = images.shape[2]
    draws = jax.random.randint(key, (len(images),), 0, 2 * width)
    flipped = jnp.where((draws >= width)[:, None, None, None], flip(images), images)
    return jax.vmap(shift)(flipped, draws % width)
