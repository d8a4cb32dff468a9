"""City streets. A site's `style`, from 0 to 1, picks its district."""

from typing import NamedTuple

import numpy as np

from mpo_jax.simulation import buildings, parking, streets, vegetation, vehicles
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import LENGTH, Plot, Span, Spots, quantile
from mpo_jax.simulation.site import Site
from mpo_jax.simulation.streets import Road
from mpo_jax.simulation.vegetation import Flora

_USES = "blocks", "square", "park", "store", "offices", "depot", "works"


class _District(NamedTuple):
    """A part of a city.

    Attributes:
      road: Its street.
      storeys: Their typical number.
      gaps: The share of its blocks that stand apart or back.
      crowd: People to a square metre of pavement.
      uses: The odds of each of `_USES` for a stretch of land.
    """

    road: Road
    storeys: float
    gaps: float
    crowd: float
    uses: tuple[float, ...]


def _district(plot: Plot, style: float) -> _District:
    u, keep = plot.rng.uniform, plot.pick((-1, 1))
    lane, cycleway = u(3.0, 3.7), plot.pick((0.0, 1.4), (2, 1))
    match quantile(("old", "centre", "boulevard", "business", "docks"), (1, 3, 2, 3, 1), style):
        case "old":
            road = Road(lanes=0, lane=u(1.9, 3), shoulder=0.5, pavement=u(2.1, 4), keep=keep)
            return _District(
                road, storeys=u(3, 6), gaps=0.03, crowd=u(0.015, 0.06), uses=(85, 13, 0, 0, 0, 0, 2)
            )
        case "centre":
            shoulder = plot.pick((0.5, 2.2), (1, 3)) + cycleway
            road = Road(
                lanes=plot.pick((1, 2), (3, 1)),
                lane=lane,
                shoulder=shoulder,
                pavement=u(2.4, 5.5),
                keep=keep,
            )
            gaps = plot.pick((0.03, 0.25), (2, 1))
            return _District(
                road,
                storeys=u(3, 7),
                gaps=gaps,
                crowd=u(0.003, 0.035),
                uses=(76, 11, 4, 2, 4, 0, 3),
            )
        case "boulevard":
            median = plot.pick((0.0, u(0.6, 2.5), u(3.2, 4.5)))
            shoulder = plot.pick((0.5, 2.2), (2, 1)) + cycleway
            road = Road(
                lanes=plot.pick((2, 3), (2, 1)),
                lane=lane,
                shoulder=shoulder,
                pavement=u(3, 7),
                median=median,
                keep=keep,
            )
            return _District(
                road,
                storeys=u(4, 11),
                gaps=u(0, 0.6),
                crowd=u(0.001, 0.02),
                uses=(52, 11, 9, 4, 19, 0, 5),
            )
        case "business":
            lanes = plot.pick((1, 2))
            road = Road(
                lanes,
                lane,
                shoulder=0.5,
                pavement=u(2.1, 4.5),
                median=plot.pick((0.0, u(0.6, 2))) * (lanes - 1),
                keep=keep,
            )
            return _District(
                road,
                storeys=u(4, 10),
                gaps=0.6,
                crowd=u(0.0005, 0.008),
                uses=(14, 7, 12, 2, 54, 0, 11),
            )
        case _:
            road = Road(
                lanes=plot.pick((1, 2)),
                lane=lane + 0.3,
                shoulder=plot.pick((0.5, 2.2)),
                pavement=u(2.1, 4),
                keep=keep,
            )
            return _District(
                road,
                storeys=u(2, 6),
                gaps=0.5,
                crowd=u(0.0005, 0.005),
                uses=(25, 0, 0, 5, 10, 45, 15),
            )


