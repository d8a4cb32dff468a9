"""Scans of all ten categories, with all the variety that the simulator has."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mpo_jax.categories import ALL_CATEGORIES
from mpo_jax.errors import check_at_least, check_choice
from mpo_jax.scans.scan import Scan
from mpo_jax.simulation import (
    cities,
    country,
    downtown,
    harbours,
    interiors,
    lots,
    open_land,
    outskirts,
    parking,
    towns,
    tunnels,
)
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import Span, quantile
from mpo_jax.simulation.render import render
from mpo_jax.simulation.scanners import CARRIERS, FAMILIES, draw, random_sensor
from mpo_jax.simulation.site import Site, rotation
from mpo_jax.simulation.solids import Solids

_LENGTH = 220  # Metres of a site: enough for a few scans, and quick to build.
_CLEARANCE = 0.4  # Metres between a sensor and anything else.
_CAR_CLEARANCE = 1.2  # Between a sensor on a car and other cars.
_FEWEST_RETURNS = 0.05  # As a share of the rays. Fewer, as on open water, show no place.
_TRIES = 12  # At meeting these limits; the last is taken as it is.
_ON_WHEELS = "roof", "lorry", "bumper"  # Carriers that face along the road.
_MERGED = 0.88, 0.08, 0.04  # The odds of none, one or two more sweeps from close by in a scan.

# The odds of each of the `CARRIERS`.
_STREET = {"roof": 7.5, "lorry": 0.5, "bumper": 0.4, "robot": 1, "hand": 0.8, "tripod": 0.3}
_HIGHWAY = {"roof": 8, "lorry": 1, "bumper": 0.7, "hand": 0.3}
_MIXED = {"roof": 3.5, "lorry": 1, "cart": 0.4, "bumper": 0.3, "robot": 3, "hand": 2, "tripod": 0.7}
_ON_FOOT = {"roof": 0.7, "cart": 1.7, "robot": 5, "hand": 3.3, "tripod": 1}
_AFLOAT = {"boat": 1.0}


class Kind(NamedTuple):
    """A kind of site: its generator, its odds within its category, and those of its carriers."""

    build: Callable[[np.random.Generator, float, int], Site]
    odds: float
    carriers: dict[str, float]


KINDS = {
    "coast": (Kind(country.coast, 4, _STREET), Kind(harbours.harbour, 6, _AFLOAT)),
    "forest": (Kind(country.forest, 6, _MIXED), Kind(open_land.woodland, 4, _MIXED)),
    "indoor_parking": (Kind(parking.indoor_parking, 7, _MIXED), Kind(lots.small_garage, 4, _MIXED)),
    "outdoor_parking": (Kind(parking.outdoor_parking, 6, _MIXED), Kind(lots.yard, 6, _MIXED)),
    "residential": (
        Kind(towns.residential, 3.2, _STREET),
        Kind(towns.suburban_junction, 4.5, _STREET),
        Kind(outskirts.housing_estate, 2.3, _STREET),
    ),
    "urban": (
        Kind(cities.urban, 1.3, _STREET),
        Kind(downtown.city_junction, 8, _STREET),
        Kind(downtown.canal_street, 0.7, _STREET),
    ),
    "open_road": (
        Kind(open_land.motorway, 1, _HIGHWAY),
        Kind(open_land.country_road, 0.9, _HIGHWAY),
        Kind(outskirts.main_road, 0.7, _HIGHWAY),
    ),
    "field": (Kind(open_land.field, 1, _MIXED),),
    "tunnel": (Kind(tunnels.road_tunnel, 4, _HIGHWAY), Kind(tunnels.gallery, 6, _ON_FOOT)),
    "indoor": (
        Kind(interiors.rooms, 5, _ON_FOOT),
        Kind(interiors.corridor, 2, _ON_FOOT),
        Kind(interiors.halls, 3.7, _ON_FOOT),
    ),
}


class Sample(NamedTuple):
    """A scan and how it was taken.

    Attributes:
      scan: Bare points and intensities in the sensor's frame, which is about level.
      height: Metres of the sensor above the ground, or the water.
      kind: The name of the site's generator.
      carrier: One of the `CARRIERS`. It is not in the scan.
      family: One of the `FAMILIES`.
    """

    scan: Scan
    height: float
    kind: str
    carrier: str
    family: str


def random_scans(category: str, seed: int, count: int = 4, rays: int = 20_480) -> list[Sample]:
    """Builds one site and scans it at `count` places, each with another sensor of at most `rays`.

    One scan in eight joins two or three sweeps.
    The result depends on the arguments alone.
    """
    check_choice("a simulated category", category, ALL_CATEGORIES)
    check_at_least("the simulator's seed", seed, 0)
    check_at_least("the rays of a simulated scan", rays, 5120)
    rng = np.random.default_rng([seed, ALL_CATEGORIES.index(category), _LENGTH])
    kinds = KINDS[category]
    kind = quantile(kinds, [kind.odds for kind in kinds], rng.random())
    site = kind.build(rng, rng.random(), _LENGTH)
    samples = []
    for place in range(count):
        for _ in range(_TRIES):
            sample = _sample(site, kind, (place / count, (place + 1) / count), rays, rng)
            if len(sample.scan.xyz) >= _FEWEST_RETURNS * rays:
                break
        samples.append(sample)
    return samples


def _sample(site: Site, kind: Kind, part: Span, rays: int, rng: np.random.Generator) -> Sample:
    """A scan from somewhere in a part of the route."""
    name = draw(kind.carriers, rng)
    carrier, driven = CARRIERS[name], name in (*_ON_WHEELS, "boat")
    family = draw(carrier.odds, rng)
    sensor, receiver = random_sensor(family, rays, rng)
    height = min(rng.uniform(*carrier.height), site.headroom)
    if not driven and site.footway is not None:
        site = dataclasses.replace(site, route=site.footway)
    for attempt in range(_TRIES):
        progress = rng.uniform(*part) if attempt < _TRIES / 2 else rng.random()
        foot, attitude = site.pose(progress)
        origin = foot + np.array([0, 0, height])
        solids = site.solids(progress, min(sensor.max_range, 120))
        if stands_clear(origin, solids, driven):
            break
    roll, pitch = np.radians(rng.normal(0, carrier.sway, 2))
    heading = rng.choice((0, np.pi)) if name in _ON_WHEELS else rng.uniform(0, 2 * np.pi)
    turn = attitude @ rotation(roll, pitch, heading)
    # Real foliage lets beams further in than a cloud of even density does.
    thinning = np.where(solids.material == Material.LEAVES, rng.uniform(0.35, 1.1), 1)
    solids = solids._replace(density=(solids.density * thinning).astype(np.float32))
    scan = render(site.ground, solids, origin, turn, sensor, rng, receiver)
    for step in rng.uniform(-4, 4, rng.choice(3, p=_MERGED)):
        other = origin + step * attitude[:, 0]
        if stands_clear(other, solids, driven):
            roll, pitch = np.radians(rng.normal(0, 1 + 2 * carrier.sway, 2))
            leaning = turn @ rotation(roll, pitch, 0)
            more = render(site.ground, solids, other, leaning, sensor, rng, receiver)
            scan = _merged(scan, more, turn.T @ leaning, (other - origin) @ turn)
    assert scan.intensity is not None
    lost = rng.uniform(0.2, 0.5) if FAMILIES[family].scattered else 0.15 * rng.random() ** 3
    kept = np.flatnonzero(rng.random(len(scan.xyz)) >= lost)
    source = f"simulated {kind.build.__name__}"
    scan = Scan(scan.xyz.take(kept, axis=0), scan.intensity.take(kept), source=source)
    return Sample(scan, float(height), kind.build.__name__, name, family)


def _merged(scan: Scan, other: Scan, turn: np.ndarray, offset: np.ndarray) -> Scan:
    """Both in the first one's frame, where the other's sensor has this pose."""
    xyz = np.concatenate([scan.xyz, other.xyz @ turn.T + offset], dtype=np.float32)
    return Scan(xyz, np.concatenate([scan.intensity, other.intensity]))  # type: ignore[arg-type]


def stands_clear(origin: np.ndarray, solids: Solids, driven: bool) -> bool:
    """Whether a point is outside all solids, each grown by its clearance."""
    cars = (solids.material == Material.CAR_PAINT) | (solids.material == Material.BLACK_PAINT)
    clearance = np.where(cars & driven, _CAR_CLEARANCE, _CLEARANCE).astype(np.float32)
    half = np.sqrt(np.square(solids.axes).sum(1))
    offset = origin.astype(np.float32)[:, None] - solids.centre
    reach = np.square((solids.axes * offset).sum(1) / (half * (half + clearance) + 1e-9))
    return bool(np.where(solids.rounded, reach.sum(0), reach.max(0)).min(initial=np.inf) > 1)
