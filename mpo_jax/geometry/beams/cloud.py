"""A scan's points, laid out for fast passes over them."""

import dataclasses

import numpy as np

from mpo_jax.arrays import aligned_empty, quantiles

CHUNK = 1 << 12  # Points that are projected at a time, so that the steps stay in the cache.
SAMPLE = 2048

# Metres above the origin at which the upper and the lower beams start. Seen from the origin, the
# near points of a raised beam lie rows away from its far ones.
Lift = tuple[float, float]
NO_LIFT = (0.0, 0.0)
# In order: most sensors, the frames of the Ouster OS0/OS1 and OS2, the HDL-64E's two laser blocks.
LIFTS = (NO_LIFT, (0.036, 0.036), (0.075, 0.075), (0.205, 0.12))
LOWER_SLOPE = -0.151  # The lower block starts at -8.6 degrees.


@dataclasses.dataclass(frozen=True, eq=False)
class Points:
    """Coordinates as (N,) float32 arrays; `flat` is the horizontal distance."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    flat: np.ndarray

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, picks: np.ndarray) -> "Points":
        return Points(self.x[picks], self.y[picks], self.z[picks], self.flat[picks])

    def ranges(self) -> np.ndarray:
        """Metres from the origin."""
        return np.sqrt(self.flat * self.flat + self.z * self.z)

    def turns(self) -> np.ndarray:
        """Azimuths as a share of a panorama's width, from its left edge."""
        return 0.5 - np.arctan2(self.y, self.x) * (0.5 / np.pi)

    def elevations(self, lift: Lift = NO_LIFT) -> np.ndarray:
        """Degrees above the horizon, as seen from where the beams start."""
        upper, lower = lift
        z = self.z - upper if upper else self.z
        if lower != upper:
            z = z + (z < LOWER_SLOPE * self.flat) * np.float32(upper - lower)
        return np.arctan2(z, self.flat) * (180 / np.pi)

    def ground(self) -> float:
        """Roughly the z of the ground nearby."""
        return quantiles(self.z[self.flat <= quantiles(self.flat, 0.5)[0]], 0.2)[0]

    def clear(self) -> "Points":
        """The points that are too far away to be the vehicle's."""
        return self[np.flatnonzero(self.flat > 1.0)]

    def farther_half(self) -> "Points":
        """The points whose direction the sensor's motion and size distort least."""
        middle = len(self) // 2
        return self[np.flatnonzero(self.flat >= np.partition(self.flat, middle)[middle])]


@dataclasses.dataclass(frozen=True, eq=False)
class Cloud:
    """A scan in whole chunks, and a sample of it that does not depend on the points' order.

    Attributes:
      planes: (4, M) float32 rows of x, y, z and room for intensity. Zeros fill the last chunk,
        and what follows it is never touched.
      points: The points without the padding.
      picks: Indices of the sample.
      sample: About `SAMPLE` points.
    """

    planes: np.ndarray
    points: Points
    picks: np.ndarray
    sample: Points


def capacity(count: int, steps: int = 1) -> int:
    """The buffer for so many points or cells: 128 x 2048, or one of so many sizes a doubling."""
    unit = max(1 << 18, (1 << (count - 1).bit_length()) // (2 * steps))
    return max(-(-count // unit), 1) * unit


def make_cloud(xyz: np.ndarray) -> Cloud:
    """Lays out (N, 3) points."""
    count = len(xyz)
    planes = aligned_empty((4, capacity(count)))
    planes[:3, :count] = xyz.T
    planes[:, count : count + CHUNK] = 0
    x, y, z = planes[:3, :count]
    points = Points(x, y, z, np.sqrt(x * x + y * y))
    # A hash of its coordinates decides whether a point is in the sample.
    hashes = x.view(np.uint32) + y.view(np.uint32)
    hashes *= np.uint32(2654435761)
    picks = np.flatnonzero(hashes <= (2**32 - 1) * SAMPLE // max(count, SAMPLE))
    if len(picks) < SAMPLE // 4:  # Copies of one point share their hash.
        picks = np.arange(count)
    return Cloud(planes, points, picks, points[picks])
