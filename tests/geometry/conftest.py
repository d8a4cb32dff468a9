import numpy as np
import pytest

from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.scans.scan import Grid, Scan


def _rays(elevations, columns, phase=0.5):
    """(H, W, 3) unit vectors in a panorama's order. `phase` is in columns and may be (H, W)."""
    up = np.radians(np.asarray(elevations, float))[:, None]
    around = np.pi - (np.arange(columns) + phase) * 2 * np.pi / columns
    axes = np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)
    return np.stack(np.broadcast_arrays(*axes), -1)


def _street(rays, height=1.8, ceiling=None):
    """Ranges to the ground and to the 12 m high walls of a yard; 0 for the sky."""
    with np.errstate(divide="ignore"):
        x, y, z = np.moveaxis(rays, -1, 0)
        walls = np.minimum(np.where(x > 0, 23, 17) / abs(x), np.where(y > 0, 9, 13) / abs(y))
        level = np.where(z < 0, height, ceiling or np.inf) / abs(z)
        ranges = np.minimum(walls, level)
    return np.where(ranges * z < 12, ranges, 0)


class Sweeps:
    """Builds scans whose right panorama is known."""

    rays = staticmethod(_rays)
    street = staticmethod(_street)

    @staticmethod
    def from_image(points, intensity=None, organized=False):
        """The scan of (H, W, 3) points, where a miss is 0 0 0."""
        cells = np.flatnonzero(points.any(-1)).astype(np.int32)
        values = None if intensity is None else intensity.ravel()[cells].astype(np.float32)
        grid = Grid(points.shape[:2], cells) if organized else None
        return Scan(points.reshape(-1, 3)[cells].astype(np.float32), values, grid)

    def yard(self, sensor="hdl32e", columns=900, phase=0.5, **place):
        """A scan of the yard, and its (H, W) ranges."""
        beams = get_sensor(sensor).elevations if isinstance(sensor, str) else sensor
        rays = _rays(beams, columns, phase)
        ranges = _street(rays, **place)
        return self.from_image(rays * ranges[..., None], np.full(ranges.shape, 90)), ranges

    @staticmethod
    def shuffled(scan, seed=0):
        order = np.random.default_rng(seed).permutation(len(scan.xyz))
        return Scan(scan.xyz[order], None if scan.intensity is None else scan.intensity[order])


@pytest.fixture(scope="session")
def sweeps():
    return Sweeps()
