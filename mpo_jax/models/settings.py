"""Moved to mpo_jax.models.registry."""

from mpo_jax.models.registry import ModelSettings, network_names  # noqa: F401

NETWORKS = dict.fromkeys(network_names())
