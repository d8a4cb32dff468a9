"""Moves a PCD file's points into the frame of its VIEWPOINT, if they are not there already.

Some tools store registered points and the sensor's place among them. Others store the sensor's
own points and the pose that would register them. The header is the same for both.
"""

import dataclasses

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans.scan import Scan
from mpo_jax.scans.transforms import pose_matrix

# Metres: a shift that changes nothing, the reach of a carrier, and more than a mount's offset.
NEGLIGIBLE, _CARRIER, _APART = 0.05, 1.5, 5.0
_SAMPLE = 8192
_BIN = np.radians(0.05)


def in_sensor_frame(scan: Scan, viewpoint: np.ndarray, scans_in: str | None) -> Scan:
    """The scan as its sensor saw it.

    Args:
      scan: The points as stored.
      viewpoint: x y z, then a quaternion w x y z.
      scans_in: The frame of the points: "sensor", "world", or None if the points must show it.
    """
    position, rotation = viewpoint[:3], viewpoint[3:]
    offset = float(np.linalg.norm(position))
    if scans_in == "sensor" or (offset < NEGLIGIBLE and scans_in is None) or not len(scan.xyz):
        return scan
    if not (np.isfinite(viewpoint).all() and rotation.any()):
        raise InputError(f"VIEWPOINT {viewpoint.tolist()} is not a position and a rotation")
    # Misses that were registered with the rest lie at the sensor's position.
    returns = (scan.xyz != position.astype(np.float32)).any(axis=1)
    stored = scan.xyz[returns]
    turn = pose_matrix([*position, *np.roll(rotation, -1)])[:3, :3]
    moved = ((stored - position) @ turn).astype(np.float32)
    registered = bool(scans_in) or not len(stored) or is_registered(stored, moved, offset)
    if registered is None:
        raise InputError(
            "its points do not settle how to take its VIEWPOINT; give --scans_in=world if that is "
            "the sensor's place among them, or --scans_in=sensor if the sensor is at their origin"
        )
    return dataclasses.replace(scan.take(returns), xyz=moved) if registered else scan


def is_registered(stored: np.ndarray, moved: np.ndarray, offset: float) -> bool | None:
    """Whether the sensor is at the origin of `moved`, rather than of `stored`; None if unsure.

    Returns crowd round their sensor, which settles it for places far apart. For nearer ones, the
    beams do: only from the sensor does each keep one elevation.
    """
    step = len(stored) // _SAMPLE | 1
    clouds = np.array([stored[::step], moved[::step]], float)
    ranges = np.linalg.norm(clouds, axis=2)
    # The carrier, and misses that a driver puts at one spot, would lend either place support.
    clear = ranges.min(axis=0) > _CARRIER
    if clear.any():
        nearness = 1 / np.median(ranges[:, clear], axis=1)
        sharpness = [_sharpness(xyz) for xyz in clouds[:, clear]]
        strongest_first = [(nearness, 2.5), (sharpness, 1.3)]
        if offset > _APART:
            strongest_first.append((nearness, 1.5))
        for (as_stored, as_moved), margin in strongest_first:
            if not 1 / margin < as_moved / as_stored < margin:
                return bool(as_moved > as_stored)
    return None


def _sharpness(xyz: np.ndarray) -> float:
    """How much likelier two points are to share an elevation than to lie 0.15 degrees apart."""
    elevation = np.arctan2(xyz[:, 2], np.hypot(xyz[:, 0], xyz[:, 1]))
    counts = np.bincount(((elevation + 2) / _BIN).astype(int), minlength=4)
    prior = 200  # Keeps a few points from deciding by chance.
    return float((counts @ (counts - 1) + prior) / (counts[3:] @ counts[:-3] + prior))
