"""The spin image of a whole scan."""

import jax
import jax.numpy as jnp

from mpo_jax.descriptors.counting import count

HEIGHT_BINS, HEIGHT_STEP, BINS_BELOW_SENSOR = 16, 1.0, 4
DISTANCE_BINS, DISTANCE_STEP = 32, 2.0


def spin_image(ranges: jax.Array, mask: jax.Array, elevations: jax.Array) -> jax.Array:
    """Counts returns by height (the slower index) and horizontal distance from the sensor.

    The outermost bins also take what lies beyond them.

    Args:
      ranges: (..., H, W) metres.
      mask: (..., H, W), True for a return.
      elevations: (..., H) degrees of each row.

    Returns:
      (..., 512) counts.
    """
    angles = jnp.radians(elevations)[..., None]
    row = jnp.floor(ranges * jnp.sin(angles) / HEIGHT_STEP) + BINS_BELOW_SENSOR
    column = jnp.floor(ranges * jnp.cos(angles) / DISTANCE_STEP)
    bins = row.clip(0, HEIGHT_BINS - 1) * DISTANCE_BINS + column.clip(0, DISTANCE_BINS - 1)
    size = HEIGHT_BINS * DISTANCE_BINS
    return count(jnp.where(mask, bins.astype(jnp.int32), size), size + 1)[..., :size]
