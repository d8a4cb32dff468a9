"""Moved."""

from mpo_jax.arrays import SMALL_LOOPS  # noqa: F401
