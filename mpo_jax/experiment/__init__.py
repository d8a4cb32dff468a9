"""Joins datasets, training, runs and reports."""
