"""A finished place: its ground, what stands and moves on it, and the route through it."""

import dataclasses
from typing import NamedTuple

import numpy as np

from mpo_jax.simulation.ground import Ground
from mpo_jax.simulation.solids import Solids


class Parts(NamedTuple):
    """Solids before they are put on the ground. Each field is (N,) float32.

    A part belongs to an object that stands at (s, d), turned by `yaw` from the road's heading, and
    moves `speed` metres along the road for each metre of the drive. Its centre is at (x, y, z) in
    that object's frame, which follows the ground's slope if `sloped`. The part leans forward by
    `lean` radians. The rest is as in `Solids`.
    """

    s: np.ndarray
    d: np.ndarray
    yaw: np.ndarray
    speed: np.ndarray
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    length: np.ndarray
    width: np.ndarray
    height: np.ndarray
    lean: np.ndarray
    sloped: np.ndarray
    rounded: np.ndarray
    taper_x: np.ndarray
    taper_y: np.ndarray
    density: np.ndarray
    material: np.ndarray
    tint: np.ndarray
    bay: np.ndarray
    storey: np.ndarray
    glazing: np.ndarray


def _frames(lean: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    """(3, 3, N) forward, left and up vectors."""
    cos, sin, level, dip = np.cos(yaw), np.sin(yaw), np.cos(lean), np.sin(lean)
    return np.array(
        [[cos * level, sin * level, -dip], [-sin, cos, 0 * yaw], [cos * dip, sin * dip, level]]
    )


def _downhill(ground: Ground, x: np.ndarray, y: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    """Radians by which the ground falls in the direction `yaw`, over a car's wheelbase."""
    dx, dy = 1.3 * np.cos(yaw), 1.3 * np.sin(yaw)
    behind, ahead = ground.height(np.array([x - dx, x + dx]), np.array([y - dy, y + dy]))
    return np.arctan((behind - ahead) / 2.6)


def place(parts: Parts, ground: Ground) -> Solids:
    """Puts parts on the ground."""
    y, heading = ground.locate(parts.s, parts.d)
    yaw = heading + parts.yaw
    slope = _downhill(ground, parts.s, y, yaw) * parts.sloped
    foot = np.array([parts.s, y, ground.height(parts.s, y)])
    offset = np.array([parts.x, parts.y, parts.z])[:, None]
    half = np.array([parts.length, parts.width, parts.height])[:, None] / 2
    return Solids(
        centre=foot + (_frames(slope, yaw) * offset).sum(0),
        axes=_frames(slope + parts.lean, yaw) * half,
        rounded=parts.rounded > 0,
        taper=np.array([parts.taper_x, parts.taper_y]),
        density=parts.density,
        material=parts.material.astype(np.uint8),
        tint=parts.tint,
        windows=np.array([parts.bay, parts.storey, parts.glazing]),
    )


def rotation(roll: float, pitch: float, yaw: float) -> np.ndarray:
    """The matrix Rz(yaw) Ry(pitch) Rx(roll), of radians. Positive pitch puts the nose down."""
    forward, left, up = _frames(np.array(pitch), np.array(yaw))
    cos, sin = np.cos(roll), np.sin(roll)
    return np.stack([forward, cos * left + sin * up, cos * up - sin * left], axis=1)


@dataclasses.dataclass(frozen=True, eq=False)
class Site:
    """One place.

    Attributes:
      ground: Its terrain.
      fixed: What stands still.
      moving: Traffic and walkers, as they are when the drive starts.
      route: (2, K) s and d of points along the drive.
      headroom: The greatest height at which a sensor can pass.
      footway: Another route, off the road, that a small robot takes; None if it takes the same.
    """

    ground: Ground
    fixed: Solids
    moving: Parts
    route: np.ndarray
    headroom: float
    footway: np.ndarray | None

    def _waypoints(self, progress: float, beyond: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The s and d at some metres beyond a share of the route."""
        driven = np.append(0, np.hypot(*np.diff(self.route)).cumsum())
        metres = progress * driven[-1] + beyond
        return np.interp(metres, driven, self.route[0]), np.interp(metres, driven, self.route[1])

    def pose(self, progress: float) -> tuple[np.ndarray, np.ndarray]:
        """The point on the ground and the rotation of a vehicle, at a share of the route."""
        s, d = self._waypoints(progress, np.array([-2.0, 0.0, 2.0]))
        y, _ = self.ground.locate(s, d)
        yaw = np.arctan2(y[2] - y[0], s[2] - s[0])
        x, y = s[[1, 1]], y[[1, 1]]
        pitch, roll = _downhill(self.ground, x, y, yaw - np.array([0, np.pi / 2]))
        return np.array([x[0], y[0], self.ground.height(x, y)[0]]), rotation(roll, pitch, yaw)

    def solids(self, progress: float, reach: float) -> Solids:
        """What is within `reach` metres of the vehicle, at a share of the route."""
        (s,), (d,) = self._waypoints(progress, np.zeros(1))
        length = len(self.ground.middle)
        now = (self.moving.s + self.moving.speed * np.float32(s - self.route[0, 0])) % length
        in_the_way = (np.abs(now - s) < 7.5) & (np.abs(self.moving.d - d) < 1.9)
        near = np.flatnonzero((np.abs(now - s) < reach) & ~in_the_way)
        moving = Parts(*(field.take(near) for field in self.moving._replace(s=now)))

        y, _ = self.ground.locate(np.array(s), np.array(d))
        east, north, _ = self.fixed.centre
        radius = np.abs(self.fixed.axes[:, :2]).sum((0, 1))
        distance = np.sqrt(np.square(east - float(s)) + np.square(north - float(y)))
        fixed = self.fixed.select(np.flatnonzero(distance < reach + radius))
        return fixed.joined(place(moving, self.ground))
