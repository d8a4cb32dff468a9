"""From a panorama's pixels to points around the sensor, and back."""

import numpy as np

from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.points import grid
from mpo_jax.geometry.points.project import levelled
from mpo_jax.geometry.sensors import row_positions
from mpo_jax.geometry.view import View

MAX_POINTS = 60_000


def scan_points(xyz: np.ndarray, view: View) -> np.ndarray:
    """(N, 3) as the projection has them: as many of a scan's points as a figure can show."""
    if view.projection == "points":
        return _some(levelled(xyz, view.mount))
    xyz = view.mount.centre(_some(xyz))
    return view.mount.level(xyz[~view.mount.on_body(xyz)])


def _some(xyz: np.ndarray) -> np.ndarray:
    if len(xyz) > MAX_POINTS:  # At random, since every n-th point could all be one beam's.
        return xyz[np.random.default_rng(0).choice(len(xyz), MAX_POINTS, replace=False)]
    return xyz


def panorama_points(pano: Panorama) -> np.ndarray:
    """(N, 3): one point for each pixel with a return, and for each filled cell from above."""
    rows, columns = np.nonzero(pano.mask)
    if pano.overhead is not None:
        rings, sectors = np.nonzero(pano.overhead[..., 2])
        flat = np.append(pano.depth[rows, columns] * grid.REACH, grid.row_distances()[rings])
        heights = np.append(grid.row_heights()[rows], pano.overhead[rings, sectors, 0])
        left = _azimuths(np.append(columns, sectors), grid.SECTORS)
        return np.stack([flat * np.cos(left), flat * np.sin(left), heights], axis=1)
    assert pano.elevations is not None
    up, left = np.radians(pano.elevations[rows]), _azimuths(columns, pano.depth.shape[1])
    rays = np.stack([np.cos(up) * np.cos(left), np.cos(up) * np.sin(left), np.sin(up)], axis=1)
    return (rays * pano.depth[rows, columns, None] * pano.max_range).astype(np.float32)


def values_at(image: np.ndarray, elevations: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """(N,) the pixel of an (H, W) image in each point's direction; NaN above or below it."""
    height, width = image.shape
    x, y, z = xyz.T
    rows = row_positions(np.degrees(np.arctan2(z, np.hypot(x, y))), elevations)
    columns = _columns(x, y, width)
    values = image[np.nan_to_num(rows).round().astype(int).clip(0, height - 1), columns]
    return np.where(np.isnan(rows), np.nan, values)


def values_in_both_views(image: np.ndarray, depth: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """(N,) each level point's share of a map of `Panorama.both_views`; NaN outside the grid.

    A point has the value of its cell from above. If nothing stands before it, so that the
    panorama's `depth` shows it, it has that of its pixel as well.
    """
    side, above = np.split(image, 2)
    with np.errstate(invalid="ignore", over="ignore"):
        flat = np.hypot(xyz[:, 0], xyz[:, 1])
        inside = (flat < grid.REACH) & (xyz[:, 2] > grid.FLOOR) & (xyz[:, 2] < grid.CEILING)
    (x, y, heights), flat = xyz[inside].T, flat[inside]
    columns, rings = _columns(x, y, grid.SECTORS), grid.ring_at(flat)
    rows = -1 - grid.layer_at(heights).astype(int).clip(0, grid.LAYERS - 1)
    is_shown = rings < grid.ring_at(depth[rows, columns] * grid.REACH) + 1
    cells = above[-1 - rings.astype(int).clip(0, grid.RINGS - 1), columns]
    values = np.full(len(xyz), np.nan)
    values[inside] = cells + np.where(is_shown, side[rows, columns], 0)
    return values


def _columns(x: np.ndarray, y: np.ndarray, width: int) -> np.ndarray:
    return ((np.pi - np.arctan2(y, x)) / (2 * np.pi) * width).astype(int) % width


def _azimuths(columns: np.ndarray, width: int) -> np.ndarray:
    return np.pi - (columns + 0.5) * 2 * np.pi / width
