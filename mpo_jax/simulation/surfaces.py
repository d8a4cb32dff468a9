"""What a ray finds where it lands: the material, the angle, the grain and the windows."""

from typing import NamedTuple

import numpy as np

from mpo_jax.simulation import noise
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.solids import Solids

_PAINTS = (Material.CAR_PAINT, Material.BLACK_PAINT)


class Surface(NamedTuple):
    """One value for each ray.

    Attributes:
      ranges: Metres.
      incidence: The cosine of the angle between the ray and the surface's normal.
      material: Values of `Material`.
      tint: Factor on the material's albedo.
    """

    ranges: np.ndarray
    incidence: np.ndarray
    material: np.ndarray
    tint: np.ndarray


def solid_surface(
    solids: Solids, hits: np.ndarray, directions: np.ndarray, ranges: np.ndarray
) -> Surface:
    """The surface met by rays (3, N) from the origin that hit those solids at those ranges."""
    incidence = np.empty_like(ranges)
    material, tint, ranges = solids.material.take(hits), solids.tint.take(hits), ranges.copy()
    matrix, start = solids.own_frames()
    sizes = np.sqrt(np.square(solids.axes).sum(1))
    # A leaf may face any way, so foliage needs no normal.
    incidence[:] = 0.7
    rays = np.flatnonzero(material != Material.LEAVES)
    hit = hits.take(rays)
    step = np.einsum("kin,in->kn", matrix.take(hit, axis=2), directions.take(rays, axis=1))
    point = start.take(hit, axis=1) + step * ranges.take(rays)
    size, rounded = sizes.take(hit, axis=1), solids.rounded.take(hit)

    slant = solids.taper.take(hit, axis=1) / 2
    reach = np.abs(point)
    reach[:2] += slant * (1 + point[2])
    face = reach == reach.max(0)
    normal = np.sign(point) * face
    normal[2] += (slant * face[:2]).sum(0)
    normal += (point - normal) * rounded
    length = np.sqrt(np.square(normal / size).sum(0)) + 1e-9
    incidence[rays] = np.abs((normal * step).sum(0)) / length

    walls = np.flatnonzero((solids.windows[2].take(hit) > 0) & ~face[2])
    metres = (point.take(walls, axis=1) + 1) * size.take(walls, axis=1)
    along = np.where(face[0].take(walls), metres[1], metres[0])
    spacing, storey, share = solids.windows.take(hit.take(walls), axis=1)
    glass, pane = _windows(along / spacing, metres[2] / storey, share)
    rays, pane = rays.take(walls[glass]), pane[glass]
    # Behind some panes a beam finds a blind; behind the rest, the room or the seats, if anything.
    # How many have blinds is a habit of the building, and cars have none.
    habit = noise.lookup(noise.fractal(0.0), share[glass] * 7000, spacing[glass] * 100)
    clear = (pane > 0.8 * habit) | np.isin(material[rays], _PAINTS)
    ranges[rays] += 0.12 + np.where(clear, storey[glass], 0.2) * np.abs(pane)
    material[rays] = np.where(clear, Material.GLASS, Material.CLOTH)
    tint[rays] = np.exp(-0.7 * np.abs(pane))
    return Surface(ranges, incidence, material, tint)


def _windows(bay: np.ndarray, floor: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, ...]:
    """Whether points of a wall, in bays and floors, are glass; and a normal number per pane."""
    across, up = np.floor(bay), np.floor(floor)
    glass = (np.abs(bay - across - 0.5) < share / 2) & (np.abs(floor - up - 0.55) < share / 2.2)
    return glass, noise.lookup(noise.fractal(0.0), up + share * 5000, across)


def grain(points: np.ndarray) -> np.ndarray:
    """Noise of unit variance that is fixed to points (3, N) of the world."""
    volume = noise.fractal(2.0, noise.VOLUME)
    fine, coarse = (noise.lookup(volume, *(points * (1 / cell))) for cell in (0.03, 0.23))
    return 0.8 * fine + 0.6 * coarse