def urban(rng: np.random.Generator, style: float, length: int = LENGTH) -> Site:
    """From a lane of shops to a boulevard between towers, a campus or a street of warehouses."""
    plot = Plot(
        rng,
        bends=rng.choice((0.01, 0.08, 0.25)),
        grade=rng.choice((0.004, 0.015, 0.04)),
        length=length,
    )
    district = _district(plot, style)
    road = district.road
    route = streets.carriageway(plot, road, busy=rng.uniform(0.04, 0.7), heavy=0.15)
    streets.hillside(plot, road, plot.pick((0.0, rng.normal(0, 0.04))))
    kind = vegetation.flora(plot, (7, 16))._replace(conifers=0, bare=rng.uniform(0.22, 0.4))
    avenue = plot.chance(0.35 + 0.15 * road.lanes + 0.5 * district.gaps)
    frontages = streets.frontages(plot, road, (50, 120), share=0.8)
    parked = rng.uniform(0.4, 1)
    for side in (-1, 1):
        edge, verge = side * road.edge, side * (road.kerb + 0.6)
        for s in frontages[side]:
            streets.pavement(plot, s, side, road)
            streets.kerbside_cars(plot, s, side, road, parked)
            with streets.forking(plot, s, edge, kind, share=0.15):
                _land(plot, s, edge, district, kind)
            if avenue and plot.chance(0.8):
                vegetation.trees(plot, plot.row(s, verge, rng.uniform(7, 15), 0.85), kind)
            _furniture(plot, s, verge, edge)
            streets.lamps(plot, plot.row(s, verge, 28), 6 + 1.5 * road.lanes)
        vehicles.walkers(plot, (verge, edge - side * 0.4), district.crowd)
        vehicles.cyclists(plot, side * (road.kerb - road.shoulder), rng.uniform(0, 0.15))
    if road.median > 3:
        _tramway(plot)
    elif road.median:
        for s in frontages[1]:
            island = s[0] + 4, s[1] - 4
            plot.paint(island, (0.3 - road.median, road.median - 0.3), Material.GRASS)
            plot.lift(island, (-road.median, -0.3, 0.3, road.median), (0, 0.2, 0.2, 0), ease=1)
            vegetation.bushes(plot, plot.row(island, 0, 1.2, plot.pick((0, 0.8))), 1.0, density=4)
            vegetation.trees(plot, plot.row(island, 0, 12, 0.8 * avenue), kind)
    return plot.finish(route, footway=streets.footway(plot, road))


def _land(plot: Plot, s: Span, edge: float, district: _District, kind: Flora) -> None:
    """What stands on one stretch, from d = `edge` outwards."""
    rng, side = plot.rng, np.sign(edge)
    storeys, gaps = district.storeys * rng.uniform(0.7, 1.4), district.gaps * rng.uniform(0.5, 1.4)
    match plot.pick(_USES, district.uses):
        case "blocks":
            buildings.blocks(plot, s, edge, storeys, gaps, lot=plot.pick((18, 30, 60)))
        case "square":
            back = edge + side * rng.uniform(8, 35)
            plot.paint(s, (edge, back), Material.PAVING)
            buildings.blocks(plot, s, back, storeys, gaps, lot=50)
            vegetation.trees(plot, plot.scatter(s, (edge, back), rng.uniform(0, 0.012)), kind)
            vehicles.people(plot, plot.scatter(s, (edge, back), district.crowd / 3))
            streets.clutter(plot, s, (edge, back), rng.uniform(0.003, 0.03))
            vegetation.bushes(plot, plot.scatter(s, (edge, back), rng.uniform(0, 0.02)), 1.5)
        case "park":
            vegetation.meadow(plot, s, edge, kind)
            _border(plot, s, edge, kind)
            buildings.blocks(plot, s, edge + side * rng.uniform(15, 60), storeys, gaps, lot=70)
        case "store":
            parking.forecourt(plot, s, edge)
        case "offices":
            _offices(plot, s, edge, storeys, kind)
        case "depot":
            yard = plot.pick((0.0, rng.uniform(8, 25)))
            plot.paint(s, (edge, side * 200), Material.CONCRETE)
            buildings.sheds(plot, s, edge + side * yard)
            if yard:
                buildings.fence(plot, s, edge, rng.uniform(1.8, 2.6))
                lorries = plot.row(s, edge + side * yard / 2, 5, 0.2)
                vehicles.heavy_vehicles(plot, lorries._replace(yaw=np.pi / 2 * (yard > 13)))
        case _:
            _building_site(plot, s, edge, storeys)


def _offices(plot: Plot, s: Span, edge: float, storeys: float, kind: Flora) -> None:
    """Large blocks behind a lawn, with rows of trees and clipped shrubs."""
    rng, side = plot.rng, np.sign(edge)
    lawn = 3 + 30 * rng.random() ** 1.5
    back = edge + side * lawn
    plot.lift(s, (edge, edge + side * min(lawn, 8)), (0, plot.pick((0.0, rng.uniform(-0.5, 2)))))
    plot.roughen(s, (edge, back), 0.08)
    buildings.blocks(plot, s, back, storeys, gaps=0.6, lot=110)
    for out in rng.uniform(1, lawn, int(lawn / 10)):
        row = plot.row(s, edge + side * out, rng.uniform(6, 14), 0.8, jitter=1)
        vegetation.trees(plot, row, kind, boughs=3)
    _border(plot, s, edge, kind)
    streets.clutter(plot, s, (edge, back), 0.004)
    if plot.chance(0.2):  # A covered walk.
        walk = plot.row(s, edge + side * 1.2, 4)
        plot.add(walk, (4, 2.6, 0.15), Material.METAL, base=2.7)
        plot.add(walk, (0.15, 0.15, 2.7), Material.METAL, y=side)


