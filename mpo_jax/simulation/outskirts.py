"""The edge of a town: housing estates among lawns, and flat main roads beside a railway."""

import numpy as np

from mpo_jax.simulation import buildings, junctions, streets, vegetation, vehicles
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.open_land import hedgerow, tufts
from mpo_jax.simulation.plot import Plot, Span
from mpo_jax.simulation.site import Site
from mpo_jax.simulation.streets import Road
from mpo_jax.simulation.vegetation import Flora


def housing_estate(rng: np.random.Generator, style: float, length: int) -> Site:
    """Quiet streets of long, plain blocks or rows of houses, behind shrubs and parked cars."""
    u = rng.uniform
    plot = Plot(rng, bends=u(0, 0.12), grade=0.03 * rng.random() ** 2, length=length)
    shoulder = plot.pick((0.3, 2.0, 4.8), (2, 4, 2))
    main = Road(lanes=0, lane=u(2, 3.3), shoulder=shoulder, pavement=u(1.2, 2.8))
    kind, storeys, lush = vegetation.flora(plot, (7, 17)), u(2, 4.2), u(0.15, 1)

    def lining(s: Span, side: int, road: Road) -> None:
        edge, setback = side * road.edge, u(2, 5 + 12 * style)
        junctions.roadway(plot, s, side, road, parked=u(0.1, 0.9), busy=0.01)
        _blocks(plot, s, edge + side * setback, storeys)
        garden = edge + side * 0.7, edge + side * setback
        vegetation.bushes(plot, plot.scatter(s, garden, 0.1 * lush * u()), u(1, 3.5), u(0.8, 2.5))
        vegetation.trees(plot, plot.scatter(s, garden, 0.02 * lush * u()), kind, boughs=3)
        if plot.chance(0.65):
            lots = plot.row(s, edge + side * 0.3, 12, share=u(0.4, 1))
            buildings.boundaries(plot, lots, 10, (1, 1, 3))
        plot.post(plot.row(s, side * (road.edge - 0.2), u(25, 50)), 0.16, u(3, 7), Material.METAL)
        streets.clutter(plot, s, (edge, edge + side * 2), 0.02)
        vehicles.people(plot, plot.scatter(s, (side * road.kerb, edge), 0.002))

    return junctions.junction(plot, main, main._replace(shoulder=0.3), lining, Material.GRASS)


def _blocks(plot: Plot, s: Span, front: float, storeys: float) -> None:
    """Blocks along the street or end on to it, with pitched roofs and balconies."""
    u, side = plot.rng.uniform, np.sign(front)
    along, deep, gap = (
        (11, u(20, 40), u(12, 25)) if plot.chance(0.25) else (u(14, 50), 11, u(2, 12))
    )
    at, eaves = plot.row(s, front + side * deep / 2, along + gap), 2.9 * storeys
    plot.add(at, (along, deep, eaves + 2), Material.PLASTER, base=-2, windows=(u(2.5, 4), 2.9, 0.4))
    ridge = (0.0, 0.95) if along > deep else (0.95, 0.0)
    plot.add(at, (along + 1, deep + 1, u(0.3, 4)), Material.BRICK, base=eaves, taper=ridge)
    for storey in range(round(storeys) if plot.chance(0.5) else 0):
        for x in (-along / 4, along / 4):
            plot.add(at, (3.5, 2.4, 1.1), Material.PLASTER, x=x, y=-side * deep / 2,
                     base=0.8 + 2.9 * storey)  # fmt: skip


def main_road(rng: np.random.Generator, style: float, length: int) -> Site:
    """A road over flat land, with wide verges, cycle paths or tracks, and little near it."""
    u = rng.uniform
    plot = Plot(rng, bends=0.15 * rng.random() ** 2, grade=u(0, 0.01), length=length)
    lanes = 1 + (style > 0.65)
    road = Road(lanes, lane=u(3.1, 3.8), shoulder=u(0.3, 1.5), keep=plot.pick((-1, 1)))
    route = streets.carriageway(plot, road, busy=u(0.02, 0.25), heavy=0.12)
    kind = vegetation.flora(plot, (6, 18))
    for side in (-1, 1):
        _wide_verge(plot, side * road.edge, u(6, 22), kind)
    if plot.chance(0.3):
        streets.lamps(plot, plot.row(plot.whole, road.edge + 1, u(35, 60)), height=u(7, 11))
    return plot.finish(route)


def _wide_verge(plot: Plot, edge: float, width: float, kind: Flora) -> None:
    u, side, s = plot.rng.uniform, np.sign(edge), plot.whole
    middle, back = edge + side * width / 2, edge + side * width
    plot.lift(s, (edge, middle, back), (0, u(-0.7, 0.3), u(-0.6, 0.6)))
    plot.roughen(s, (edge, middle), u(0.02, 0.15))
    streets.signs(plot, s, edge + side * 1.5, spacing=70)
    match plot.pick(("grass", "path", "railway"), (3, 3, 2.5)):
        case "grass":
            tufts(plot, s, (edge + side, back), density=u(0, 0.3), height=u(0.2, 0.7))
        case "path":
            plot.paint(s, (middle - 1.3, middle + 1.3), Material.ASPHALT)
            vehicles.cyclists(plot, middle, u(0, 0.03))
        case _:
            for rail in (-2.7, -1.3, 1.3, 2.7):
                plot.add(
                    plot.row(s, middle + rail, 10), (10.1, 0.1, 0.2), Material.METAL, sloped=True
                )
            plot.post(plot.row(s, middle, u(30, 55)), 0.35, u(6, 9), Material.METAL)
    if plot.chance(0.3):
        streets.guard_rail(plot, s, edge + side * 0.4)
    if plot.chance(0.4):
        line = plot.row(s, edge + side * u(2, width), u(10, 30), share=0.6, jitter=3)
        vegetation.trees(plot, line, kind, boughs=2)
    if plot.chance(0.4):
        buildings.fence(plot, s, back, height=u(1.2, 2.2))
    for stretch in streets.stretches(plot, (40, 160)):
        if plot.chance(0.65):
            hedgerow(plot, stretch, (back + side, back + side * u(2, 9)), kind)
        if plot.chance(0.25):
            buildings.sheds(plot, stretch, back + side * u(10, 35))
