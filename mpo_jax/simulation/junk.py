"""Clouds that show no place: noise, plain shapes, and sweeps that are mangled or misplaced."""

import numpy as np

from mpo_jax.simulation.pipelines import handed_on
from mpo_jax.simulation.site import rotation
from mpo_jax.simulation.variety import random_scans

# Upside down or cut short, a room or a tunnel may still look like itself.
_OUTDOORS = ("forest", "outdoor_parking", "residential", "urban", "open_road", "field")


def random_junk(rng: np.random.Generator) -> np.ndarray:
    """(N, 3) float32 points."""
    kind = rng.choice(3, p=(0.35, 0.25, 0.4))
    return (_noise, _shape, _mangled)[kind](rng).astype(np.float32)


def _noise(rng: np.random.Generator) -> np.ndarray:
    """A box, a blob or a star of random points, from a cube down to a slab."""
    size = (_between(1000, 100_000, rng), 3)
    points = rng.normal(0, 0.5, size) if rng.random() < 0.5 else rng.uniform(-1, 1, size)
    if rng.random() < 0.25:
        points *= rng.random((size[0], 1)) / np.linalg.norm(points, axis=1, keepdims=True)
    if rng.random() < 0.15:
        points = np.abs(points) - rng.random() * 0.3
    width = _between(2, 100, rng)
    height = width if rng.random() < 0.4 else _between(1, min(width, 20), rng)
    return points * (width, width, height) + rng.normal(0, 1, 3)


def _shape(rng: np.random.Generator) -> np.ndarray:
    """The shell of a sphere, an ellipsoid, a dome or an upright cylinder, smooth or rough."""
    points = rng.normal(size=(_between(1000, 60_000, rng), 3))
    if rng.random() < 0.5:  # As a sensor with few beams would sample it.
        steps = np.round(points[:, 2] / np.hypot(points[:, 0], points[:, 1]) * 30).clip(-15, 8)
        points[:, 2] = steps / 30 * np.hypot(points[:, 0], points[:, 1])
    is_cylinder = rng.random() < 0.2
    points /= np.linalg.norm(points[:, : 2 if is_cylinder else 3], axis=1, keepdims=True)
    if rng.random() < 0.15:
        points[:, 2] = np.abs(points[:, 2])
    points *= _between(2, 60, rng) * (rng.uniform(0.7, 1.3, 3) if rng.random() < 0.3 else 1)
    return points + rng.normal(0, rng.uniform(0.005, 0.2), points.shape) + rng.normal(0, 1, 3)


def _mangled(rng: np.random.Generator) -> np.ndarray:
    (sweep,) = random_scans(rng.choice(_OUTDOORS), int(rng.integers(2**31, 2**32)), 1, 10_240)
    xyz, fault = sweep.scan.xyz, rng.integers(5)
    upward = xyz[xyz[:, 2] > rng.uniform(0.01, 0.1) * np.hypot(xyz[:, 0], xyz[:, 1])]
    if fault == 0 and len(upward) > 300:  # The file ends before the beams that see the ground.
        return upward
    xyz = handed_on(xyz, sweep.height, rng)
    if fault == 1:  # The origin is far from the sensor, as in a map's frame.
        return xyz + rotation(0, 0, rng.uniform(0, 2 * np.pi))[:, 0] * rng.uniform(28, 70)
    if fault == 2:  # On its side, as in a camera's frame.
        return xyz @ rotation(rng.choice((-1, 1)) * np.pi / 2, 0, rng.uniform(0, 2 * np.pi)).T
    return xyz * (1, -1, -1)


def _between(low: float, high: float, rng: np.random.Generator) -> int:
    """A whole number whose logarithm is uniform."""
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))
