"""A scan as an image."""

import dataclasses

import numpy as np

OVERHEAD_SCALE = 8  # A network reads `overhead` divided by this, which brings it near 1.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Panorama:
    """A cylindrical image of a scan, as seen from the sensor.

    Row 0 is the highest. Of W columns, column j is centred on the azimuth
    180 - (j + 0.5) * 360 / W degrees, so straight ahead is in the middle and left is left.
    On the beams, a row is an elevation. From bare points, it is a height above the ground, and
    the range is the distance along the ground.

    Attributes:
      depth: (H, W) float32, range over `max_range` clipped at 1; 0 for no return.
      reflectance: (H, W) float32 in 0..1, or None if the scan has no intensity.
      mask: (H, W) bool, True for a return.
      observed: (H, W) bool, False outside the sensor's view; None if all of it is in view.
      elevations: (H,) degrees of each row, if known.
      max_range: The metres that a depth of 1 stands for.
      dropped: How many points lay outside the field of view or the range limits.
      far_returns: Whether descriptors take a depth of 1 for a return, as under a view's revision 1.
      overhead: (H, W, 3) float16, from bare points alone: the cloud from above, in rings with the
        farthest first. A cell has its lowest and its highest point in metres above the ground,
        each right to a row of the panorama, and the number of those rows in which it has a point.
    """

    depth: np.ndarray
    reflectance: np.ndarray | None
    mask: np.ndarray
    observed: np.ndarray | None = None
    elevations: np.ndarray | None = None
    max_range: float = 100.0
    dropped: int = 0
    far_returns: bool = False
    overhead: np.ndarray | None = None

    def __repr__(self) -> str:
        channels = "depth" if self.reflectance is None else "depth and reflectance"
        size = " x ".join(map(str, np.shape(self.depth)))
        return f"Panorama({size}, {channels}, {np.mean(self.mask):.0%} returns)"

    @property
    def marked_depth(self) -> np.ndarray:
        """`depth`, with -1 outside the sensor's view."""
        return self.depth if self.observed is None else np.where(self.observed, self.depth, -1)

    @property
    def observed_above(self) -> np.ndarray:
        """(H, W) bool: False for the cells of `overhead` in a sector outside the sensor's view."""
        assert self.observed is not None
        return np.broadcast_to(self.observed.any(axis=0), self.observed.shape)

    @property
    def both_views(self) -> np.ndarray:
        """(2 H, W, 3) float32: `depth`, `mask` and `observed`, and below them `overhead`."""
        assert self.overhead is not None and self.observed is not None
        xp = self.depth.__array_namespace__()  # JAX's, while a model is exported.
        side = xp.stack([self.depth, self.mask, self.observed], axis=-1, dtype=np.float32)
        return xp.concatenate([side, self.overhead.astype(np.float32) / OVERHEAD_SCALE])
