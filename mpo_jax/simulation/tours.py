"""Drives that pass from one category to another, through sites that are joined end to end."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mpo_jax.categories import CATEGORIES
from mpo_jax.errors import check_at_least, check_choice
from mpo_jax.geometry.sensors import Sensor
from mpo_jax.scans.scan import Scan
from mpo_jax.simulation.drives import build_site, mounted
from mpo_jax.simulation.render import render
from mpo_jax.simulation.site import Site
from mpo_jax.simulation.solids import Solids

_LEG = (120, 260)  # Metres driven through one site, unless its first straight run is shorter.
_STEP, _PARKING_STEP = 1.0, 0.4  # Metres between scans: 36 and 14 km/h at 10 Hz.


class _Leg(NamedTuple):
    """A site's share of the tour's world.

    Attributes:
      category: The site's.
      site: With its route cut to this leg.
      shift: (3,) from the site's coordinates to the tour's.
      gate: (3,) the point of the tour at which it is entered.
      span: The tour's x from which and up to which it fills the world.
    """

    category: str
    site: Site
    shift: np.ndarray
    gate: np.ndarray
    span: tuple[float, float]

    def solids(self, progress: float, reach: float) -> Solids:
        """As `Site.solids`, within the span and in the tour's coordinates."""
        solids = self.site.solids(progress, reach)
        centre = solids.centre + self.shift[:, None]
        within = (centre[0] >= self.span[0]) & (centre[0] < self.span[1])
        return solids._replace(centre=centre).select(np.flatnonzero(within))


class _Land(NamedTuple):
    """The ground of consecutive legs, as one `Terrain`."""

    legs: list[_Leg]

    def height(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        heights = [
            site.ground.height(x - shift[0], y - shift[1]) + shift[2]
            for _, site, shift, _, _ in self.legs
        ]
        height = heights[0]
        for leg, following in zip(self.legs[1:], heights[1:], strict=True):
            # Two sites agree only on the route. Away from it, a slope takes up the difference.
            ramp = np.clip(2 * np.abs(y - leg.gate[1]), 1, 24)
            height += (following - height) * np.clip((x - leg.gate[0]) / ramp + 0.5, 0, 1)
        return height

    def material(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        covers = [leg.site.ground.material(x - leg.shift[0], y - leg.shift[1]) for leg in self.legs]
        return np.choose(np.searchsorted([leg.gate[0] for leg in self.legs[1:]], x), covers)


def _legs(categories: Sequence[str], rng: np.random.Generator) -> list[_Leg]:
    """New sites, each moved so that its route starts where the one before ends."""
    legs, gate = [], np.zeros(3, np.float32)
    for number, category in enumerate(categories):
        site = build_site(category, rng, rng.random())
        onward = 1 + np.argmin(np.append(np.diff(site.route[0]) > 0, False))
        s, d = site.route[:, :onward]
        along = np.arange(s[0], min(s[-1], s[0] + rng.uniform(*_LEG)))
        site = dataclasses.replace(site, route=np.array([along, np.interp(along, s, d)]))
        shift = (gate - site.pose(0)[0]).astype(np.float32)
        end = (site.pose(1)[0] + shift).astype(np.float32)
        is_last = number + 1 == len(categories)
        span = float(gate[0]) if number else -np.inf, np.inf if is_last else float(end[0])
        legs.append(_Leg(category, site, shift, gate, span))
        gate = end
    return legs


def simulate_tour(
    seed: int, sensor: Sensor, *, categories: Sequence[str] | None = None, height: float = 2.05
) -> Iterator[tuple[str, Scan]]:
    """The scans of one drive, each with the category of the site that the sensor is in.

    The next site comes into view as it nears, and the last one stays in view behind. No site of a
    tour is among those of `simulate_scan`, whatever the seeds.

    Args:
      seed: Picks the sites and their order.
      sensor: As for `simulate_scan`.
      categories: Those to drive through; by default all six, shuffled.
      height: As for `simulate_scan`.
    """
    check_at_least("the simulator's seed", seed, 0)
    rng = np.random.default_rng([seed, len(CATEGORIES)])
    order = rng.permutation(CATEGORIES).tolist() if categories is None else categories
    for category in order:
        check_choice("a simulated category", category, CATEGORIES)
    legs, reach, numbers = _legs(order, rng), sensor.max_range, itertools.count()
    for leg in legs:
        step = _PARKING_STEP if leg.category.endswith("parking") else _STEP
        count = round(np.ptp(leg.site.route[0]) / step)
        for progress in (np.arange(count) + 0.5) / count:
            origin, rotation = mounted(leg.site, progress, height, (0, 0), rng)
            origin += leg.shift
            seen = [
                each for each in legs if each.span[0] - reach < origin[0] < each.span[1] + reach
            ]
            # A site ahead is seen as from the start of its route, and one behind as from the end.
            solids = functools.reduce(
                Solids.joined,
                (
                    each.solids(progress if each is leg else float(each.gate[0] < origin[0]), reach)
                    for each in seen
                ),
            )
            scan = render(_Land(seen), solids, origin, rotation, sensor, rng)
            source = f"simulated tour {seed}/{next(numbers)}"
            yield leg.category, dataclasses.replace(scan, source=source)
