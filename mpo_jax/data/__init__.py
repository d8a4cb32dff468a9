"""Labelled scans: finding them, holding them as arrays, and dividing them into folds."""
