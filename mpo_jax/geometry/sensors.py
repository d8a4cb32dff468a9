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
_PANDAR40P = (15.0, 11.0, 8.0, 5.0, 3.0, *_even(2.0, -6.0, 25), *_even(-7, -14, 8), -19.0, -25.0)
_QT64_UPPER = (
    52.13, 49.79, 47.58, 45.48, 43.47, 41.53, 39.66, 37.84, 36.06, 34.32, 32.62, 30.95, 29.31,
    27.69, 26.1, 24.52, 22.96, 21.42, 19.89, 18.37, 16.86, 15.37, 13.88, 12.4, 10.92, 9.46, 7.99,
    6.53, 5.08, 3.63, 2.175, 0.725,
)
_RS32 = (
    14.98, 10.35, 6.98, 4.65, 3.28, 2.32, *_even(5 / 3, -14 / 3, 20),
    -5.44, -6.48, -7.96, -10.33, -14.69, -25.03,
)
# fmt: on
_QT64 = _QT64_UPPER + tuple(-angle for angle in reversed(_QT64_UPPER))
_HDL64E = _even(2.0, -25 / 3, 32) + _even(-53 / 6, -73 / 3, 32)

# The sensors that "auto" compares a scan with. One more would change what stored models see.
RECOGNISED = (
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
# The angles are those in the makers' drivers: HesaiLidar_General_ROS, ros_rslidar and Ouster's SDK.
_BY_NAME_ONLY = (
    Sensor("pandar40p", _PANDAR40P, 1800, 0.3, 200.0, 255.0),
    Sensor("xt16", _even(15.0, -15.0, 16), 2000, 0.3, 120.0, 255.0),
    Sensor("xt32", _even(15.0, -16.0, 32), 2000, 0.3, 120.0, 255.0),
    Sensor("xt32m2x", _even(19.5, -20.8, 32), 2000, 0.5, 300.0, 255.0),
    Sensor("qt64", _QT64, 600, 0.1, 60.0, 255.0),
    Sensor("rs16", _even(15.0, -15.0, 16), 1800, 0.4, 150.0, 255.0),
    Sensor("rs32", _RS32, 1800, 0.4, 200.0, 255.0),
    Sensor("bpearl", _even(89.5, 2.3125, 32), 1800, 0.1, 100.0, 255.0),
    Sensor("os1-64-gen1", _even(16.611, -16.611, 64), 1024, 0.3, 120.0, 255.0),
)
SENSORS = {sensor.name: sensor for sensor in (*RECOGNISED, *_BY_NAME_ONLY)}


def get_sensor(name: str) -> Sensor:
    """The profile of that name, in any case and with or without hyphens."""
    wanted = re.sub("^pandar(?=[xq]t)|(?<=^rs)lidar|^rs(?=bpearl)", "", _plain(name))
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
