"""A scan to a panorama from its bare points, or to the reason why it shows no place."""

import jax
import numpy as np

from mpo_jax.arrays import SMALL_LOOPS, aligned_empty, capacity
from mpo_jax.geometry.errors import PartialSweep, UnfitScan, wrong_unit_or_origin
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.points import grid
from mpo_jax.geometry.points.ground import level
from mpo_jax.geometry.points.render import CHUNK, MIN_VIEW, MIN_VOXELS, Views, render
from mpo_jax.scans.scan import Scan

_render = jax.jit(render, compiler_options=SMALL_LOOPS)


def to_panorama(scan: Scan, mount: Mount, check: bool) -> Panorama:
    """With `check`, a cloud that is not `Views.is_fit` raises `UnfitScan`."""
    views = views_of(_upright(scan.xyz, mount))
    if check and not views.is_fit():
        raise _refusal(scan, views)
    depth, observed = np.array(views.depth), np.array(views.observed)
    overhead = np.array(views.overhead, np.float16)
    return Panorama(depth, None, depth > 0, observed, max_range=grid.REACH, overhead=overhead)


def views_of(xyz: np.ndarray) -> Views:
    """`render` of (N, 3) points. Clouds of nearly any size share one compilation."""
    points = aligned_empty((3, capacity(len(xyz))))
    points[:, : len(xyz)] = xyz.T
    points[:, len(xyz) : len(xyz) + CHUNK] = 0
    return jax.tree.map(np.asarray, _render(points, len(xyz)))


def levelled(xyz: np.ndarray, mount: Mount) -> np.ndarray:
    """(N, 3) points as the panorama has them: level, and with z as the height above the ground."""
    xyz = _upright(xyz, mount)
    x, y, z = xyz.T
    return np.stack(level(x, y, z, views_of(xyz).ground), axis=1)


def _upright(xyz: np.ndarray, mount: Mount) -> np.ndarray:
    if mount.body is not None:
        xyz = xyz[~mount.on_body(mount.centre(xyz))]
    return mount.level(xyz)


def _refusal(scan: Scan, views: Views) -> UnfitScan:
    if not len(scan.xyz):
        return PartialSweep(f"{scan.source}: has no returns; check the sensor and the export")
    if cause := wrong_unit_or_origin(scan.xyz):
        return UnfitScan(f"{scan.source}: {cause}")
    if 0 < views.view < MIN_VIEW:
        return PartialSweep(
            f"{scan.source}: covers {views.view:.0f} degrees round its origin; give a view of 120 "
            "or more, with the origin on the sensor or its vehicle"
        )
    if views.voxels < MIN_VOXELS:
        return UnfitScan(
            f"{scan.source}: has too few returns between 0.5 m and its farthest range, up to "
            f"{grid.REACH:.0f} m; give a whole sweep in metres"
        )
    return UnfitScan(
        f"{scan.source}: shows no ground, like random noise; if the sensor is upside down or on "
        "its side, give --mount=ROLL,PITCH,YAW"
    )
