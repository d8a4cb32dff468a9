"""Families of real LiDARs and what carries them, each with random variation."""

from typing import NamedTuple

import numpy as np

from mpo_jax.geometry.sensors import Sensor
from mpo_jax.simulation.plot import Span, quantile
from mpo_jax.simulation.render import Receiver

_AZIMUTHS = 320, 1100  # The fewest and the most. Beams give way where rays are short.


class Family(NamedTuple):
    """LiDARs that are alike. A `Span` is the range from which a value is drawn.

    Attributes:
      beams: The counts that it comes in.
      top: Degrees of its highest beam.
      bottom: Degrees of its lowest beam.
      reach: Metres of its greatest range.
      crowding: From 0 for even beams to 1 for beams that crowd about the horizon.
      scattered: Whether its rays fall at random and not on rings.
    """

    beams: tuple[int, ...]
    top: Span
    bottom: Span
    reach: Span
    crowding: Span = (0, 0)
    scattered: bool = False


FAMILIES = {
    "hdl64": Family((64,), top=(1.8, 4), bottom=(-25, -23), reach=(80, 130), crowding=(0.2, 0.4)),
    "hdl32": Family((32,), top=(9, 12), bottom=(-32, -29), reach=(70, 110)),
    "puck": Family((16, 16, 16, 32), top=(14, 16), bottom=(-16, -14), reach=(50, 120)),
    "automotive": Family(
        (32, 40, 64, 128), top=(5, 16), bottom=(-26, -16), reach=(100, 200), crowding=(0.5, 0.9)
    ),
    "os1": Family((32, 64, 64, 128), top=(11, 23), bottom=(-23, -11), reach=(50, 140)),
    "os0": Family((32, 64, 128), top=(42, 47), bottom=(-47, -42), reach=(25, 70)),
    "mid360": Family((96,), top=(50, 54), bottom=(-9, -6), reach=(35, 70), scattered=True),
    "terrestrial": Family((96, 128), top=(60, 88), bottom=(-60, -30), reach=(30, 130)),
}


class Carrier(NamedTuple):
    """What a sensor is mounted on.

    Attributes:
      height: Metres of the sensor above the ground or the water.
      sway: Degrees of its typical roll and pitch.
      odds: Of each of the `FAMILIES` that it carries.
    """

    height: Span
    sway: float
    odds: dict[str, float]


_PORTABLE = {"puck": 4, "os1": 3, "os0": 2, "mid360": 2.5, "hdl32": 1, "hdl64": 0.8}
CARRIERS = {
    "roof": Carrier(
        height=(1.6, 2.4),
        sway=0.5,
        odds={"hdl64": 4.5, "hdl32": 1.7, "automotive": 2.2, "os1": 1.8, "puck": 0.8, "os0": 0.4},
    ),
    "bumper": Carrier(height=(0.4, 0.9), sway=0.6, odds={"puck": 2, "os1": 1, "automotive": 1}),
    "lorry": Carrier(height=(2.3, 3.2), sway=0.7, odds={"automotive": 3, "os1": 2, "hdl32": 1}),
    "cart": Carrier(height=(0.7, 1.5), sway=0.7, odds={"hdl64": 2, "automotive": 1, "puck": 1}),
    "robot": Carrier(height=(0.3, 1.1), sway=1.2, odds=_PORTABLE),
    "hand": Carrier(height=(1.0, 2.0), sway=2.5, odds=_PORTABLE),
    "tripod": Carrier(height=(0.8, 1.9), sway=0.3, odds={"terrestrial": 1}),
    "boat": Carrier(height=(0.7, 4.0), sway=2.0, odds={**_PORTABLE, "os1": 7, "automotive": 2}),
}


def draw(odds: dict[str, float], rng: np.random.Generator) -> str:
    """One of the names, by their odds."""
    return quantile(list(odds), list(odds.values()), rng.random())


def random_sensor(name: str, rays: int, rng: np.random.Generator) -> tuple[Sensor, Receiver]:
    """A member of one of the `FAMILIES`, with as many azimuths as that many rays allow."""
    family, u = FAMILIES[name], rng.uniform
    beams = min(rng.choice(family.beams), rays // _AZIMUTHS[0])
    top, bottom = u(*family.top), u(*family.bottom)
    elevations, crowding = np.linspace(top, bottom, beams), u(*family.crowding)
    ends = np.where(elevations > 0, top, bottom)
    elevations *= 1 - crowding + crowding * (elevations / ends) ** 2
    unevenness = 0.3 if family.scattered else 0.05
    elevations += rng.normal(0, unevenness * (top - bottom) / beams, beams)
    sensor = Sensor(
        name=name,
        elevations=tuple(np.sort(elevations)[::-1].tolist()),
        azimuths=int(min(rays // beams, _AZIMUTHS[1])),
        min_range=u(0.2, 0.9),
        max_range=u(*family.reach),
        intensity_max=255.0,
    )
    noise, faintest = np.exp(u(np.log((0.005, 0.015)), np.log((0.04, 0.25)))).tolist()
    return sensor, Receiver(
        noise=noise, faintest=faintest, fading=u(0.25, 0.7), relief=u(0.7, 2.2), loss=u(0.9, 1.6)
    )
