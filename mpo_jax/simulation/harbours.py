"""Harbours and shores as a boat sees them. The ground is the water; all else stands on it."""

import numpy as np

from mpo_jax.simulation import buildings, streets, vegetation, vehicles
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import Plot, Span, Spots, quantile
from mpo_jax.simulation.site import Site

_LAND = 90.0  # Metres of land behind a waterfront.
_FRONTS = "docks", "marina", "town", "rocks", "open water"


def harbour(rng: np.random.Generator, style: float, length: int) -> Site:
    """A dock basin, a marina, a town's waterfront or a rocky shore."""
    u = rng.uniform
    plot = Plot(rng, bends=0, grade=0, length=length)
    main, near_side = quantile(_FRONTS[:4], (4, 3, 1.5, 1.5), style), plot.pick((-1, 1))
    for side in (-1, 1):
        for s in streets.stretches(plot, (70, 200)):
            near = side == near_side
            front = main if near else plot.pick((main, *_FRONTS), (4, 1, 1, 1, 1, 6))
            edge = side * (u(4, 32) if near else u(12, 70))
            with plot.turned(sum(s) / 2, edge, rng.normal(0, abs(edge) / 120)):
                _waterfront(plot, s, edge, front)
    if plot.chance(0.4):  # The head of the basin.
        with plot.turned(length / 2, 0, plot.pick((-1, 1)) * u(1.2, 1.9)):
            across = length / 2 - 60, length / 2 + 60
            _waterfront(plot, across, length / 4 + u(15, 40), main)
    water = -45, 45
    _boats(plot, plot.scatter(plot.whole, water, u(0, 0.0004)), length=u(4, 14))
    buoys = plot.scatter(plot.whole, water, u(0, 0.0006))
    plot.post(buoys, u(0.4, 1.5, buoys.n), u(0.5, 4, buoys.n), Material.METAL)
    plot.paint(plot.whole, (-200, 200), Material.WATER)
    ripples = plot.scatter(plot.whole, (-8, 8), plot.pick((0, u(0, 0.04))))
    for s, d in np.transpose([ripples.s, ripples.d]):
        plot.paint((s, s + u(0.2, 2)), (d, d + u(0.2, 1)), Material.SURF)
    return plot.finish(streets.route(plot, 0, sway=1.5))


def _waterfront(plot: Plot, s: Span, edge: float, front: str) -> None:
    """One stretch of shore, from d = `edge` outwards, and what is moored before it."""
    if front == "open water":
        return
    u, side = plot.rng.uniform, np.sign(edge)
    height = u(1.5, 5) if front == "docks" else u(0.7, 3)
    if front == "docks" and plot.chance(0.6):
        ship = min(u(20, 90), 0.9 * (s[1] - s[0]))
        _boats(plot, plot.row(s, edge + side * ship / 10, 1.15 * ship, share=0.7), ship)
        edge += side * (ship / 5 + 1)
    elif front == "marina":
        edge = _pontoons(plot, s, edge)
    elif front != "rocks":
        boat = u(6, 18)
        _boats(plot, plot.row(s, edge - side * boat / 6, 1.3 * boat, share=u(0, 0.7)), boat)
    land = Spots(np.array([sum(s) / 2]), edge + side * _LAND / 2)
    batter = 4 * height / _LAND if front == "rocks" else 0
    plot.add(land, (s[1] - s[0], _LAND, height), Material.CONCRETE, taper=(0, batter))
    if front == "rocks":
        vegetation.rocks(plot, plot.scatter(s, (edge - side, edge + side * 5), 0.3), u(1, 3.5))
    else:
        piles = plot.row(s, edge - side * 0.2, u(1.2, 9))
        plot.add(piles, (0.45, 0.45, height + u(-0.3, 1.2)), Material.BARK)
    with plot.raised(height):
        _ashore(plot, s, edge, front)


