"""Moved."""

from mpo_jax.geometry.beams.checks import check_sweep  # noqa: F401
from mpo_jax.geometry.errors import PartialSweep, UnfitScan  # noqa: F401
