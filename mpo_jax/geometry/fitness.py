"""Moved."""

from mpo_jax.geometry.errors import PartialSweep, UnfitScan  # noqa: F401
from mpo_jax.geometry.projection import to_panorama
from mpo_jax.geometry.view import make_view


def check_sweep(scan, mount=None):
    to_panorama(scan, make_view(shape=(32, 384), mount=mount), check=True)
