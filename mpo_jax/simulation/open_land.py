"""Motorways, country roads, open ground with no paved road, and managed woods."""

import numpy as np

from mpo_jax.simulation import buildings, streets, vegetation, vehicles
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import Plot, Span, Spots, quantile
from mpo_jax.simulation.site import Site
from mpo_jax.simulation.streets import Road
from mpo_jax.simulation.vegetation import Flora


def motorway(rng: np.random.Generator, style: float, length: int) -> Site:
    """Two carriageways with a barrier between them, on the level, on a bank or in a cutting."""
    u = rng.uniform
    plot = Plot(rng, bends=u(0, 0.12), grade=u(0, 0.025), length=length)
    road = Road(
        lanes=quantile((2, 3, 4), (6, 3, 1), style),
        lane=u(3.3, 3.9),
        shoulder=plot.pick((0.6, u(1.5, 3.2))),
        median=plot.pick((u(0.8, 2.5), u(2.5, 8)), (3, 1)),
        keep=plot.pick((-1, 1)),
    )
    busy = plot.pick((u(0.01, 0.15), u(0.15, 0.6)), (3, 1))
    route = streets.carriageway(plot, road, busy, heavy=u(0.05, 0.35))
    kind, island = vegetation.flora(plot, (6, 16)), road.median - 0.5
    plot.paint(plot.whole, (-island, island), Material.GRASS)
    concrete = plot.chance(0.3)
    for side in (-1, 1):
        if concrete:
            streets.wall(plot, plot.whole, side * (island - 0.4), height=u(0.8, 1.1))
        else:
            streets.guard_rail(plot, plot.whole, side * island)
        _roadside(plot, side * road.edge, kind, verge=u(1.5, 9), railed=0.65, open_only=False)
    if plot.chance(0.4):
        shrubs = plot.row(plot.whole, 0, 1.5, share=u(0.2, 1), jitter=0.6)
        vegetation.bushes(plot, shrubs, size=min(u(0.6, 2.5), 1.5 * road.median))
    if plot.chance(0.25):
        streets.lamps(plot, plot.row(plot.whole, 0.1, u(30, 50)), height=u(9, 13))
    if plot.chance(0.3):  # A sign gantry or a bridge.
        at, width = Spots(u(0, length, 1), 0.0), plot.pick((0.6, u(5, 14)))
        plot.add(at, (width, 2 * road.edge + 14, 1.5), Material.CONCRETE, base=u(5, 6.5))
        for y in (-road.edge - 2, 0, road.edge + 2):
            plot.add(at, (width, 0.7, 9), Material.CONCRETE, y=y, base=-3)
    return plot.finish(route)


def country_road(rng: np.random.Generator, style: float, length: int) -> Site:
    """A lane, a main road or a slip road, with open land on at least one side."""
    u = rng.uniform
    plot = Plot(rng, bends=_winding(rng), grade=u(0, 0.04), length=length)
    lanes = quantile((0, 1, 2), (1.2, 7, 1.8), style)
    lane = u(2.8, 3.9) if lanes else u(2, 3)
    road = Road(lanes, lane, shoulder=u(0.2, 1.8), keep=plot.pick((-1, 1)))
    route = streets.carriageway(plot, road, busy=u(0, 0.2), heavy=0.15)
    kind, open_side = vegetation.flora(plot, (6, 18)), plot.pick((-1, 1))
    for side in (-1, 1):
        verge = u(4, 14) if side == open_side else u(1.5, 9)
        open_only = side == open_side and plot.chance(0.6)
        _roadside(plot, side * road.edge, kind, verge, railed=0.35, open_only=open_only)
        if plot.chance(0.25):
            avenue = plot.row(plot.whole, side * (road.edge + u(1.5, 5)), u(10, 30), 0.7, jitter=2)
            vegetation.trees(plot, avenue, kind, boughs=3)
    if plot.chance(0.3):
        streets.power_line(plot, plot.whole, road.edge + u(1, 8))
    if plot.chance(0.5):  # Banked on its bends.
        plot.lift(plot.whole, (-20, 20), np.array([-20, 20]) * rng.normal(0, 0.03))
    return plot.finish(route)


