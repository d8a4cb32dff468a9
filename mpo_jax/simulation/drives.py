"""Simulated drives: each set of a category is one drive through a site of its own."""

import dataclasses
import functools
import threading

import numpy as np

from mpo_jax.categories import CATEGORIES
from mpo_jax.errors import InputError, check_at_least, check_choice
from mpo_jax.geometry.sensors import Sensor
from mpo_jax.scans.scan import Scan
from mpo_jax.simulation import cities, country, parking, towns
from mpo_jax.simulation.render import render
from mpo_jax.simulation.rigs import RANDOM, random_carrier
from mpo_jax.simulation.site import Site, rotation

# Part of every simulated dataset's fingerprint. Raise it when the same arguments give other scans.
VERSION = 1

_PLACES = {
    "coast": country.coast,
    "forest": country.forest,
    "indoor_parking": parking.indoor_parking,
    "outdoor_parking": parking.outdoor_parking,
    "residential": towns.residential,
    "urban": cities.urban,
}
_GOLDEN = (5**0.5 - 1) / 2
_ROBOT = 1.3  # Metres; a lower sensor is on a small robot, which may keep to the pavement.
_SWAY = 0.4  # Degrees by which a vehicle rolls and pitches on its springs.
_BUILDING = threading.Lock()  # So that threads which want the same site build it once.


def build_site(category: str, rng: np.random.Generator, style: float) -> Site:
    """A new site. `style`, from 0 to 1, picks among the category's main kinds."""
    return _PLACES[category](rng, style)


def mounted(
    site: Site,
    progress: float,
    height: float,
    tilt: tuple[float, float],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The origin and rotation of a sensor on a swaying vehicle, at a share of a site's route."""
    if not (0 < height < np.inf and all(abs(angle) <= 45 for angle in tilt)):
        raise InputError(
            f"cannot simulate a height of {height} m with a tilt of {tilt}; the sensor must be "
            "above the ground and within 45 degrees of level"
        )
    foot, attitude = site.pose(progress)
    roll, pitch = np.radians(tilt + rng.normal(0, _SWAY, 2))
    return foot + attitude[:, 2] * min(height, site.headroom), attitude @ rotation(roll, pitch, 0)


@functools.lru_cache(maxsize=8)
def _site(category: str, set_index: int, seed: int) -> Site:
    label = CATEGORIES.index(category)
    # Steps of the golden ratio spread any run of sets evenly over a category's styles, so that a
    # small dataset does not hold, by chance, only boulevards or only forest tracks.
    style = (np.random.default_rng([seed, label]).random() + set_index * _GOLDEN) % 1
    return build_site(category, np.random.default_rng([seed, label, set_index, 1]), style)


def simulate_scan(
    category: str,
    set_index: int,
    position: int,
    count: int,
    sensor: Sensor,
    *,
    seed: int = 0,
    height: float = 2.05,
    tilt: tuple[float, float] = (0.0, 0.0),
) -> Scan:
    """One organized scan of a drive. It depends on the arguments alone; threads may share calls.

    Args:
      category: One of `CATEGORIES`.
      set_index: Which of that category's sites, from 0.
      position: Which of the drive's scans, from 0.
      count: How many scans are spread evenly along the drive.
      sensor: The grid, range limits and intensity scale.
      seed: Another seed gives other sites.
      height: Metres of the sensor above the ground; lower where a ceiling leaves no room.
      tilt: Degrees of roll (left side up) and pitch (nose down) of the sensor on its vehicle.
    """
    check_choice("a simulated category", category, CATEGORIES)
    check_at_least("the simulator's seed", seed, 0)
    check_at_least("a simulated set's index", set_index, 0)
    if not 0 <= position < count:
        raise InputError(f"a drive of {count} scans has no scan {position}; they count from 0")
    with _BUILDING:
        site = _site(category, set_index, seed)
    if height < _ROBOT and site.footway is not None:
        site = dataclasses.replace(site, route=site.footway)
    rng = np.random.default_rng([seed, CATEGORIES.index(category), set_index, count, position + 1])
    progress = (position + 0.5) / count
    pose = mounted(site, progress, height, tilt, rng)
    solids = site.solids(progress, sensor.max_range)
    if sensor.name == RANDOM and rng.random() < 0.5:  # The others stand clear, on a mast.
        origin, turn = (array.astype(np.float32) for array in pose)
        solids = solids.joined(random_carrier(rng, height).seen_from(-origin @ turn, turn.T))
    scan = render(site.ground, solids, *pose, sensor, rng)
    return dataclasses.replace(scan, source=f"simulated {category} {set_index}/{position}")


def reduced(sensor: Sensor, shape: tuple[int, int]) -> Sensor:
    """The same sensor and field of view, from first beam to last, on a grid of that shape."""
    beams = np.arange(len(sensor.elevations))
    elevations = np.interp(np.linspace(0, beams[-1], shape[0]), beams, sensor.elevations)
    return dataclasses.replace(sensor, elevations=tuple(elevations.tolist()), azimuths=shape[1])
