"""The tilt of a sweep that a calibration has levelled, which bends each beam into a wave."""

import itertools

import numpy as np

from mpo_jax.geometry.beams.cloud import PaddedCloud

MAX_TILT = 5.0  # Degrees. More is a mount, which the user gives.
_SECTORS = 18
_TRIPLES = np.array([*itertools.combinations(range(0, _SECTORS, 2), 3)]).T
_ON_BEAM = np.radians(0.03)


def find_tilt(cloud: PaddedCloud) -> tuple[float, float, float] | None:
    """Roll, pitch and 0, in degrees, of the cone on which the highest or the lowest points lie.

    The directions of one beam end on a plane, whose normal is the sensor's axis.
    """
    points = cloud[cloud.pick(8192)].clear()
    if not len(points):
        return None
    sectors = (points.turns() * _SECTORS).astype(np.intp) % _SECTORS
    order = np.argsort(200 * sectors + points.elevations())
    edges = np.searchsorted(sectors[order], np.arange(_SECTORS + 1))
    fits = []
    for outermost in (order.take(edges[:-1], mode="clip"), order[edges[1:] - 1]):
        rays = points[outermost].xyz().astype(float)
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        a, b, c = rays[_TRIPLES]
        normals = np.cross(b - a, c - a)
        margins = _ON_BEAM * np.linalg.norm(normals, axis=1)
        on_cone = np.abs(rays @ normals.T - (normals * a).sum(axis=1)) < margins
        fits.append(rays[on_cone[:, on_cone.sum(axis=0).argmax()]])
    if len(rays := max(fits, key=len)) < _SECTORS // 2:
        return None
    axis = np.linalg.svd(rays - rays.mean(axis=0))[2][2]
    x, y, z = axis if axis[2] > 0 else -axis
    if z < np.cos(np.radians(MAX_TILT)):
        return None
    return float(np.degrees(-np.arcsin(y))), float(np.degrees(np.arctan2(x, z))), 0.0
