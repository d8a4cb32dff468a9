"""Scans to panoramas."""

from collections.abc import Sequence

import numpy as np

from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.survey import infer_sensor
from mpo_jax.geometry.view import View, make_view
from mpo_jax.scans.scan import Scan


def project(scan: Scan, sensor: str = "auto", shape: Sequence[int] | None = None) -> Panorama:
    """The panorama of a scan."""
    return to_panorama(scan, make_view(sensor, shape))


def to_panorama(scan: Scan, view: View) -> Panorama:
    """The panorama of a scan under a view."""
    sensor = view.sensor or infer_sensor(scan)
    height, width = view.shape or (len(sensor.elevations), sensor.azimuths)
    top, bottom = view.elevations or (sensor.elevations[0], sensor.elevations[-1])
    max_range = view.max_range or sensor.max_range
    x, y, z = scan.xyz.T
    ranges = np.linalg.norm(scan.xyz, axis=1)
    elevation = np.degrees(np.arctan2(z, np.hypot(x, y)))
    row = np.rint((top - elevation) / (top - bottom) * (height - 1)).astype(int)
    column = ((0.5 - np.arctan2(y, x) / (2 * np.pi)) * width).astype(int) % width
    kept = np.flatnonzero((row >= 0) & (row < height) & (ranges >= sensor.min_range))
    kept = kept[np.argsort(-ranges[kept])]
    depth = np.zeros((height, width), np.float32)
    depth[row[kept], column[kept]] = np.minimum(ranges[kept] / max_range, 1)
    reflectance = None
    if scan.intensity is not None and scan.intensity.any():
        reflectance = np.zeros_like(depth)
        scale = 1 if scan.intensity.max() <= 1 else 255
        reflectance[row[kept], column[kept]] = np.clip(scan.intensity[kept] / scale, 0, 1)
    rows = np.linspace(top, bottom, height, dtype=np.float32)
    observed = np.ones(depth.shape, bool)
    return Panorama(depth, reflectance, depth > 0, observed, rows, max_range, len(x) - len(kept))