def _winding(rng: np.random.Generator) -> float:
    """How much a country way winds: mostly a little."""
    return 0.5 * rng.random() ** 2


def _roadside(
    plot: Plot, edge: float, kind: Flora, verge: float, railed: float, open_only: bool
) -> None:
    """A verge with a ditch or a bank, and what lies beyond it."""
    u, side = plot.rng.uniform, np.sign(edge)
    back = edge + side * verge
    plot.add(plot.row(plot.whole, edge + side * 0.6, u(25, 50)), (0.1, 0.12, 1), Material.PLASTER)
    streets.signs(plot, plot.whole, edge + side * 1.5, spacing=120)
    for s in streets.stretches(plot, (90, 220)):
        rise = plot.pick((u(-0.4, 0.4), u(-6, -1), u(1, 7)), (5, 2.5, 2.5))
        foot = 1 + verge / 2
        across = edge + side * np.array([0.8, foot, foot + 1 + abs(rise) * u(1.5, 3)])
        plot.lift(s, across.tolist(), (0, -u(0, 0.7), rise), ease=25)
        plot.roughen(s, (edge, back + side * 3), u(0.03, 0.25))
        if rise < -2 or plot.chance(railed):
            streets.guard_rail(plot, s, edge + side * 0.3)
        tufts(plot, s, (edge + side, back + side * 4), density=u(0, 0.25), height=u(0.2, 0.9))
        odds = (6, 0, 0, 0, 0.5) if open_only else (2.5, 6, 2, 1, 0.5)
        match plot.pick(("fields", "shrubs", "woods", "noise barrier", "farm"), odds):
            case "fields":
                _lone_trees(plot, s, (back, back + side * 70), kind)
                if plot.chance(0.3):
                    buildings.fence(plot, s, back, height=u(1, 2))
            case "shrubs":
                hedgerow(plot, s, (back, back + side * u(2, 12)), kind)
            case "woods":
                _wood_edge(plot, s, back + side * 3, kind)
            case "noise barrier":
                streets.wall(plot, s, back, height=u(2, 6))
                hedgerow(plot, s, (back + side * 2, back + side * 6), kind)
            case _:
                buildings.sheds(plot, s, back + side * u(15, 45))


