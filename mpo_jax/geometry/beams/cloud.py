"""A scan's points, laid out for fast passes over them."""

import numpy as np

from mpo_jax.arrays import aligned_empty, capacity, quantiles

CHUNK = 1 << 12  # Points that are projected at a time, so that the steps stay in the cache.
SAMPLE = 2048

# Metres above the origin at which the upper and the lower beams start. Seen from the origin, the
# near points of a raised beam lie rows away from its far ones.
Lift = tuple[float, float]
NO_LIFT = (0.0, 0.0)
# In order: most sensors, the frames of the Ouster OS0/OS1 and OS2, the HDL-64E's two laser blocks.
LIFTS = (NO_LIFT, (0.036, 0.036), (0.075, 0.075), (0.205, 0.12))
LOWER_SLOPE = -0.151  # The lower block starts at -8.6 degrees.


class Cloud:
    """Points as (N,) float32 arrays `x`, `y` and `z`."""

    def __init__(
        self, x: np.ndarray, y: np.ndarray, z: np.ndarray, flat: np.ndarray | None = None
    ) -> None:
        self.x, self.y, self.z, self._flat = x, y, z, flat

    @property
    def flat(self) -> np.ndarray:
        """Horizontal distances. An organized scan needs only those of a sample."""
        if self._flat is None:
            self._flat = np.sqrt(self.x * self.x + self.y * self.y)
        return self._flat

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, picks: np.ndarray) -> "Cloud":
        return Cloud(self.x[picks], self.y[picks], self.z[picks])

    def xyz(self) -> np.ndarray:
        """(N, 3)."""
        return np.stack([self.x, self.y, self.z]).T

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

    def clear(self) -> "Cloud":
        """The points that are too far away to be the vehicle's."""
        return self[np.flatnonzero(self.flat > 1.0)]

    def farther_half(self) -> "Cloud":
        """The points whose direction the sensor's motion and size distort least."""
        middle = len(self) // 2
        return self[np.flatnonzero(self.flat >= np.partition(self.flat, middle)[middle])]


class PaddedCloud(Cloud):
    """A whole scan in a buffer of chunks, with a sample that ignores the points' order.

    Attributes:
      planes: (4, M) float32 rows of x, y, z and room for intensity. Zeros fill the last chunk,
        and what follows it is never touched.
      picks: Indices of the sample.
      sample: About `SAMPLE` points.
    """

    def __init__(self, xyz: np.ndarray) -> None:
        count = len(xyz)
        self.planes = aligned_empty((4, capacity(count)))
        self.planes[:3, :count] = xyz.T
        self.planes[:, count : count + CHUNK] = 0
        super().__init__(*self.planes[:3, :count])
        self.picks = self.pick(SAMPLE)
        self.sample = self[self.picks]

    def pick(self, count: int) -> np.ndarray:
        """The indices of about so many points, by a hash of their coordinates."""
        hashes = self.x.view(np.uint32) + self.y.view(np.uint32)
        hashes *= np.uint32(2654435761)
        picks = np.flatnonzero(hashes <= (2**32 - 1) * count // max(len(self), count))
        return picks if len(picks) >= count // 4 else np.arange(len(self))  # Copies share a hash.
