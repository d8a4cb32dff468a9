"""From a panorama's pixels to points around the sensor, and back."""

import numpy as np

from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.sensors import row_positions

MAX_POINTS = 60_000


def scan_points(xyz: np.ndarray, mount: Mount) -> np.ndarray:
    """(N, 3) along the vehicle's axes: as many of a scan's points as a figure can show."""
    if len(xyz) > MAX_POINTS:  # At random, since every n-th point could all be one beam's.
        xyz = xyz[np.random.default_rng(0).choice(len(xyz), MAX_POINTS, replace=False)]
    xyz = mount.centre(xyz)
    return mount.level(xyz[~mount.on_body(xyz)])


def panorama_points(pano: Panorama) -> np.ndarray:
    """(N, 3): one point for each pixel with a return."""
    assert pano.elevations is not None
    rows, columns = np.nonzero(pano.mask)
    up = np.radians(pano.elevations[rows])
    left = np.pi - (columns + 0.5) * 2 * np.pi / pano.depth.shape[1]
    rays = np.stack([np.cos(up) * np.cos(left), np.cos(up) * np.sin(left), np.sin(up)], axis=1)
    return (rays * pano.depth[rows, columns, None] * pano.max_range).astype(np.float32)


def values_at(image: np.ndarray, elevations: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """(N,) the pixel of an (H, W) image in each point's direction; NaN above or below it."""
    height, width = image.shape
    x, y, z = xyz.T
    rows = row_positions(np.degrees(np.arctan2(z, np.hypot(x, y))), elevations)
    columns = ((np.pi - np.arctan2(y, x)) / (2 * np.pi) * width).astype(int) % width
    values = image[np.nan_to_num(rows).round().astype(int).clip(0, height - 1), columns]
    return np.where(np.isnan(rows), np.nan, values)
