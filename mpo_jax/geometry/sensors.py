"""Sensor profiles."""

import dataclasses

import numpy as np

from mpo_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Sensor:
    """What a kind of LiDAR can see.

    Attributes:
      name: Its name in configs and flags.
      elevations: Degrees of each beam, highest first.
      azimuths: Columns in one turn at the usual rate.
      min_range: Metres; nearer points are dropped.
      max_range: Metres; a depth of 1.
      intensity_max: The intensity that stands for a reflectance of 1.
    """

    name: str
    elevations: tuple[float, ...]
    azimuths: int
    min_range: float
    max_range: float
    intensity_max: float


def _even(top: float, bottom: float, beams: int) -> tuple[float, ...]:
    return tuple(np.linspace(top, bottom, beams).tolist())


SENSORS = {
    sensor.name: sensor
    for sensor in (
        Sensor("hdl32e", _even(10.67, 10.67 - 31 * 4 / 3, 32), 2166, 1.0, 100.0, 255.0),
        Sensor("focus3d", _even(90.0, -33.5, 1757), 5140, 0.6, 120.0, 1.0),
        # 760 steps of 0.25 degrees span 190 degrees, which no panorama can hold. The 2D-LTP
        # paper does not give its elevations, so these are our choice.
        Sensor("lms151", _even(90.0, -45.0, 760), 3753, 0.5, 50.0, 255.0),
    )
}


def get_sensor(name: str) -> Sensor:
    """The profile of that name."""
    if name not in SENSORS:
        raise InputError(f"unknown sensor {name!r}; choose from {', '.join(SENSORS)}")
    return SENSORS[name]
