"""The terrain, laid out along a road, and where rays meet it.

Road coordinates are `s`, which is the world's x, and `d`, metres to the left of the road's middle.
"""

import dataclasses
from typing import Protocol

import numpy as np

from mpo_jax.simulation.raycast import azimuths

HALF_WIDTH = 128  # Metres of ground to each side of the road; its edge continues beyond.
HEIGHTS_ACROSS = 2  # Heights per metre of d. There is one per metre of s.
COVER_CELLS = 8  # Cells of ground cover per metre.
COVER_HALF_WIDTH = 64

_SAMPLES = 64  # Of a profile; a power of two, for the binary search.
_SPOKES = 240  # Azimuths at which the ground is sampled; columns interpolate between them.


class Terrain(Protocol):
    """What rendering needs of the ground."""

    def height(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Its z under points of the world."""

    def material(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """What covers it at points of the world."""


@dataclasses.dataclass(frozen=True, eq=False)
class Ground:
    """A height field and what covers it.

    Attributes:
      middle: (S,) the world's y of the road's middle at every metre of s.
      heights: (S, 2 * HALF_WIDTH * HEIGHTS_ACROSS + 1) metres.
      cover: (S * COVER_CELLS, 2 * COVER_HALF_WIDTH * COVER_CELLS) values of `Material`.
    """

    middle: np.ndarray
    heights: np.ndarray
    cover: np.ndarray

    def road(self, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The y of the road's middle, and its dy / ds."""
        index, share = _split(s, len(self.middle))
        y = self.middle.take(index)
        slope = self.middle.take(index + 1) - y
        return y + slope * share, slope

    def offset(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The d of points of the world."""
        middle, slope = self.road(x)
        return (y - middle) / np.sqrt(1 + slope * slope)

    def locate(self, s: np.ndarray, d: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The world's y at road coordinates, and the road's heading there in radians."""
        middle, slope = self.road(s)
        return middle + d * np.sqrt(1 + slope * slope), np.arctan(slope)

    def height(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The ground's z under points of the world."""
        length, width = self.heights.shape
        row, along = _split(x, length)
        column, across = _split((self.offset(x, y) + HALF_WIDTH) * HEIGHTS_ACROSS, width)
        cell = row * width + column
        a, b, c, d = (self.heights.take(cell + step) for step in (0, 1, width, width + 1))
        near = a + (b - a) * across
        return near + (c + (d - c) * across - near) * along

    def material(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """What covers the ground at points of the world."""
        length, width = self.cover.shape
        row, _ = _split(x * COVER_CELLS, length)
        column, _ = _split((self.offset(x, y) + COVER_HALF_WIDTH) * COVER_CELLS, width)
        return self.cover.take(row * width + column)


def _split(position: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The cell of a table that a position lies in, and how far through it."""
    position = np.clip(position, 0, size - 1.01)
    whole = np.floor(position)
    return whole.astype(np.intp), position - whole


def profiles(
    ground: Terrain, origin: np.ndarray, rotation: np.ndarray, columns: int, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """The ground in the plane of each column, in the sensor's frame.

    It is sampled every 9% of the distance, which rounds off kerbs and far crests, and is only
    approximate where a strongly tilted sensor looks at a steep slope.

    Returns:
      (K,) distances from the sensor's axis, and (K, columns) heights at them.
    """
    distances = np.append(1e-4, np.geomspace(0.5, reach, _SAMPLES - 1)).astype(np.float32)
    spokes = azimuths(_SPOKES)
    outward = rotation[:, :1] * np.cos(spokes) + rotation[:, 1:2] * np.sin(spokes)
    x, y, z = origin[:, None, None] + outward[:, None] * distances[:, None]
    up = rotation[:, 2]
    # A tilted sensor's "down" is not the world's, so the foot of each sample is found by
    # iteration, starting from level ground.
    heights = (ground.height(origin[:1], origin[1:2]) - z) / up[2]
    for _ in range(2):
        heights = (ground.height(x + heights * up[0], y + heights * up[1]) - z) / up[2]
    position = ((np.arange(columns) + 0.5) * _SPOKES / columns - 0.5) % _SPOKES
    spoke, share = position.astype(int), (position % 1).astype(np.float32)
    change = np.roll(heights, -1, axis=1) - heights
    return distances, heights.take(spoke, axis=1) + change.take(spoke, axis=1) * share


def cast_ground(
    distances: np.ndarray, heights: np.ndarray, elevations: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(H, W) ranges to the `profiles`, infinite for a miss, and cosines of incidence."""
    columns = heights.shape[1]
    horizon = heights / distances[:, None]
    for sample in range(1, _SAMPLES):  # Much faster than np.maximum.accumulate.
        np.maximum(horizon[sample - 1], horizon[sample], out=horizon[sample])
    cos, sin = np.abs(np.cos(elevations))[:, None], np.sin(elevations)[:, None]
    slope = sin / np.maximum(cos, 1e-3)
    # Binary search for the last sample that each ray clears.
    cell = np.tile(np.arange(columns), (len(elevations), 1))
    for power in reversed(range(_SAMPLES.bit_length() - 1)):
        stride = columns << power
        cell += (horizon.reshape(-1)[stride:].take(cell) < slope) * stride
    grades = np.diff(heights, axis=0) / np.diff(distances)[:, None]
    drops = grades * distances[:-1, None] - heights[:-1]
    grade, drop = grades.take(cell, mode="clip"), drops.take(cell, mode="clip")
    closing = np.maximum(grade * cos - sin, 1e-6)
    ranges = np.where(cell < grades.size, drop / closing, np.inf)
    return ranges, closing / np.sqrt(1 + grade * grade)
