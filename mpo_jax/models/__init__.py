"""Flax networks and their fast layers."""
