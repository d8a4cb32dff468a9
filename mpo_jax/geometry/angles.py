"""Angles, quickly."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

# Least-squares fit of atan(t) / t in powers of t * t on 0..1, highest first; good to 1e-7 radians.
_ATAN = (
    -0.003960127,
    0.0215088,
    -0.055381065,
    0.096016118,
    -0.138920245,
    0.19943078,
    -0.333295378,
    0.999999249,
)


def atan2(y: jax.Array, x: jax.Array) -> jax.Array:
    """`jnp.arctan2` as a polynomial, which XLA can vectorise."""
    a, b = jnp.abs(y), jnp.abs(x)
    ratio = jnp.minimum(a, b) / jnp.maximum(jnp.maximum(a, b), 1e-30)
    series = functools.reduce(
        lambda total, term: total * (ratio * ratio) + term, _ATAN[1:], _ATAN[0]
    )
    # Arithmetic stands in for `where` and `copysign`, at which ONNX Runtime is 20 times slower.
    angle = jnp.abs((a > b) * (np.pi / 2) - jnp.abs(ratio * series))
    return jnp.abs((x < 0) * np.pi - angle) * jnp.clip(1e38 / y, -1, 1)
