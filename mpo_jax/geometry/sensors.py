"""Sensor profiles."""

import dataclasses
import re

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


# fmt: off
_VLP32C = (
    15.0, 10.333, 7.0, 4.667, 3.333, 2.333, *_even(5 / 3, -4.0, 18),
    -4.667, -5.333, -6.148, -7.254, -8.843, -11.31, -15.639, -25.0,
)
_VLS128 = (
    15.0, 11.75, 9.7, 8.43, 7.58, 6.98, 6.48, 6.08, 5.73, 5.43, 5.18, 4.98, *_even(4.83, -6.5, 104),
    -6.65, -6.85, -7.15, -7.65, -8.352, -9.244, -10.346, -11.742, -13.565, -16.042, -19.582, -25.0,
)
_PANDAR64 = (
    14.882, 11.032, 8.059, 5.057, 3.04, *_even(2.028, -6.07, 49),
    -7.063, -8.059, -9.06, -9.885, -11.032, -12.006, -12.974, -13.93, -18.889, -24.897,
)
# fmt: on
_HDL64E = _even(2.0, -25 / 3, 32) + _even(-53 / 6, -73 / 3, 32)

SENSORS = {
    sensor.name: sensor
    for sensor in (
        Sensor("hdl32e", _even(10.67, 10.67 - 31 * 4 / 3, 32), 2166, 1.0, 100.0, 255.0),
        Sensor("focus3d", _even(90.0, -33.5, 1757), 5140, 0.6, 120.0, 1.0),
        # 760 steps of 0.25 degrees span 190 degrees, which no panorama can hold. The 2D-LTP
        # paper does not give its elevations, so these are our choice.
        Sensor("lms151", _even(90.0, -45.0, 760), 3753, 0.5, 50.0, 255.0),
        Sensor("vlp16", _even(15.0, -15.0, 16), 1800, 0.5, 100.0, 255.0),
        Sensor("vlp32c", _VLP32C, 1800, 0.5, 200.0, 255.0),
        Sensor("vls128", _VLS128, 1800, 0.5, 245.0, 255.0),
        Sensor("pandar64", _PANDAR64, 1800, 0.3, 200.0, 255.0),
        # Each unit of the rest has its own calibration, so these angles are only nominal.
        Sensor("hdl64e", _HDL64E, 2083, 0.9, 120.0, 255.0),
        *(
            Sensor(f"{line}-{beams}", _even(half, -half, beams), 1024, near, far, 255.0)
            for line, half, near, far in (
                ("os0", 45.0, 0.3, 50.0),
                ("os1", 22.5, 0.3, 120.0),
                ("os2", 11.25, 1.0, 240.0),
            )
            for beams in (32, 64, 128)
        ),
    )
}


def get_sensor(name: str) -> Sensor:
    """The profile of that name, in any case and with or without hyphens."""
    wanted = _plain(name)
    for sensor in SENSORS.values():
        if _plain(sensor.name) in (wanted, wanted + "128"):
            return sensor
    raise InputError(
        f"unknown sensor {name!r}; give auto, the path of a beam table, "
        f"or one of {', '.join(SENSORS)}"
    )


def unlisted_sensor(name: str, elevations: np.ndarray, azimuths: int = 1024) -> Sensor:
    """A profile for beams that come without range limits or an intensity scale."""
    return Sensor(name, tuple(elevations.tolist()), azimuths, 0.3, 100.0, 255.0)


def row_edges(beams: np.ndarray) -> tuple[float, float]:
    """The top and bottom of the field of view: half a step beyond the outer beams."""
    if len(beams) == 1:
        return float(beams[0] + 0.5), float(beams[0] - 0.5)
    return float(1.5 * beams[0] - 0.5 * beams[1]), float(1.5 * beams[-1] - 0.5 * beams[-2])


def row_positions(elevations: np.ndarray, beams: np.ndarray) -> np.ndarray:
    """Fractional rows, with beam i at i; NaN outside the field of view."""
    top, bottom = row_edges(beams)
    knots = np.concatenate([[bottom], beams[::-1], [top]])
    rows = np.arange(len(beams), -2.0, -1).clip(-0.5, len(beams) - 0.5)
    return np.interp(elevations, knots, rows, left=np.nan, right=np.nan)


def _plain(name: str) -> str:
    return re.sub(r"[-_\s]", "", name.lower())
