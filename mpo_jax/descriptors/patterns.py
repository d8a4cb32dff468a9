"""Local patterns of Jung et al. (2014): LBP, LBP u4, 2D-LTP and 2D-LQP.

Images are (..., H, W) float32, and `mask` is True for a return. Columns wrap round, and the top and
bottom rows have no pattern. Each histogram ends with the NaN bin, which counts the pixels that are
masked or have a masked neighbour.
"""

import functools
from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
import numpy as np

from mpo_jax.descriptors.counting import count

# (row, column) of the neighbours, clockwise from the top left.
RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))

# The LBP codes whose bits change at most 4 times round the ring.
UNIFORM_CODES = tuple(c for c in range(256) if (c ^ (c >> 1 | (c & 1) << 7)).bit_count() <= 4)

# An image -> for each of the 8 neighbours, whether it reaches a reference: (..., H - 2, W) bool.
Comparison = Callable[[jax.Array], list[jax.Array]]


def neighbourhood(image: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
    """The centre pixels and their 8 neighbours, each (..., H - 2, W)."""
    height, width = image.shape[-2:]
    wrapped = jnp.concatenate([image[..., -1:], image, image[..., :1]], axis=-1)
    ring = [wrapped[..., 1 + i : height - 1 + i, 1 + j : 1 + j + width] for i, j in RING]
    return image[..., 1:-1, :], ring


def reaches_centre(image: jax.Array) -> list[jax.Array]:
    """CI: whether each neighbour is at least the centre pixel."""
    centre, ring = neighbourhood(image)
    return [neighbour >= centre for neighbour in ring]


def reaches_mean(image: jax.Array) -> list[jax.Array]:
    """NI: whether each neighbour is at least the mean of the 8, in exact arithmetic.

    A float32 sum rounds, which decides ties and flat regions by chance, and JAX has no float64 by
    default. So each value becomes a 54-bit integer in two halves, which loses nothing unless it
    is 2^30 times smaller than the largest of its ring.
    """
    _, ring = neighbourhood(image)
    largest = functools.reduce(jnp.maximum, map(jnp.abs, ring))
    # The power of two that takes the largest to just under 2^27, made from its exponent's bits.
    scale = (jnp.minimum(280 - (largest.view(jnp.int32) >> 23), 254) << 23).view(jnp.float32)
    scaled = [neighbour * scale for neighbour in ring]
    highs = [value.astype(jnp.int32) for value in scaled]
    lows = [((v - high) * 2**27).astype(jnp.int32) for v, high in zip(scaled, highs, strict=True)]
    high_sum, low_sum = sum(highs), sum(lows)
    return [
        8 * high + ((8 * low - low_sum) >> 27) >= high_sum
        for high, low in zip(highs, lows, strict=True)
    ]


def ternary_digit(reflectance: jax.Array, depth: jax.Array) -> jax.Array:
    """Equation 2: 2 if both images reach their reference, 1 if neither does, otherwise 0."""
    return jnp.where(reflectance & depth, 2, jnp.where(~reflectance & ~depth, 1, 0))


def quaternary_digit(reflectance: jax.Array, depth: jax.Array) -> jax.Array:
    """Like equation 2, with the two ways to disagree kept apart."""
    return 2 * reflectance + depth


def pattern_histogram(digits: Iterable[jax.Array], base: int, mask: jax.Array) -> jax.Array:
    """Counts the codes of equation 1, first neighbour least significant: (..., base^8 + 1)."""
    codes = sum(digit * base**place for place, digit in enumerate(digits))
    centre, ring = neighbourhood(mask)
    complete = functools.reduce(jnp.logical_and, ring, centre)
    return count(jnp.where(complete, codes, base**8), base**8 + 1)


def lbp(image: jax.Array, mask: jax.Array) -> jax.Array:
    """Local binary patterns of one image: (..., 257)."""
    return pattern_histogram(reaches_centre(image), 2, mask)


def lbp_u4(image: jax.Array, mask: jax.Array) -> jax.Array:
    """The uniform codes of `lbp` in ascending order, and its NaN bin: (..., 199)."""
    return lbp(image, mask)[..., np.array([*UNIFORM_CODES, 256])]


def ltp(
    depth: jax.Array, reflectance: jax.Array, mask: jax.Array, compare: Comparison
) -> jax.Array:
    """Two-dimensional local ternary patterns: (..., 6562)."""
    return pattern_histogram(map(ternary_digit, compare(reflectance), compare(depth)), 3, mask)


def lqp(
    depth: jax.Array, reflectance: jax.Array, mask: jax.Array, compare: Comparison
) -> jax.Array:
    """Two-dimensional local quaternary patterns: (..., 65537)."""
    return pattern_histogram(map(quaternary_digit, compare(reflectance), compare(depth)), 4, mask)
