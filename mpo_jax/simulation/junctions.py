"""Streets that meet at any angle: bends, forks, T-junctions and crossroads."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mpo_jax.simulation import streets, vehicles
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import Plot, Span, Spots
from mpo_jax.simulation.site import Parts, Site
from mpo_jax.simulation.streets import Road

_ARM = 85.0  # Metres of each street.
_IN_LINE = 2.3  # Radians between two streets, beyond which they form no corner.
_ROUTE = 36.0  # Metres of the route to each side of the junction.

# Builds one side of a street as if it ran along s: the span, the side and the cross-section.
Lining = Callable[[Span, int, Road], None]


class _Arm(NamedTuple):
    angle: float
    road: Road


def junction(plot: Plot, main: Road, minor: Road, lining: Lining, land: Material) -> Site:
    """Two to four lined streets that leave the plot's middle, and a route through two of them.

    `land` covers the ground between them.
    """
    rng, middle = plot.rng, plot.length / 2
    arms = [_Arm(0, main), _Arm(np.pi + plot.pick((0, rng.uniform(-0.5, 0.5))), main)]
    for side in plot.pick(((), (1,), (-1,), (1, -1)), (2, 2, 2, 3.5)):
        angle = arms[1].angle / 2 + np.pi * (side < 0) + plot.pick((0, rng.uniform(-0.35, 0.35)))
        arms.append(_Arm(angle, plot.pick((main, minor))))
    arms.sort()
    for number, arm in enumerate(arms):
        with plot.turned(middle, 0, arm.angle):
            for side in (-1, 1):
                _line(plot, arm, arms[(number + side) % len(arms)], side, lining)

    # Paint does not turn with the parts, so the ground is covered afresh.
    plot.paint(plot.whole, (-200, 200), land)
    for angle, road in arms:
        for spot in middle + np.exp(1j * angle) * np.arange(0, _ARM, road.edge):
            s, d = ((value - road.edge, value + road.edge) for value in (spot.real, spot.imag))
            plot.paint(s, d, Material.ASPHALT)
    plot.undulate(rng.uniform(0.01, 0.06))
    plot.lift(plot.whole, (-100, 100), np.array([-100, 100]) * rng.laplace(0, 0.012))

    first, second = (arms[index] for index in rng.permutation(len(arms))[:2])
    hand, lane = plot.pick((-1, 1)), rng.uniform(0.1, 0.75)

    def route(offset: Callable[[Road], float]) -> np.ndarray:
        inward, outward = (1j * hand * offset(arm.road) for arm in (first, second))
        spots = middle + np.concatenate([
            (np.array([_ROUTE, main.edge]) - inward) * np.exp(1j * first.angle),
            (np.array([main.edge, _ROUTE]) + outward) * np.exp(1j * second.angle),
        ])  # fmt: skip
        return np.array([spots.real, spots.imag])

    drive = route(lambda road: lane * (road.kerb - road.shoulder - 0.8))
    walk = route(lambda road: road.kerb + road.pavement / 2)
    return plot.finish(drive, footway=walk if main.pavement > 2 and plot.chance(0.6) else None)


def _line(plot: Plot, arm: _Arm, neighbour: _Arm, side: int, lining: Lining) -> None:
    """Lines the side of an arm that faces a neighbour, from the corner that they share."""
    middle, gap = plot.length / 2, side * (neighbour.angle - arm.angle) % (2 * np.pi)
    own, other = arm.road.edge, neighbour.road.edge
    corner = own / np.tan(gap / 2) if gap > _IN_LINE else (other + own * np.cos(gap)) / np.sin(gap)
    if gap < _IN_LINE:  # Some corners are cut back, and a sharp one has no room for a building.
        corner += plot.pick((0, plot.rng.uniform(0, 5))) + max(0, 10 / np.tan(gap))

    def nearer_this_arm(parts: Parts) -> np.ndarray:
        sin, cos = np.sin(gap), np.cos(gap)
        from_other = (parts.s - middle) * sin - side * parts.d * cos - other
        overhang = (parts.length * sin + parts.width * abs(cos)) / 2 + side * parts.y * cos
        in_its_street = overhang > from_other + neighbour.road.pavement
        return (side * parts.d - own < from_other + 7) & ~in_its_street | (gap > _IN_LINE)

    with plot.confined(nearer_this_arm):
        lining((middle + corner, middle + _ARM), side, arm.road)


def roadway(plot: Plot, s: Span, side: int, road: Road, parked: float, busy: float) -> None:
    """One half of a street that may be turned: its pavement, parked cars and standing traffic."""
    u = plot.rng.uniform
    if road.pavement:
        slabs = plot.row(s, side * (road.kerb + road.pavement / 2), 6)
        plot.add(slabs, (6.1, road.pavement, 0.5), Material.PAVING, base=u(0.04, 0.16) - 0.5,
                 sloped=True)  # fmt: skip
    if road.shoulder > 4:  # Room to park nose first.
        bays = plot.row(s, side * (road.kerb - 2.3), u(2.6, 3.4), parked)
        vehicles.cars(plot, bays._replace(yaw=plot.pick((1.0, np.pi / 2))))
    else:
        streets.kerbside_cars(plot, (s[0] + u(0, 6), s[1]), side, road, parked)
    queue = plot.row(s, 0, 7.5, busy * max(road.lanes, 0.5), jitter=1)
    lane = plot.rng.integers(max(road.lanes, 1), size=queue.n) + 0.5
    queue = Spots(queue.s, side * (road.median + lane * road.lane), np.pi * (side != road.keep))
    if queue.n:
        large = plot.rng.random(queue.n) < 0.12
        vehicles.cars(plot, queue.where(~large))
        vehicles.heavy_vehicles(plot, queue.where(large))
