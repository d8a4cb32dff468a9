"""Residential streets. A site's `style`, from 0 to 1, picks its kind."""

import numpy as np

from mpo_jax.simulation import buildings, junctions, parking, streets, vegetation, vehicles
from mpo_jax.simulation.buildings import Housing
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import LENGTH, Plot, Span, quantile
from mpo_jax.simulation.site import Site
from mpo_jax.simulation.streets import Road


def _neighbourhood(plot: Plot, style: float) -> tuple[Road, Housing]:
    """A street and its houses, in one of six manners."""
    u = plot.rng.uniform
    manners = "japanese", "village", "terraced", "flats", "european", "american"
    match quantile(manners, (2.5, 1, 2, 0.8, 2.4, 1.3), style):
        case "japanese":
            road = (
                Road(lanes=0, lane=u(1.8, 2.8))
                if plot.chance(0.7)
                else Road(lanes=1, lane=2.7, shoulder=0.4, pavement=u(0, 2))
            )
            return road, Housing(
                frontage=u(10, 15),
                built=u(0.7, 0.85),
                setback=u(1.5, 4),
                storeys=1.9,
                enclosed=0.85,
                green=u(0.2, 1),
            )
        case "european":
            road = Road(
                lanes=0,
                lane=u(1.6, 2.6),
                shoulder=plot.pick((0.3, 1.8), (1, 2)),
                pavement=u(1.2, 2.2),
                keep=-1,
            )
            return road, Housing(
                frontage=u(13, 22),
                built=u(0.55, 0.8),
                setback=u(2, 7),
                storeys=u(1.7, 2.7),
                enclosed=0.8,
                green=u(0.5, 1.8),
            )
        case "terraced":
            road = Road(
                lanes=0,
                lane=u(1.6, 3.2),
                shoulder=2.0,
                pavement=u(1.5, 3.8),
                keep=plot.pick((-1, 1)),
            )
            if plot.chance(0.55):  # Front doors on the pavement.
                return road, Housing(
                    frontage=u(6, 10),
                    built=1.1,
                    setback=u(0.5, 1.5),
                    storeys=u(2, 3.4),
                    enclosed=0.15,
                    green=u(0, 0.2),
                )
            return road, Housing(
                frontage=u(6, 10),
                built=0.97,
                setback=u(2, 5),
                storeys=u(2, 3),
                enclosed=0.7,
                green=u(0.15, 0.5),
            )
        case "village":
            road = Road(
                lanes=0,
                lane=u(1.6, 2.6),
                shoulder=plot.pick((0.3, 1.8), (1, 2)),
                pavement=u(0.8, 1.8),
                keep=-1,
            )
            return road, Housing(
                frontage=u(10, 17),
                built=u(0.65, 0.85),
                setback=u(0.3, 2),
                storeys=u(1.6, 2.4),
                enclosed=0.7,
                green=u(0, 0.5),
            )
        case "flats":
            road = Road(lanes=0, lane=u(1.7, 2.8), shoulder=2.0, pavement=u(1.5, 2.5), keep=-1)
            return road, Housing(
                frontage=u(20, 35),
                built=u(0.7, 0.9),
                setback=u(3, 8),
                storeys=u(3, 4),
                enclosed=0.7,
                green=u(1, 3),
            )
        case _:
            road = Road(lanes=0, lane=u(2.4, 3.4), shoulder=2.1, pavement=u(2.2, 4), keep=-1)
            return road, Housing(
                frontage=u(12, 25),
                built=u(0.6, 0.8),
                setback=u(4, 10),
                storeys=u(1.2, 2.2),
                enclosed=0.25,
                green=u(0.7, 2),
            )


def _suburb(
    plot: Plot, s: Span, edge: float, usual: Housing, kind: vegetation.Flora, mixed: bool
) -> None:
    """One stretch of a residential street: houses of their own size or, if `mixed`, others."""
    rng, side = plot.rng, np.sign(edge)
    frontage, setback, storeys, green = rng.lognormal(0, (0.15, 0.35, 0.12, 0.5))
    housing = usual._replace(
        frontage=usual.frontage * frontage,
        setback=usual.setback * setback,
        storeys=usual.storeys * storeys,
        green=usual.green * green,
    )
    uses = "houses", "park", "woods", "flats", "shop"
    match plot.pick(uses, (81, 5, 7, 5, 2)) if mixed else "houses":
        case "houses":
            buildings.houses(plot, s, edge, housing, kind)
        case "park":
            vegetation.meadow(plot, s, edge, kind)
            buildings.fence(plot, s, edge, rng.uniform(1, 2))
            buildings.houses(plot, s, edge + side * rng.uniform(12, 30), housing, kind)
        case "woods":
            vegetation.woods(plot, s, edge, kind, thickness=0.5)
        case "flats":
            flats = housing._replace(frontage=30, built=0.8, setback=6, storeys=4)
            buildings.houses(plot, s, edge, flats, kind)
        case _:
            parking.forecourt(plot, s, edge)


