"""City streets as they look from the pavement: shop windows, crowds, bicycles and junctions."""

from typing import NamedTuple

import numpy as np

from mpo_jax.simulation import buildings, junctions, parking, streets, vegetation, vehicles
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import Plot, Span, Spots, quantile
from mpo_jax.simulation.site import Site
from mpo_jax.simulation.streets import Road
from mpo_jax.simulation.vegetation import Flora

_USES = "terrace", "square", "forecourt", "grounds"
_DEPTH = 15.0  # Metres of a building.


class _Quarter(NamedTuple):
    """How a part of a city is built and used.

    Attributes:
      storeys: Their typical number.
      shops: The share of ground floors that are glazed.
      bustle: From 0 to 1, how full its pavements are of people and things.
      busy: The share of each lane that holds a vehicle.
      trees: The share of street sides that have them.
      uses: The odds of each of `_USES` for a street side.
    """

    storeys: float
    shops: float
    bustle: float
    busy: float
    trees: float
    uses: tuple[float, float, float, float]


def _quarter(plot: Plot, style: float) -> tuple[Road, _Quarter]:
    u, odds = plot.rng.uniform, (2, 1.3, 2.6, 2.1, 2.6)
    match quantile(("shopping", "side street", "european", "american", "arterial"), odds, style):
        case "side street":
            shoulder = plot.pick((0.4, 2.1), (1, 3))
            road = Road(lanes=0, lane=u(2, 4), shoulder=shoulder, pavement=u(1.5, 4.5))
            return road, _Quarter(
                storeys=u(3.5, 7),
                shops=u(0.3, 0.9),
                bustle=u(0.15, 0.6),
                busy=u(0, 0.2),
                trees=0.6,
                uses=(9, 1, 0.3, 0),
            )
        case "shopping":
            road = Road(lanes=0, lane=u(1.6, 3.5), pavement=u(1.2, 4))
            return road, _Quarter(
                storeys=u(3, 5),
                shops=u(0.6, 1),
                bustle=u(0.4, 1),
                busy=u(0, 0.08),
                trees=0.15,
                uses=(9, 1.5, 0, 0),
            )
        case "european":
            shoulder = plot.pick((0.5, 2.2, u(3, 5)), (2, 4, 2))
            road = Road(
                lanes=plot.pick((1, 2), (4, 1)),
                lane=u(2.7, 3.6),
                shoulder=shoulder,
                pavement=u(2.2, 6),
            )
            return road, _Quarter(
                storeys=u(3, 7),
                shops=u(0.25, 1),
                bustle=u(0.1, 0.7),
                busy=u(0, 0.35),
                trees=0.5,
                uses=(8, 2, 0.5, 1),
            )
        case "american":
            lanes, shoulder = plot.pick((1, 2, 3), (3, 5, 1.5)), plot.pick((0.5, 2.4), (1, 3))
            road = Road(lanes, lane=u(3.1, 3.8), shoulder=shoulder, pavement=u(2.5, 5.5))
            storeys = plot.pick((u(1.2, 3), u(3, 14)))
            return road, _Quarter(
                storeys,
                shops=u(0.3, 0.9),
                bustle=u(0.03, 0.35),
                busy=u(0.03, 0.4),
                trees=0.55,
                uses=(7, 0.7, 2, 0.7),
            )
        case _:
            lanes, median = plot.pick((1, 2, 3, 4), (3, 4, 2, 1)), plot.pick((0, u(0.5, 4)))
            road = Road(lanes, lane=u(3.1, 3.8), pavement=u(2, 6), median=median * (lanes > 1))
            return road, _Quarter(
                storeys=u(4, 14),
                shops=u(0, 0.6),
                bustle=u(0, 0.2),
                busy=u(0, 0.3),
                trees=0.7,
                uses=(2.5, 1.5, 1, 5),
            )


