"""The usual projection in NumPy, as the peer of several benchmarks. It does not import JAX."""

import numpy as np

from mpo_jax.geometry.sensors import Sensor
from mpo_jax.scans.scan import Scan

SHAPE = (32, 384)


def numpy_projection(scan: Scan, sensor: Sensor, with_points: bool = False) -> list[np.ndarray]:
    """Writes the points into even rows from far to near, in float32, then resizes.

    Range-image code usually also keeps each pixel's coordinates and index (`with_points`).
    """
    assert scan.intensity is not None
    height, width = len(sensor.elevations), sensor.azimuths
    top, bottom = np.radians([sensor.elevations[0], sensor.elevations[-1]]).tolist()
    ranges = np.linalg.norm(scan.xyz, axis=1)
    turns = 0.5 - np.arctan2(scan.xyz[:, 1], scan.xyz[:, 0]) / (2 * np.pi)
    down = (top - np.arcsin(scan.xyz[:, 2] / ranges)) / (top - bottom)
    order = np.argsort(ranges)[::-1]
    rows = np.clip(np.rint(down * (height - 1)), 0, height - 1).astype(np.int32)[order]
    columns = np.clip(np.floor(turns * width), 0, width - 1).astype(np.int32)[order]
    channels = [np.minimum(ranges / sensor.max_range, 1), scan.intensity / sensor.intensity_max]
    if with_points:
        channels += [scan.xyz, np.arange(len(ranges), dtype=np.int32)]
    images = []
    for values in channels:
        image = np.zeros((height, width, *values.shape[1:]), values.dtype)
        image[rows, columns] = values[order]
        images.append(image)
    return [_resize(_resize(image.T, SHAPE[1]).T, SHAPE[0]) for image in images[:2]]


def _resize(image: np.ndarray, rows: int) -> np.ndarray:
    positions = np.clip((np.arange(rows) + 0.5) * len(image) / rows - 0.5, 0, len(image) - 1)
    first = np.minimum(positions.astype(int), len(image) - 2)
    weights = (positions - first).astype(np.float32)[:, None]
    return image[first] * (1 - weights) + image[first + 1] * weights
