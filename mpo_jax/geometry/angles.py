"""Angles, quickly."""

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


@jax.jit  # By its name, an export finds it and uses ONNX's own arctangent.
def atan2(y: jax.Array, x: jax.Array) -> jax.Array:
    """`jnp.arctan2` as a polynomial, which XLA can vectorise."""
    a, b = jnp.abs(y), jnp.abs(x)
    ratio = jnp.minimum(a, b) / jnp.maximum(jnp.maximum(a, b), 1e-30)
    series = jnp.zeros_like(ratio)
    for coefficient in _ATAN:
        series = series * (ratio * ratio) + coefficient
    angle = ratio * series
    angle = jnp.where(a > b, np.pi / 2 - angle, angle)
    return jnp.copysign(jnp.where(x < 0, np.pi - angle, angle), y)