def field(rng: np.random.Generator, style: float, length: int) -> Site:
    """Pasture, crops, a vineyard, heath or bare ground, often crossed by a dirt track."""
    u = rng.uniform
    plot = Plot(rng, bends=_winding(rng), grade=0.08 * rng.random() ** 2, length=length)
    use = quantile(("pasture", "crops", "vines", "heath", "bare"), (5, 1.5, 0.7, 1.8, 1.2), style)
    kind, way = vegetation.flora(plot, (6, 20)), u(1.2, 2.5)
    plot.undulate(u(0.02, 0.15) if use in ("pasture", "crops", "vines") else u(0.05, 0.45))
    if use == "bare":
        plot.paint(plot.whole, (-200, 200), plot.pick((Material.DIRT, Material.SAND)))
    if plot.chance(0.6):
        plot.paint(plot.whole, (-way, way), Material.DIRT)
        ruts, depth = (-1.4, -0.8, 0, 0.8, 1.4), u(0, 0.15)
        plot.lift(plot.whole, ruts, (0, -depth, 0, -depth, 0))
    slope, bounded_side = rng.normal(0, 0.05), plot.pick((-1, 1))
    for side in (-1, 1):
        edge = side * (way + u(0, 2))
        land = edge, edge + side * 30
        bank = plot.pick((0.0, u(-2, 3.5)))
        across = edge, edge + side * u(3, 12), side * 100
        plot.lift(plot.whole, across, (0, bank, bank + 100 * side * slope + rng.normal(0, 2)))
        plot.roughen(plot.whole, (edge, side * 40), 0.8 * rng.random() ** 3)
        tufts(plot, plot.whole, (edge, edge + side * 12), 0.3 * rng.random() ** 2, u(0.15, 0.9))
        _lone_trees(plot, plot.whole, (edge + side * 4, side * 80), kind)
        if use in ("crops", "vines") and plot.chance(0.75):
            _crop_rows(plot, edge, vines=use == "vines")
        elif use == "heath":
            vegetation.bushes(plot, plot.scatter(plot.whole, land, u(0.003, 0.04)), u(0.6, 1.8))
        elif use == "bare":
            vegetation.rocks(plot, plot.scatter(plot.whole, land, u(0, 0.02)), size=u(0.3, 1.3))
            heaps = plot.scatter(plot.whole, (edge + side * 8, side * 60), u(0, 0.001))
            across_heap = u(5, 14, heaps.n)
            plot.add(heaps, (across_heap, across_heap, across_heap / 2.5), Material.DIRT,
                     base=-0.5, taper=(0.85, 0.85))  # fmt: skip
        if plot.chance(0.3):
            buildings.fence(plot, plot.whole, edge + side * u(0, 8), height=u(1, 2.4))
        # A hedge or a wood may come close on one side only, or this would be a forest track.
        boundary = edge + side * (u(0, 12) if side == bounded_side else u(22, 70))
        match plot.pick(("nothing", "hedgerow", "wood", "farm"), (3.5, 2.5, 4.5, 0.5)):
            case "hedgerow":
                hedgerow(plot, plot.whole, (boundary, boundary + side * u(1, 6)), kind)
            case "wood":
                _wood_edge(plot, plot.whole, boundary + side * 2, kind)
            case "farm":
                buildings.sheds(plot, (length / 3, length / 2), boundary + side * 15)
    vehicles.people(plot, plot.scatter(plot.whole, (-12, 12), plot.pick((0, 0.001))))
    vehicles.cars(plot, plot.scatter(plot.whole, (4, 20), plot.pick((0, 0.0005), (3, 1))))
    return plot.finish(streets.route(plot, 0, sway=0.3))


def tufts(plot: Plot, s: Span, d: Span, density: float, height: float) -> None:
    """Long grass and weeds."""
    at = plot.scatter(s, d, density)
    across, tall = plot.rng.uniform(0.5, 2.5, at.n), height * plot.rng.uniform(0.4, 1.2, at.n)
    plot.add(at, (across, across, 2 * tall), Material.LEAVES, base=-tall, rounded=True, density=2.5)


def _lone_trees(plot: Plot, s: Span, d: Span, kind: Flora) -> None:
    sparse = 0.002 * plot.rng.random() ** 3
    vegetation.trees(plot, plot.scatter(s, d, sparse), kind, boughs=2)
    vegetation.bushes(plot, plot.scatter(s, d, 2 * sparse), size=2.2)


def hedgerow(plot: Plot, s: Span, d: Span, kind: Flora) -> None:
    """A belt of tall shrubs with some trees in it."""
    size, width = plot.rng.uniform(1.8, 4.5), abs(d[1] - d[0])
    shift = np.sign(d[0]) * size / 3
    shrubs = plot.scatter(s, (d[0] + shift, d[1] + shift), plot.rng.uniform(1, 9) / size / width)
    vegetation.bushes(plot, shrubs, size, density=plot.rng.uniform(0.4, 2.2))
    vegetation.trees(plot, plot.scatter(s, d, plot.rng.uniform(0, 0.2) / width), kind, boughs=2)


def _wood_edge(plot: Plot, s: Span, edge: float, kind: Flora) -> None:
    """A wood as it is seen from outside."""
    side = np.sign(edge)
    hedgerow(plot, s, (edge, edge + side * 4), kind)
    stand = plot.scatter(s, (edge + side * 2, edge + side * 28), plot.rng.uniform(0.015, 0.05))
    vegetation.trees(plot, stand, kind, boughs=0)


