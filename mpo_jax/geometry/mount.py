"""How a sensor sits on its vehicle."""

import dataclasses
import math
import re
from collections.abc import Sequence

import numpy as np

from mpo_jax.arrays import quantiles
from mpo_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Mount:
    """The pose of a sensor on a vehicle whose axes are x forward, y left and z up.

    Attributes:
      orientation: Roll, pitch and yaw in degrees, about the vehicle's x, y and z in that order,
        as in a ROS transform from the vehicle to the sensor. A positive pitch looks down.
      height: Metres of the sensor above the ground, for scans whose origin is on the ground.
      body: The box xmin, xmax, ymin, ymax, zmin, zmax that holds the vehicle, in metres from the
        sensor along the vehicle's axes.
    """

    orientation: tuple[float, ...] = (0.0, 0.0, 0.0)
    height: float | None = None
    body: tuple[float, ...] | None = None

    @property
    def turned(self) -> bool:
        """Whether the sensor's axes differ from the vehicle's."""
        return any(self.orientation)

    def rotation(self) -> np.ndarray:
        """(3, 3) matrix that takes a column vector from the sensor's axes to the vehicle's."""
        cr, cp, cy = np.cos(np.radians(self.orientation))
        sr, sp, sy = np.sin(np.radians(self.orientation))
        roll = np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])
        pitch = np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]])
        yaw = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
        return yaw @ pitch @ roll

    def level(self, xyz: np.ndarray) -> np.ndarray:
        """(N, 3) points along the vehicle's axes."""
        return xyz @ self.rotation().T.astype(xyz.dtype) if self.turned else xyz

    def upright(self, beams: np.ndarray) -> np.ndarray:
        """The sensor's elevations, highest first, as the vehicle sees them apart from any tilt."""
        return -beams[::-1] if self.turned and self.rotation()[2, 2] < 0 else beams

    def centre(self, xyz: np.ndarray) -> np.ndarray:
        """(N, 3) points, moved down by the height if their origin is on the ground."""
        if self.height is None or len(xyz) == 0:
            return xyz
        x, y, z = self.level(xyz).T
        flat = x * x + y * y
        if quantiles(z[flat <= quantiles(flat, 0.5)[0]], 0.2)[0] < -self.height / 2:
            return xyz
        return xyz - (self.height * self.rotation()[2]).astype(xyz.dtype)

    def on_body(self, xyz: np.ndarray) -> np.ndarray:
        """(N,) bool: which points, given along the sensor's axes, are the vehicle's own."""
        if self.body is None:
            return np.zeros(len(xyz), bool)
        limits = zip(self.level(xyz).T, self.body[::2], self.body[1::2], strict=True)
        x, y, z = ((values >= low) & (values <= high) for values, low, high in limits)
        return x & y & z


def make_mount(
    orientation: str | Sequence[float] | None = None,
    height: float | None = None,
    body: str | Sequence[float] | None = None,
) -> Mount:
    """A mount from flags or config values. Lists may be text, as in "180,0,0"; empty is unset."""
    angles = _numbers(orientation, 3, "--mount", "ROLL,PITCH,YAW in degrees")
    box = _numbers(body, 6, "--body", "XMIN,XMAX,YMIN,YMAX,ZMIN,ZMAX in metres from the sensor")
    if box and any(low >= high for low, high in zip(box[::2], box[1::2], strict=True)):
        raise InputError(f"--body={body}: each minimum must be below the maximum that follows it")
    if height is not None and not 0 < height <= 100:
        raise InputError(f"--height={height}: give the sensor's height above the ground in metres")
    return Mount(angles or (0.0, 0.0, 0.0), None if height is None else float(height), box)


def _numbers(
    value: str | Sequence[float] | None, count: int, flag: str, meaning: str
) -> tuple[float, ...] | None:
    parts = re.findall(r"[^\s,;()\[\]]+", value) if isinstance(value, str) else value
    if parts is None or len(parts) == 0:
        return None
    problem = InputError(f"{flag}={value}: give {count} numbers, {meaning}")
    try:
        numbers = tuple(float(part) for part in parts)
    except ValueError:
        raise problem from None
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise problem
    return numbers
