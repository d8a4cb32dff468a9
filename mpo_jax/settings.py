"""Moved to mpo_jax.conversion."""

from mpo_jax.conversion import changed, convert, unknown_setting  # noqa: F401
