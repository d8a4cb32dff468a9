"""Metrics, voting, calibration and the published figures. Pure functions."""
