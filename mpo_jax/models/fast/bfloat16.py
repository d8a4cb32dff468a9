"""Convolutions in bfloat16 on a CPU.

XLA's are no faster in bfloat16, but its matrix products are twice as fast. So each pixel's inputs
are copied into one row of a matrix. All else stays float32, where a CPU would only add casts.
"""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from mpo_jax.models.fast import operations

_FEWEST_CHANNELS = 16
_MOST_BYTES = 8 << 20  # Of that matrix. A larger one leaves the cache, and the copy costs too much.


@functools.cache
def is_native() -> bool:
    """Whether Linux says that this CPU multiplies in bfloat16. Others would be slower in it."""
    listing = Path("/proc/cpuinfo")
    return listing.exists() and b"avx512_bf16" in listing.read_bytes()


def conv(x: jax.Array, kernel: jax.Array, padding: str = "SAME") -> jax.Array:
    """`operations.conv`, with float32 factors rounded to bfloat16 where that pays."""
    taps, features = kernel.shape[:2], kernel.shape[3]
    size = 2 * x.size * taps[0] * taps[1]
    pays = taps != (1, 1) and min(kernel.shape[2:]) >= _FEWEST_CHANNELS and size <= _MOST_BYTES
    if not pays or x.dtype != "float32":
        return operations.conv(x, kernel, padding)
    # As integers, the values are only moved. XLA would widen and round bfloat16 at each copy.
    bits = lax.bitcast_convert_type(x.astype(jnp.bfloat16), jnp.uint16)
    zeros = lax.padtype_to_pads(x.shape[1:3], taps, (1, 1), padding)
    bits = lax.optimization_barrier(jnp.pad(bits, ((0, 0), *zeros, (0, 0))))
    rows, columns = np.subtract(bits.shape[1:3], taps) + 1
    shifts = [bits[:, i : i + rows, j : j + columns] for i, j in np.ndindex(taps)]
    inputs = lax.bitcast_convert_type(jnp.concatenate(shifts, axis=3), jnp.bfloat16)
    weights = kernel.astype(jnp.bfloat16).reshape(-1, features)
    sums = jnp.dot(inputs.reshape(-1, len(weights)), weights, preferred_element_type=jnp.float32)
    return sums.reshape(len(x), rows, columns, features)