def _border(plot: Plot, s: Span, edge: float, kind: Flora) -> None:
    """The planting, and at times the fence, between a pavement and a lawn."""
    rng, side = plot.rng, np.sign(edge)
    bed = edge + side * 0.6, edge + side * rng.uniform(1.5, 6)
    shrubs = plot.scatter(s, bed, plot.pick((0.01, 0.1, 0.35)))
    vegetation.bushes(plot, shrubs, rng.uniform(0.9, 2.4), density=3)
    vegetation.trees(plot, plot.row(s, bed[1], rng.uniform(6, 14), rng.random(), jitter=2), kind)
    if plot.chance(0.3):
        buildings.fence(plot, s, edge + side * 0.2, rng.uniform(1.2, 2.4))


def _building_site(plot: Plot, s: Span, edge: float, storeys: float) -> None:
    """A hoarding, and behind it cabins, heaps and the next block."""
    rng, side = plot.rng, np.sign(edge)
    back = edge + side * rng.uniform(10, 45)
    plot.paint(s, (edge, back), Material.DIRT)
    plot.add(plot.row(s, edge, 6, 0.92), (6, 0.1, rng.uniform(1.9, 3.5)), Material.METAL,
             density=plot.pick((np.inf, 4.0), (2, 1)), sloped=True)  # fmt: skip
    yard = edge + side * 5, back
    plot.add(plot.scatter(s, yard, 0.002), (6, 2.4, 2.6), Material.METAL)
    vegetation.rocks(plot, plot.scatter(s, yard, 0.002), 4, Material.DIRT)
    buildings.blocks(plot, s, back, storeys, gaps=0.7, lot=70)


def _furniture(plot: Plot, s: Span, verge: float, edge: float) -> None:
    """What lines one stretch of pavement."""
    match plot.pick(("nothing", "railings", "bollards", "barriers", "bicycles"), (9, 4, 4, 1, 2)):
        case "railings":
            buildings.boundaries(plot, plot.row(s, verge, 5, 0.5), 4.5, (0, 1, 1))
        case "bollards":
            plot.post(plot.row(s, verge, 2.5, 0.9), 0.14, 1.0, Material.METAL)
        case "barriers":
            plot.add(plot.row(s, verge, 2.1, 0.85), (2, 0.55, 1), Material.PLASTER, taper=(0, 0.7))
        case "bicycles":
            racks = plot.row(s, verge, 1.6, 0.3)._replace(yaw=1.0)
            plot.add(racks, (1.75, 0.15, 1), Material.METAL, density=5.0)
    parasols = plot.row(s, edge - np.sign(edge) * 1.1, 3, plot.pick((0, 0.2), (4, 1)))
    plot.add(parasols, (2.6, 2.2, 0.5), Material.CLOTH, base=2.2, taper=(0.9, 0.9))
    plot.add(parasols, (1.8, 1.2, 0.9), Material.METAL, density=1.5)
    shelter = plot.row(s, (verge + edge) / 2, 40, 0.15)
    plot.add(shelter, (4.5, 1.6, 0.15), Material.METAL, base=2.4)
    plot.add(shelter, (4.5, 0.08, 2.4), Material.GLASS, y=0.7 * np.sign(edge))
    streets.signs(plot, s, verge, 22)
    streets.clutter(plot, s, (verge, edge), plot.rng.uniform(0.005, 0.06))


def _tramway(plot: Plot) -> None:
    """Two tracks down the middle of the road, with their masts, wires and trams."""
    plot.paint(plot.whole, (-3, 3), plot.pick((Material.GRASS, Material.ROCK, Material.PAVING)))
    masts = plot.row(plot.whole, 0, 30)
    plot.post(masts, 0.3, 9, Material.METAL)
    plot.add(masts, (0.08, 4.4, 0.08), Material.METAL, base=6)
    for side in (-1, 1):
        plot.add(masts, (30, 0.03, 0.03), Material.METAL, y=1.7 * side, base=5.6, sloped=True)
        coaches = Spots(
            plot.rng.uniform(*plot.whole) + np.array([0, 10, 20]), 1.7 * side, speed=side
        )
        plot.add(coaches, (9.8, 2.4, 3.2), Material.METAL, base=0.2, sloped=True,
                 windows=(1.6, 3.2, 0.6))  # fmt: skip