def city_junction(rng: np.random.Generator, style: float, length: int) -> Site:
    """Lanes, side streets, European streets, avenues or arterial roads, where they meet."""
    plot = Plot(rng, bends=rng.uniform(0, 0.08), grade=0.04 * rng.random() ** 2, length=length)
    main, quarter = _quarter(plot, style)
    minor = main._replace(lanes=main.lanes // 2, median=0, pavement=0.7 * main.pavement)
    kind = vegetation.flora(plot, (6, 16))._replace(conifers=0)

    def lining(s: Span, side: int, road: Road) -> None:
        _street_side(plot, s, side, road, quarter, kind)
        _frontage(plot, s, side * road.edge, quarter, kind)

    lawns = plot.chance(quarter.uses[-1] / 7)
    land = Material.GRASS if lawns else Material.PAVING
    return junctions.junction(plot, main, minor, lining, land)


def canal_street(rng: np.random.Generator, style: float, length: int) -> Site:
    """A narrow street between a row of old buildings and a canal."""
    u = rng.uniform
    plot = Plot(rng, bends=u(0, 0.1), grade=0, length=length)
    road = Road(lanes=0, lane=u(1.6, 2.6), shoulder=plot.pick((0.3, 2.0)), pavement=u(1, 2.5))
    quarter = _Quarter(
        storeys=u(2.5, 5), shops=style, bustle=u(0.2, 0.8), busy=0.03, trees=0.6, uses=(9, 1, 0, 0)
    )
    kind, canal = vegetation.flora(plot, (8, 15)), (road.edge, road.edge + u(5, 18))
    for side in (-1, 1):
        _street_side(plot, plot.whole, side, road, quarter, kind)
    _frontage(plot, plot.whole, -road.edge, quarter, kind)
    far_bank = canal[1] + u(3, 9)
    _frontage(plot, plot.whole, far_bank, quarter, kind)
    _pavement_life(plot, plot.whole, (canal[1] + 0.5, far_bank), quarter.bustle)
    plot.paint(plot.whole, (-200, 200), Material.PAVING)
    plot.paint(plot.whole, canal, Material.WATER)
    drop = u(0.6, 2.5)
    plot.lift(
        plot.whole, (canal[0], canal[0] + 0.3, canal[1] - 0.3, canal[1]), (0, -drop, -drop, 0)
    )
    return plot.finish(streets.route(plot, 0, sway=0.3))


def _street_side(
    plot: Plot, s: Span, side: int, road: Road, quarter: _Quarter, kind: Flora
) -> None:
    """All that lies between a street's middle and its buildings."""
    u, verge = plot.rng.uniform, side * (road.kerb + 0.5)
    junctions.roadway(plot, s, side, road, parked=u(0.2, 1), busy=quarter.busy * u(0.3, 1.7))
    if plot.chance(quarter.trees):
        vegetation.trees(plot, plot.row(s, verge, u(7, 18), share=0.8, jitter=1), kind, boughs=4)
    streets.lamps(plot, plot.row(s, verge, u(15, 35)), height=u(4, 7) + road.lanes)
    streets.signs(plot, s, verge, spacing=u(8, 30))
    if road.lanes:  # A traffic light.
        signal = Spots(np.array([s[0] + 1]), verge)
        plot.post(signal, 0.25, u(3.5, 7), Material.METAL)
        plot.add(signal, (0.3, road.kerb, 0.3), Material.METAL, y=-side * road.kerb / 2, base=5.5)
    if plot.chance(0.3):
        plot.post(plot.row(s, verge, u(1.5, 5), share=0.85), 0.16, u(0.8, 1.4), Material.METAL)
    if road.median:
        island = plot.row((s[0] + 3, s[1]), side * road.median / 2, 6)
        buildings.boundaries(plot, island.where(u(0, 1, island.n) < u(0, 1.3)), 6, (0.1, 1, 1))
    _pavement_life(plot, s, (verge, side * (road.edge - 0.3)), quarter.bustle * u(0.4, 1.4))
    if not road.lanes:  # People walk in the road too.
        vehicles.people(plot, plot.scatter(s, (0, verge), 0.03 * quarter.bustle**2))


def _pavement_life(plot: Plot, s: Span, d: Span, bustle: float) -> None:
    """People, boards and bins, and clusters of bicycles and of tables."""
    rng = plot.rng
    vehicles.people(plot, plot.scatter(s, d, 0.09 * bustle))
    streets.clutter(plot, s, d, 0.02 + 0.12 * bustle)
    racks = plot.row(s, plot.pick(d), 0.8)
    racks = racks.where(np.interp(racks.s, plot.s, plot.wander(4)) > 1.7 - 1.5 * bustle)
    plot.add(racks._replace(yaw=rng.uniform(0.6, 1.6)), (1.7, 0.2, 1.05), Material.METAL, density=4)
    tables = plot.scatter(s, d, 0.3)
    tables = tables.where(np.interp(tables.s, plot.s, plot.wander(6)) > 2 - 1.3 * bustle)
    plot.add(tables, (1.3, 0.9, 0.85), Material.METAL, density=1.8)
    plot.add(tables, (3, 3, 0.6), Material.CLOTH, base=2.2, taper=(0.9, 0.9),
             only=rng.random(tables.n) < 0.2)  # fmt: skip


def _frontage(plot: Plot, s: Span, edge: float, quarter: _Quarter, kind: Flora) -> None:
    """What stands from d = `edge` outwards."""
    u, side = plot.rng.uniform, np.sign(edge)
    back = edge + side * u(7, 32)
    match plot.pick(_USES, quarter.uses):
        case "terrace":
            back = edge
        case "square":
            _pavement_life(plot, s, (edge, back), quarter.bustle / 5)
            vegetation.trees(plot, plot.scatter(s, (edge, back), u(0, 0.012)), kind, boughs=2)
            vegetation.bushes(plot, plot.scatter(s, (edge, back), u(0, 0.005)), size=1.5)
        case "forecourt":
            back = edge + side * u(9, 24)
            for d in (edge + side * 3.5, back - side * 3.5):
                parking.bays(plot, s, d, width=2.7, full=u(0.05, 0.6))
        case _:
            if plot.chance(0.6):
                odds = plot.pick(((1, 0, 0), (0, 1, 0), (0, 0, 1)))
                buildings.boundaries(plot, plot.row(s, edge, 25, share=0.85), 25, odds)
            back += side * plot.pick((0, u(5, 30)))
            lawn = edge + side * 2, back
            if plot.chance(0.3):
                parking.bays(plot, s, edge + side * 3, width=3, full=u(0.3, 0.9), skew=u(0, 0.7))
            vegetation.trees(plot, plot.scatter(s, lawn, u(0, 0.012)), kind, boughs=2)
            vegetation.bushes(plot, plot.scatter(s, lawn, u(0, 0.01)), size=1.6)
    _terrace(plot, s, back, quarter, lot=u(7, 28) if back == edge else u(15, 60))


def _terrace(plot: Plot, s: Span, edge: float, quarter: _Quarter, lot: float) -> None:
    """Buildings wall to wall. Beams pass through a shop's window and land far inside it."""
    rng, u, side = plot.rng, plot.rng.uniform, np.sign(edge)
    n = max(1, round((s[1] - s[0]) / lot))
    lots = u(0.5, 1.5, n)
    lots *= (s[1] - s[0]) / lots.sum()
    width = lots - (rng.random(n) < 0.12) * np.minimum(u(2, 6, n), lots / 2)  # Alleys.
    front = edge + side * np.where(rng.random(n) < 0.12, u(0, 4, n), u(0, 0.3, n))
    at = Spots(s[0] + lots.cumsum() - lots / 2, front)
    shop, ground_floor = rng.random(n) < quarter.shops, u(2.6, 3.8, n)
    tall = np.maximum(3.3 * quarter.storeys * rng.lognormal(0, 0.3, n), 4.5)
    walls, base = plot.pick((Material.PLASTER, Material.BRICK)), np.where(shop, ground_floor, -2.6)
    plot.add(at, (width, _DEPTH, tall - base), walls, y=side * _DEPTH / 2, base=base,
             windows=(u(1.8, 3.5, n), 3.1, u(0.35, 0.7, n)))  # fmt: skip
    plot.add(at, (width * u(0.3, 0.9, n), u(0.5, 4, n), 0.3), Material.CLOTH,
             base=ground_floor - 0.3, only=rng.random(n) < 0.2 + 0.3 * shop)  # fmt: skip

    # Signs, plants, scaffolding, stalls and steps break up a real facade.
    things = plot.scatter(s, (edge - side * 0.7, edge), u(0.2, 1.3) * (0.4 + quarter.bustle))
    base = np.where(rng.random(things.n) < 0.55, 0, u(1, 6, things.n))
    long, wide, high = u((0.15, 0.1, 0.4), (1.3, 0.9, 2.3), (things.n, 3)).T
    plot.add(things, (long, wide, high), Material.CLOTH, base=base, density=u(1, 8, things.n))

    at, width, room = at.where(shop), width[shop], u(3, 13, shop.sum())
    plot.add(at, (width, 1, 6), Material.PLASTER, y=side * room, base=-2)
    plot.add(at, (width, 0.3, 1 + u(0, 0.8, at.n)), walls, y=side * 0.15, base=-1)
    plot.add(at, (width, 0.2, 4), Material.CLOTH, y=side * 0.3, density=u(0.3, 3.5, at.n))
    plot.add(at, (0.6, room, 6), walls, x=width / 2 - 0.3, y=side * room / 2, base=-2)
    for place in (-0.47, -0.16, 0.16):
        plot.add(at, (u(0.2, 1.3, at.n), 0.5, 6), walls, x=place * width, y=side * 0.25, base=-2)
        goods = u(0.5, 2.5, at.n), u(0.4, 1.5, at.n), u(1, 2.4, at.n)
        plot.add(at, goods, Material.CLOTH, x=width * u(-0.4, 0.4, at.n), density=3.0,
                 y=side * room * u(0.3, 0.9, at.n))  # fmt: skip
