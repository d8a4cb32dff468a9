"""What happens to a sweep between the sensor and us: its carrier, the weather and the software.

Each step takes and gives (3, N) float32 rows of x, y and z.
"""

import numpy as np

from mpo_jax.simulation.site import rotation

_FEWEST = 400  # Points. A step that would leave fewer is left out.


def handed_on(xyz: np.ndarray, height: float, rng: np.random.Generator) -> np.ndarray:
    """An (N, 3) sweep from a sensor at this height, in one random form that users have it in."""
    steps = (
        (0.2, _lower_view),
        (0.3, _operator),
        (0.1, _precipitation),
        (0.2, _reflections),
        (0.3, _carrier),
        (0.15, _deskewed),
        (0.25, _sector),
        (0.15, _shorter_range),
        (0.25, _thinned),
        (0.35, lambda points, rng: voxel_filter(points, rng.triangular(0.08, 0.5, 0.6))),
    )
    points = _reshaped(np.ascontiguousarray(xyz.T), rng)
    for chance, step in steps:
        if rng.random() < chance and (changed := step(points, rng)).shape[1] >= _FEWEST:
            points = changed
    return _in_another_frame(points, height, rng).T


def voxel_filter(points: np.ndarray, size: float) -> np.ndarray:
    """The centroid of each occupied cube of this many metres."""
    x, y, z = np.floor(points / size).astype(np.int64)
    _, voxels, counts = np.unique((x << 40) + (y << 20) + z, False, True, True)
    return np.array([np.bincount(voxels, axis) / counts for axis in points], np.float32)


def _reshaped(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another place of the same kind: stretched, mirrored and with other swells in the ground."""
    stretch = rng.uniform(0.88, 1.14) * rng.uniform(0.9, 1.1, 3) * (1, rng.choice((-1, 1)), 1)
    x, y, z = points * stretch[:, None].astype(np.float32)
    for wavelength in (25.0, 70.0):
        kx, ky = rng.normal(0, 2 * np.pi / wavelength, 2).tolist()
        swell = rng.exponential(0.002 * wavelength)
        z = z + swell * np.sin(kx * x + ky * y + rng.uniform(0, 2 * np.pi))
    return np.array([x, y, z])


def _lower_view(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    top = float(np.tan(np.radians(rng.uniform(0, 8))))
    return points.compress(points[2] < top * np.hypot(points[0], points[1]), axis=1)


def _operator(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A person, a mast or a cab beside the sensor, which takes the beams that meet it."""
    distance, width, top = rng.uniform((0.4, 0.1, -0.2), (2.0, 0.8, 1.0)).tolist()
    flat = np.hypot(points[0], points[1])
    hidden = _within(points, width / distance, rng) & (points[2] * distance < top * flat)
    return points * np.where(hidden & (flat > distance), distance / flat, np.float32(1))


def _precipitation(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Drops, flakes or dust stop some beams within a few metres, and dim the far returns."""
    ranges = np.linalg.norm(points, axis=0)
    stopped = rng.gamma(2, rng.uniform(0.7, 3), len(ranges)).astype(np.float32)
    hit = (rng.random(len(ranges)) < rng.exponential(0.015)) & (stopped < ranges)
    seen = hit | (rng.random(len(ranges)) < np.exp(-ranges / rng.uniform(30, 200)))
    return (points * np.where(hit, stopped / ranges, 1)).compress(seen, axis=1)


def _reflections(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Glass, paint and puddles send some beams on, so that they seem to end farther away."""
    glossy = _within(points, rng.uniform(0.02, 0.5), rng) & (rng.random(points.shape[1]) < 0.1)
    return points * np.where(glossy, np.float32(rng.uniform(1.2, 3)), np.float32(1))


def _carrier(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The roof or deck below the sensor takes the steepest beams, or they are cut out."""
    drop, ahead, behind, side = rng.uniform((0.2, 0.3, 0.3, 0.3), (0.9, 2.0, 2.5, 0.9)).tolist()
    share = drop / np.maximum(-points[2], 1e-3)
    x, y = points[:2] * share
    on_deck = (share < 1) & (x < ahead) & (x > -behind) & (np.abs(y) < side)
    if rng.random() < 0.5:
        return points.compress(~on_deck, axis=1)
    return points * np.where(on_deck, share, 1)


def _deskewed(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each point moves by what the vehicle drove during its part of the turn, at up to 30 m/s."""
    driven = np.arctan2(points[1], points[0]) * (rng.uniform(0, 3) / (2 * np.pi))
    return np.array([points[0] + driven, points[1], points[2]])


def _sector(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return points.compress(_within(points, np.radians(rng.uniform(115, 320)), rng), axis=1)


def _shorter_range(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return points.compress(np.hypot(points[0], points[1]) < rng.uniform(20, 60), axis=1)


def _thinned(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return points.compress(rng.random(points.shape[1]) < rng.uniform(0.3, 0.8), axis=1)


def _within(points: np.ndarray, width: float, rng: np.random.Generator) -> np.ndarray:
    """Which points lie in a sector of so many radians, at a random bearing."""
    off = np.abs(np.arctan2(points[1], points[0]) - rng.uniform(-np.pi, np.pi))
    return np.minimum(off, 2 * np.pi - off) < width / 2


def _in_another_frame(points: np.ndarray, height: float, rng: np.random.Generator) -> np.ndarray:
    """The sensor's frame, perhaps tilted; the vehicle's; or that of an odometry close by."""
    kind = rng.random()
    aside = 0.0 if kind < 0.55 else 1.0 if kind < 0.92 else 6.0
    offset = np.array([*rng.normal(0, aside, 2), height * (kind >= 0.55)], np.float32)
    roll, pitch = np.radians(rng.normal(0, 9 if rng.random() < 0.25 else 1, 2).clip(-20, 20))
    turn = rotation(0, 0, rng.uniform(0, 2 * np.pi)) @ rotation(roll, pitch, 0)
    return np.einsum("ij,jn->in", turn.astype(np.float32), points + offset[:, None])
