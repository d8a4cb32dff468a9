"""Moved to `mpo_jax.explain.figure`."""

from mpo_jax.explain.figure import legible, styled

__all__ = ["legible", "styled"]
