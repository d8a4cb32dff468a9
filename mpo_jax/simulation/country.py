"""Coast roads and forests. A site's `style`, from 0 to 1, picks its kind."""

import numpy as np

from mpo_jax.simulation import buildings, parking, streets, vegetation, vehicles
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import LENGTH, Plot, Span, Spots, quantile
from mpo_jax.simulation.site import Site
from mpo_jax.simulation.streets import Road

_VILLAGE = buildings.Housing(frontage=17, built=0.6, setback=5, storeys=1.6, enclosed=0.5, green=1)


def _hillside(plot: Plot, s: Span, edge: float, slope: float) -> float:
    """Ground that rises or falls from the road. Returns the d at which plants can start."""
    side, bank = np.sign(edge), plot.rng.uniform(1.5, 5)
    step = np.clip(slope * bank * plot.rng.uniform(1, 2.5), -5, 5)
    across = edge + side * np.array([0.7, 0.7 + bank, 70])
    plot.lift(s, across.tolist(), (0, step, step + 45 * slope), ease=20)
    if slope < -0.12:
        streets.guard_rail(plot, s, edge + side * 0.2)
    elif slope > 0.25 and plot.chance(0.4):
        streets.wall(plot, s, edge + side * 0.3, plot.rng.uniform(1.2, 4), batter=0.25)
        return edge + side * 1.5
    return edge + side * 0.4


def forest(rng: np.random.Generator, style: float, length: int = LENGTH) -> Site:
    """A paved mountain road, a dirt track, or a way between the trunks."""
    plot = Plot(rng, bends=rng.uniform(0.12, 0.4), grade=rng.uniform(0.01, 0.07), length=length)
    kind = vegetation.flora(plot, (9, 22))
    way = quantile(("road", "track", "none"), (4, 3, 3), style)
    slope = plot.pick((0.0, 0.05, 0.25, 0.5), (2, 2, 2, 2) if way == "road" else (4, 3, 2, 1))
    slope *= plot.pick((-1, 1))
    # Under a tall, closed canopy little grows, and the trunks have shed their lower boughs.
    tall = plot.chance(0.2 if way == "road" else 0.45)
    if tall:
        kind = kind._replace(height=rng.uniform(15, 28), bare=rng.uniform(0.35, 0.6))
    if way == "road":
        road = Road(
            lanes=1,
            lane=rng.uniform(2.6, 3.3),
            shoulder=0.4,
            pavement=rng.uniform(0, 1.5),
            keep=plot.pick((-1, 1)),
        )
        road = road if plot.chance(0.6) else Road(lanes=0, lane=rng.uniform(1.6, 2.4))
        route = streets.carriageway(plot, road, busy=rng.uniform(0, 0.08))
        streets.signs(plot, plot.whole, road.edge, 150)
        if plot.chance(0.35):
            streets.power_line(plot, plot.whole, -road.edge - 0.3)
    else:
        road = Road(
            lanes=0,
            lane=rng.uniform(1.1, 2.8) if way == "track" else rng.uniform(0.5, 0.9),
            shoulder=0,
        )
        cover = Material.DIRT if way == "track" else Material.LITTER
        plot.paint(plot.whole, (-road.edge - 0.6, road.edge + 0.6), cover)
        plot.undulate(rng.uniform(0.03, 0.25))
        route = streets.route(plot, 0, 0.15)
        vehicles.people(
            plot, plot.row(plot.whole, road.edge + 0.3, 40, rng.uniform(0, 0.4), jitter=15)
        )
    for side in (-1, 1):
        for s in streets.stretches(plot, (60, 170)):
            edge, rise = side * road.edge, side * slope * rng.uniform(0.4, 1.3)
            if way == "road":
                edge = _hillside(plot, s, edge, rise if plot.chance(0.8) else abs(rise))
            else:
                bank = rng.uniform(-1, 2.5) * plot.chance(0.15 + abs(slope))  # Sunken, or raised.
                across = edge, edge + side * rng.uniform(2, 5), side * 70
                plot.lift(s, across, (0, bank + 2 * rise, bank + 40 * rise), ease=25)
            if plot.chance(0.1):  # A clearing.
                vegetation.meadow(plot, s, edge, kind)
                edge += side * rng.uniform(6, 25)
            stand = kind if tall or plot.chance(0.6) else vegetation.flora(plot, (7, 22))
            vegetation.woods(plot, s, edge, stand, clear=tall and plot.chance(0.8))
    return plot.finish(route)


