"""The cylinder round the origin that a level cloud is sorted into: layers, rings and sectors.

Stored models depend on these numbers. Another grid needs another `View.revision`.
"""

from typing import Any

import numpy as np

LAYERS, RINGS, SECTORS = 32, 32, 128
REACH = 80.0  # Metres from the origin, along the ground.
FLOOR, CEILING = -6.0, 25.0  # Metres above the ground.

_LOWEST = -1.1  # Metres above the ground. All below it shares the first layer.
_LAYER_SCALE, _RING_SCALE = 6.0, 16.0
_LAST_LAYER, _LAST_RING = 0.78, REACH / (REACH + _RING_SCALE)


def layer_at(height: Any) -> Any:
    """The fractional layer, from the bottom. Layers are 0.2 m thick at the ground, 0.6 m at 5 m."""
    above = (height - _LOWEST).clip(0)
    return above / (above + _LAYER_SCALE) * (LAYERS / _LAST_LAYER)


def ring_at(distance: Any) -> Any:
    """The fractional ring, from the origin. Rings are 0.4 m wide there, and 2 m wide at 20 m."""
    return distance / (distance + _RING_SCALE) * (RINGS / _LAST_RING)


def row_heights() -> np.ndarray:
    """(LAYERS,) metres above the ground of the middle of each panorama row, highest first."""
    share = (np.arange(LAYERS)[::-1] + 0.5) * (_LAST_LAYER / LAYERS)
    return _LAYER_SCALE * share / (1 - share) + _LOWEST


def row_distances() -> np.ndarray:
    """(RINGS,) metres from the origin of the middle of each row from above, farthest first."""
    share = (np.arange(RINGS)[::-1] + 0.5) * (_LAST_RING / RINGS)
    return _RING_SCALE * share / (1 - share)