def _ashore(plot: Plot, s: Span, edge: float, front: str) -> None:
    u, side = plot.rng.uniform, np.sign(edge)
    apron = edge + side * 3, edge + side * u(6, 30)
    if front == "rocks":
        kind = vegetation.flora(plot, (5, 15))
        land = edge + side * 5, edge + side * 30
        vegetation.trees(plot, plot.scatter(s, land, plot.pick((0, u(0, 0.03)))), kind, boughs=1)
        vegetation.bushes(plot, plot.scatter(s, land, u(0, 0.03)), size=2.5)
        return
    streets.lamps(plot, plot.row(s, apron[0], u(20, 50)), height=u(5, 14))
    streets.clutter(plot, s, (edge + side, apron[1]), u(0, 0.02))
    vehicles.cars(plot, plot.scatter(s, apron, u(0, 0.006)))
    if plot.chance(0.4):
        buildings.fence(plot, s, edge + side * 0.4, height=1.1)
    if front == "docks":
        stacks = plot.scatter(s, apron, u(0, 0.004))._replace(yaw=0.0)
        plot.add(stacks, (12, 2.5, 2.6 * plot.rng.integers(1, 4, stacks.n)), Material.METAL)
        _cranes(plot, plot.row(s, edge + side * 7, u(30, 70), share=u(0, 0.9)))
    if front == "town":
        buildings.blocks(plot, s, apron[1], storeys=u(2, 6), gaps=u(0, 0.6))
    elif plot.chance(0.7):
        with plot.raised(3):  # Their footings would show below a low quay.
            buildings.sheds(plot, s, apron[1])


def _pontoons(plot: Plot, s: Span, edge: float) -> float:
    """Jetties that end at d = `edge`, with boats in their berths. Returns the d of the quay."""
    u, side = plot.rng.uniform, np.sign(edge)
    reach, boat, full = u(12, 40), u(6, 13), u(0.3, 0.95)
    jetties = plot.row(s, edge + side * reach / 2, boat * u(3.2, 5))
    plot.add(jetties, (2.2, reach, u(0.4, 1.2)), Material.BARK)
    grid = np.meshgrid(jetties.s, np.arange(1, reach, 0.42 * boat), (-1, 1))
    along, out, hand = (values.ravel() for values in grid)
    berths = Spots(along + hand * (boat / 2 + 1.3), edge + side * out, np.pi * (hand > 0))
    _boats(plot, berths.where(plot.rng.random(berths.n) < full), boat)
    plot.add(berths, (0.3, 0.3, u(1, 3)), Material.BARK, x=-boat / 2, y=0.2 * boat)
    return edge + side * reach


def _boats(plot: Plot, at: Spots, length: float) -> None:
    """Yachts, launches or ships of about that length: hull, bow, cabin, rails and mast."""
    u, n = plot.rng.uniform, at.n
    long = length * u(0.7, 1.1, n)
    beam, deck = np.minimum(0.32 * long, 2 + 0.14 * long), 0.3 + long * u(0.05, 0.1, n)
    # A negative taper flares the hull above the waterline.
    plot.add(at, (0.7 * long, 0.85 * beam, deck), Material.PLASTER, x=-0.12 * long,
             taper=(0, -0.15))  # fmt: skip
    plot.add(at, (0.65 * long, beam, 2.2 * deck), Material.PLASTER, x=0.2 * long, base=-0.9 * deck,
             rounded=True)  # fmt: skip
    sails = (plot.rng.random(n) < 0.5) & (long < 18)
    cabin = np.where(sails, 0.6, u(1, 1.5 + 0.15 * long))
    plot.add(at, (long * u(0.15, 0.45, n), 0.7 * beam, cabin), Material.PLASTER, base=deck,
             x=long * u(-0.25, 0.05, n), taper=(0.25, 0.1), windows=(1.2, 2.2, 0.5))  # fmt: skip
    plot.add(at, (0.8 * long, 0.9 * beam, 0.9), Material.METAL, base=deck, density=0.15)
    mast = np.where(sails, 1.25 * long, cabin + u(1, 5, n))
    plot.add(at, (0.18, 0.18, mast), Material.METAL, base=deck)
    plot.add(at, (0.4 * long, 0.3, 0.3), Material.CLOTH, x=-0.2 * long, base=deck + 1.4, only=sails)


def _cranes(plot: Plot, at: Spots) -> None:
    """Four legs, a machine house and a lattice jib."""
    tall = plot.rng.uniform(8, 25, at.n)
    for x, y in ((-4, -4), (-4, 4), (4, -4), (4, 4)):
        plot.add(at, (0.8, 0.8, tall), Material.METAL, x=x, y=y)
    plot.add(at, (9, 9, 3.5), Material.METAL, base=tall)
    slewed = at._replace(yaw=plot.rng.uniform(0, 2 * np.pi, at.n))
    plot.add(slewed, (1.5, 1.5, 28), Material.METAL, base=tall + 3, density=0.8,
             lean=plot.rng.uniform(0.4, 1.5, at.n))  # fmt: skip
