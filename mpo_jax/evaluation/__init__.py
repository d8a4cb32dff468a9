"""Metrics, voting and the published figures."""
