"""Moved."""

from mpo_jax.geometry.beams.survey import infer_sensor  # noqa: F401