def residential(rng: np.random.Generator, style: float, length: int = LENGTH) -> Site:
    """A street of houses, with the odd park, copse, block of flats or shop."""
    plot = Plot(
        rng,
        bends=rng.choice((0.02, 0.1, 0.25)),
        grade=rng.choice((0.005, 0.02, 0.05)),
        length=length,
    )
    road, housing = _neighbourhood(plot, style)
    route = streets.carriageway(plot, road, busy=rng.uniform(0, 0.12), heavy=0.05)
    kind = vegetation.flora(plot, (6, 14))
    # Where there is no room for drives, everybody parks in the street.
    parked = rng.uniform(0.55, 1.1) if housing.built > 0.9 else rng.uniform(0.1, 0.85)
    avenue = road.pavement > 1.6 and plot.chance(0.65)
    frontages = streets.frontages(plot, road, (40, 100), share=0.6)
    mixed = plot.pick((-1, 1))
    streets.hillside(plot, road, plot.pick((0.0, rng.normal(0, 0.07))))
    for side in (-1, 1):
        edge = side * road.edge
        for s in frontages[side]:
            streets.pavement(plot, s, side, road)
            streets.kerbside_cars(plot, s, side, road, parked * rng.uniform(0.4, 1.2))
            # A street has houses on at least one side, or it would not be residential.
            with streets.forking(plot, s, edge, kind, share=0.2 * (side == mixed)):
                _suburb(plot, s, edge, housing, kind, mixed=side == mixed)
            if avenue:
                verge = plot.row(s, side * (road.kerb + 0.6), rng.uniform(8, 16), 0.75, jitter=2)
                mature = kind._replace(conifers=0, height=1.2 * kind.height)
                vegetation.trees(plot, verge, mature, boughs=5)
        streets.signs(plot, plot.whole, side * (road.kerb + 0.2), 90)
        streets.clutter(plot, plot.whole, (edge, edge + side * 2), 0.02)
        vehicles.walkers(plot, (side * road.kerb, edge + side * 0.1), rng.uniform(0, 0.006))
    if road.keep > 0 or plot.chance(0.3):
        streets.power_line(plot, plot.whole, plot.pick((-1, 1)) * (road.kerb + 0.1))
    else:
        streets.lamps(plot, plot.row(plot.whole, road.kerb + 0.4, rng.uniform(25, 40)), 6)
    return plot.finish(route, footway=streets.footway(plot, road))


def suburban_junction(rng: np.random.Generator, style: float, length: int) -> Site:
    """Streets of houses where they meet, often behind tall hedges and overgrown gardens."""
    u = rng.uniform
    plot = Plot(rng, bends=u(0, 0.15), grade=0.05 * rng.random() ** 2, length=length)
    main, usual = _neighbourhood(plot, style)
    minor, _ = _neighbourhood(plot, rng.random())
    kind, lush, avenue = vegetation.flora(plot, (6, 15)), rng.random(), plot.chance(0.35)

    def lining(s: Span, side: int, road: Road) -> None:
        edge = side * road.edge
        junctions.roadway(plot, s, side, road, parked=u(0, 0.9), busy=0.015)
        housing = usual._replace(setback=usual.setback * u(0.6, 1.8))
        buildings.houses(plot, s, edge, housing, kind, ranks=1)
        behind = edge + side * (housing.setback + 14), edge + side * (housing.setback + 30)
        vegetation.trees(plot, plot.scatter(s, behind, 0.008), kind, boughs=0)
        plot.add(plot.row(s, behind[1], 18), (12, 9, u(6, 10)), Material.PLASTER, base=-1)
        garden = edge + side * 0.8, edge + side * (0.8 + housing.setback)
        if housing.setback > 2:
            vegetation.bushes(plot, plot.scatter(s, garden, 0.12 * lush), size=u(1.3, 3))
            vegetation.trees(plot, plot.scatter(s, garden, 0.02 * lush**2), kind, boughs=2)
            hedges = plot.row(s, garden[0], u(8, 16), share=lush * u(0.3, 1.3))
            plot.add(hedges, (11, u(0.8, 1.6), u(1.4, 3, hedges.n)), Material.LEAVES, density=4.0)
        if road.pavement > 1.5 and avenue:
            verge = plot.row(s, side * (road.kerb + 0.6), u(7, 16), share=0.8, jitter=2)
            vegetation.trees(plot, verge, kind._replace(height=1.3 * kind.height), boughs=4)
        plot.post(plot.row(s, side * (road.edge - 0.2), u(25, 60)), 0.18, u(3, 8), Material.METAL)
        vehicles.people(plot, plot.scatter(s, (side * road.kerb, edge), 0.003))

    return junctions.junction(plot, main, minor, lining, land=Material.GRASS)
