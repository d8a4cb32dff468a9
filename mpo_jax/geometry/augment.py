"""Augmentations, the CNN paper's two and ours, for (..., rows, columns, channels) images."""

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


def hide_sector(key: jax.Array, images: jax.Array) -> jax.Array:
    """Sets 45 to 200 degrees to 0, in three of ten images of a batch."""
    chance, start, width = jax.random.uniform(key, (3, len(images), 1, 1, 1))
    turn = jnp.arange(images.shape[2])[:, None] / images.shape[2]
    return jnp.where((chance < 0.3) & ((turn - start) % 1 < 0.125 + 0.43 * width), 0, images)


def distort(key: jax.Array, images: jax.Array) -> jax.Array:
    """Makes other places out of a batch whose first channel is depth, with -1 for out of view.

    Each image is scaled as a whole, leans by up to a row or so, loses some returns and a sector,
    and has its other channels brightened or dimmed.
    """
    n, rows, columns, _ = images.shape
    draws_key, holes_key = jax.random.split(key)
    draws = jax.random.uniform(draws_key, (12, n, 1, 1, 1))
    scale, gain, lean, towards, lift, sector, width, thinning, body, *bumps = draws
    turn = jnp.arange(columns)[:, None] / columns

    offset = lean * jnp.cos(2 * jnp.pi * (turn - towards)) + 2 * lift - 1
    offset *= min(rows / 32, 1.5)
    above = jnp.concatenate([images[:, :1], images[:, :-1]], axis=1)
    below = jnp.concatenate([images[:, 1:], images[:, -1:]], axis=1)
    images = jnp.where(offset > 0.5, above, jnp.where(offset < -0.5, below, images))

    depth, others = images[..., :1], images[..., 1:] * 1.5 ** (2 * gain - 1)
    depth = jnp.where(depth > 0, jnp.minimum(depth * 1.25 ** (2 * scale - 1), 1), depth)
    lost = jax.random.uniform(holes_key, depth.shape) < 0.15 * thinning**3
    # The vehicle's roof, masts and wheels hide a ragged strip of the lowest rows.
    ragged = sum(
        jnp.cos(2 * jnp.pi * (k * turn + b)) for k, b in zip((2, 5, 13), bumps, strict=True)
    )
    lost |= jnp.arange(rows, 0, -1)[:, None, None] / rows < (body - 0.3).clip(0) * (
        0.1 * ragged + 0.05
    )
    hidden = (turn - sector) % 1 < 0.4 * width - 0.1
    depth = jnp.where(hidden, -1, jnp.where(lost, jnp.minimum(depth, 0), depth))
    return jnp.concatenate([depth, jnp.where(depth > 0, jnp.minimum(others, 1), 0)], axis=-1)
