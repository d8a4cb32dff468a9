"""Sensors, projection, resizing and augmentation."""
