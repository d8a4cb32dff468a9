"""Moved."""

from mpo_jax.geometry.sensors import row_positions  # noqa: F401