def coast(rng: np.random.Generator, style: float, length: int = LENGTH) -> Site:
    """A road with the sea on one side, and hills, woods, fields or a village on the other."""
    plot = Plot(rng, bends=rng.uniform(0.05, 0.3), grade=rng.uniform(0, 0.006), length=length)
    lanes = plot.pick((0, 1), (1, 5))
    pavement = plot.pick((0.3, rng.uniform(1.5, 3.5)))
    road = Road(
        lanes, lane=rng.uniform(2.6, 3.3), shoulder=0.5, pavement=pavement, keep=plot.pick((-1, 1))
    )
    route = streets.carriageway(plot, road, busy=rng.uniform(0.02, 0.2))
    kind, sea = vegetation.flora(plot, (6, 14)), plot.pick((-1, 1))
    drop = quantile((2.0, 4.0, 12.0), (3, 3, 1), style) * rng.uniform(0.8, 1.3)
    shores = rng.dirichlet((1.0, 1.0, 0.7)).tolist()
    for s in streets.stretches(plot, (70, 180)):
        streets.pavement(plot, s, sea, road)
        _shore(plot, s, sea * road.edge, plot.pick(("wall", "rocks", "beach"), shores), drop, kind)
    uses = rng.dirichlet((2.0, 0.8, 0.9, 0.3)).tolist()
    edge = -sea * road.edge
    for s in streets.stretches(plot, (50, 140)):
        streets.pavement(plot, s, -sea, road)
        match plot.pick(("woods", "fields", "village", "shop"), uses):
            case "woods":
                start = _hillside(plot, s, edge, rng.uniform(0, 0.7))
                vegetation.woods(plot, s, start, kind, thickness=0.6)
            case "fields":
                vegetation.meadow(plot, s, _hillside(plot, s, edge, rng.uniform(-0.03, 0.3)), kind)
            case "village":
                buildings.houses(plot, s, edge, _VILLAGE, kind)
            case _:
                parking.forecourt(plot, s, edge)
    if plot.chance(0.6):
        streets.power_line(plot, plot.whole, edge)
    if plot.chance(0.3):
        streets.lamps(plot, plot.row(plot.whole, -edge, 35), 8)
    streets.signs(plot, plot.whole, -edge, 120)
    return plot.finish(route)


def _shore(
    plot: Plot, s: Span, edge: float, shore: str, drop: float, kind: vegetation.Flora
) -> None:
    """From the road's edge down to the water, `drop` metres below."""
    rng, side = plot.rng, np.sign(edge)
    verge = rng.uniform(0.8, 3) if plot.chance(0.75) else rng.uniform(5, 16)
    top = edge + side * verge
    run = {"wall": 1.0, "rocks": drop * rng.uniform(1.2, 3), "beach": rng.uniform(15, 45)}[shore]
    water = top + side * run
    plot.lift(s, (top, water), (0, -drop), ease=10)
    plot.paint(s, (top, water), Material.SAND if shore == "beach" else Material.ROCK)
    plot.paint(s, (water, side * 200), Material.WATER)
    plot.paint(s, (water, water + side * rng.uniform(0, 12)), Material.SURF)
    if shore == "wall":
        plot.paint(s, (edge, top), Material.CONCRETE)
        streets.wall(plot, s, top - side * 0.6, rng.uniform(0.6, 1.3))
        blocks = plot.scatter(s, (water + side, water + side * 6), plot.pick((0, 0.2)))
        vegetation.rocks(plot, blocks, 2.0, Material.CONCRETE)
        if plot.chance(0.15):  # A harbour's breakwater.
            mole = Spots(np.array([s[0] + 20]), water + side * 25)
            plot.add(mole, (5, 50, drop + 1), Material.CONCRETE)
    elif plot.chance(0.8):
        streets.guard_rail(plot, s, edge + side * 0.2)
    if shore == "rocks":
        vegetation.rocks(plot, plot.scatter(s, (top + side, water + side * 4), 0.06), 1.4)
    if shore != "wall":
        scrub = plot.scatter(s, (edge + side, top + side * 2), rng.uniform(0, 0.1))
        vegetation.bushes(plot, scrub, rng.uniform(0.7, 1.8))
    if verge > 4 and shore != "wall":  # A windbreak, through which the sea comes and goes.
        belt = plot.scatter(s, (edge + side, top), plot.pick((0.002, 0.01, 0.03)))
        vegetation.trees(plot, belt, kind, boughs=3)
