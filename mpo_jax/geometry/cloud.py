"""Moved."""

from mpo_jax.arrays import aligned_empty, quantiles  # noqa: F401
