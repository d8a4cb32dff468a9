"""Initial weights."""

from typing import Any

import jax


def initializers(like: str, fan_in: int) -> dict[str, Any]:
    """A layer's keyword arguments for the default initialisation of "flax" or "torch"."""
    if like == "flax":
        return {}
    bound = fan_in**-0.5

    def uniform(key: jax.Array, shape: tuple[int, ...], dtype: Any = float) -> jax.Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    return {"kernel_init": uniform, "bias_init": uniform}