def _crop_rows(plot: Plot, edge: float, vines: bool) -> None:
    """Rows of vines, or a standing crop, from d = `edge` outwards."""
    u, side = plot.rng.uniform, np.sign(edge)
    spacing, height = (u(2, 3.5), u(1.3, 2.2)) if vines else (u(2, 4), u(0.25, 1.5))
    s, out = np.meshgrid(np.arange(0, plot.length, 10), np.arange(0.5, 12) * spacing)
    at = Spots(s.ravel(), edge + side * out.ravel())
    size = 10, 0.6 if vines else spacing * u(0.7, 1), height * u(0.9, 1.1, at.n)
    plot.add(at, size, Material.LEAVES, density=u(1.5, 5), sloped=True)


def woodland(rng: np.random.Generator, style: float, length: int) -> Site:
    """A main road between walls of shrubs and trees, a wooded park, or a plantation."""
    u = rng.uniform
    plot = Plot(rng, bends=_winding(rng), grade=u(0, 0.04), length=length)
    use = quantile(("road", "park", "plantation"), (5, 3.5, 1.5), style)
    kind = vegetation.flora(plot, (9, 24))
    if use == "road":
        road = Road(lanes=1, lane=u(2.6, 3.6), shoulder=u(0.2, 0.8), keep=plot.pick((-1, 1)))
        route, way = streets.carriageway(plot, road, busy=u(0, 0.12)), road.edge
    else:
        route, way = streets.route(plot, 0, sway=0.3), u(0.8, 2.5)
        plot.paint(plot.whole, (-way, way), plot.pick((Material.DIRT, Material.PAVING)))
    for side in (-1, 1):
        edge = side * (way + u(0.5, 3.5))
        near, far = (edge, edge + side * 12), (edge + side * 12, edge + side * 42)
        plot.lift(plot.whole, (side * way, edge, far[1]), (0, u(-0.5, 0.3), rng.normal(0, 2)))
        plot.roughen(plot.whole, (side * way, edge + side * 4), u(0.03, 0.3))
        tufts(plot, plot.whole, (side * way, edge + side * 5), u(0, 0.4), height=u(0.2, 1.1))
        if use == "plantation":
            spacing = u(3, 5.5)
            grid = np.meshgrid(np.arange(20, length - 20, spacing), np.arange(0, 32, spacing))
            s, out = (values.ravel() + rng.normal(0, 0.25, values.size) for values in grid)
            vegetation.trees(plot, Spots(s, edge + side * out), kind, boughs=0)
            continue
        stems, leafiness = u(0.015, 0.06), 0.3 + kind.leafiness
        vegetation.trees(plot, plot.scatter(plot.whole, near, stems), kind, boughs=2)
        vegetation.trees(plot, plot.scatter(plot.whole, far, 0.7 * stems), kind, boughs=0)
        shrubs = plot.scatter(plot.whole, (edge + side, edge + side * 25), u(0.005, 0.06))
        vegetation.bushes(plot, shrubs, size=u(1.5, 3.5), density=leafiness)
        if use == "road":
            mantle = plot.scatter(plot.whole, (edge + side, edge + side * 4), u(0.05, 0.6))
            vegetation.bushes(plot, mantle, size=u(1.8, 3.5), density=leafiness)
            if plot.chance(0.15):
                streets.guard_rail(plot, plot.whole, side * (way + 0.3))
        else:
            streets.clutter(plot, plot.whole, (side * way, edge), 0.02)
            if plot.chance(0.25):
                buildings.fence(plot, plot.whole, side * u(way, 10), height=u(0.9, 1.8))
            if plot.chance(0.2):
                buildings.sheds(plot, (0.4 * length, 0.6 * length), side * u(14, 35))
    return plot.finish(route)
