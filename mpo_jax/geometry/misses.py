"""Misses that a driver or a simulator has stored as points at one fixed range."""

import numpy as np

from mpo_jax.arrays import spread
from mpo_jax.scans.scan import Scan

_NEAREST = 20.0  # Metres. No outdoor sensor's range ends sooner.
_THICKNESS = 5e-4  # Of the range: enough for rounding, and for beams that start off the origin.


def find_misses(xyz: np.ndarray) -> np.ndarray | None:
    """(N,) bool for the points that stand for no return, or None if there are none.

    They are the farthest points, if 1% to 90% of all share that range, and are not just one
    beam's ring on level ground. The origin must be the sensor's.
    """
    if np.count_nonzero(_outermost(spread(xyz, 1024))) < 3:  # Spares most scans the full pass.
        return None
    misses = _outermost(xyz)
    if not 0.01 <= misses.mean() <= 0.9:
        return None
    heights = xyz[misses, 2]
    return misses if heights.max() > 0 or np.ptp(heights) > 0.5 else None


def without_misses(scan: Scan) -> Scan:
    """The scan without such points: the very same object if it has none."""
    misses = find_misses(scan.xyz)
    return scan if misses is None else scan.take(~misses)


def _outermost(xyz: np.ndarray) -> np.ndarray:
    squares = np.einsum("ij,ij->i", xyz, xyz)
    return squares >= squares.max(initial=_NEAREST**2) * (1 - 2 * _THICKNESS)
