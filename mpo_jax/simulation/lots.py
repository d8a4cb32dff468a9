"""Car parks without a regular plan: courtyards, gravel lots and small garages."""

import numpy as np

from mpo_jax.simulation import buildings, parking, streets, vegetation, vehicles
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import Plot, Span, Spots
from mpo_jax.simulation.site import Site

_BAY = 5.0  # Metres deep.


def yard(rng: np.random.Generator, style: float, length: int) -> Site:
    """Cars nose to the edge of a yard, between tall blocks or among trees and fences."""
    u = rng.uniform
    plot = Plot(rng, bends=0, grade=u(0, 0.02), length=length)
    half_length, half_width, walled = u(16, 45), 8 + 10 * rng.random() ** 1.5, style < 0.6
    s, d = (length / 2 - half_length, length / 2 + half_length), (-half_width, half_width)
    kind, full = vegetation.flora(plot, (6, 16)), u(0.3, 0.95)
    for side in (-1, 1):
        row = side * (half_width - _BAY / 2)
        skew = plot.pick((0, u(-0.6, 0.6)), (4, 1))
        parking.bays(plot, s, row, width=u(2.5, 3.2), full=full * u(0.6, 1.2), skew=skew)
        _surround(plot, s, side * (half_width + u(0.3, 3)), walled, kind)
        with plot.turned(length / 2, 0, np.pi / 2):
            across = length / 2 - half_width, length / 2 + half_width
            parking.bays(plot, across, side * (half_length + 2), 2.7, full * rng.random())
            if plot.chance(0.65):
                _surround(plot, across, side * (half_length + u(5, 12)), walled, kind)
    lane = 0.0
    if half_width > 13:  # There is room for a row down the middle.
        parking.bays(plot, (s[0] + 7, s[1] - 7), 0, width=2.7, full=full * rng.random())
        lane = plot.pick((-1, 1)) * (half_width - _BAY / 2) / 2
    streets.lamps(plot, plot.row(s, half_width, u(15, 35)), height=u(4, 9))
    vehicles.people(plot, plot.scatter(s, d, u(0, 0.002)))
    plot.paint(s, d, plot.pick((Material.ASPHALT, Material.PAVING, Material.DIRT)))
    plot.undulate(u(0.01, 0.06))
    return plot.finish(np.array([(s[0] + 5, s[1] - 5), lane + u(-2, 2, 2)]))


def _surround(plot: Plot, s: Span, edge: float, walled: bool, kind: vegetation.Flora) -> None:
    """One side of a yard, from d = `edge` outwards."""
    u, side = plot.rng.uniform, np.sign(edge)
    streets.clutter(plot, s, (edge - side, edge), u(0, 0.15))
    if plot.chance(0.9 if walled else 0.25):
        block = Spots(np.array([sum(s) / 2]), edge + side * 8)
        size = (s[1] - s[0]) * u(0.8, 1.5), 16, u(12, 35) if walled else u(7, 14)
        plot.add(block, size, Material.PLASTER, base=-3, windows=(u(1.5, 4), 3.4, u(0.3, 0.8)))
        vegetation.trees(plot, plot.row(s, edge - side, 12, share=u(0, 0.3)), kind, boughs=2)
        return
    buildings.boundaries(plot, plot.row(s, edge, 10, share=u(0, 1.3)), 10, (0.3, 1, 1))
    land = edge + side, edge + side * 25
    vegetation.trees(plot, plot.scatter(s, land, 0.03 * u(0, 1) ** 2), kind, boughs=2)
    vegetation.bushes(plot, plot.scatter(s, land, u(0, 0.02)), size=2.2)


def small_garage(rng: np.random.Generator, style: float, length: int) -> Site:
    """One aisle under a block of flats, with walls between the bays and store rooms in some."""
    u = rng.uniform
    plot = Plot(rng, bends=0, grade=0, length=length)
    aisle, height, half_length = u(4.8, 7), u(2.3, 3.3), u(12, 35)
    s, half_width = (length / 2 - half_length, length / 2 + half_length), aisle / 2 + _BAY + 0.3
    middle, bay = Spots(np.array([length / 2]), 0.0), u(2.4, 2.9)
    span, full = bay * plot.pick((1, 2, 3), (1, 3, 3)), u(0.1, 0.9)
    plot.add(middle, (2 * half_length, 2 * half_width, 0.3), Material.CONCRETE, base=height)
    for side in (-1, 1):
        row = side * (aisle + _BAY) / 2
        plot.add(middle, (2 * half_length, 0.3, height), Material.CONCRETE, y=side * half_width)
        plot.add(middle, (0.3, 2 * half_width, height), Material.CONCRETE, x=side * half_length)
        parking.bays(plot, s, row, bay, full)
        frames = Spots(np.arange(*s, span), row)
        plot.add(frames, (u(0.25, 0.5), u(0.4, 1.2), height), Material.CONCRETE, y=-side * 1.8)
        plot.add(frames, (0.2, _BAY, height), Material.PLASTER, only=u(0, 1, frames.n) < style**2)
        plot.add(frames, (span, _BAY + 0.4, height), Material.PLASTER, x=span / 2,
                 only=u(0, 1, frames.n) < u(0, 0.3))  # fmt: skip
        pipe = u(0.08, 0.4)
        plot.add(middle, (2 * half_length, pipe, pipe), Material.METAL, y=side * u(0, half_width),
                 base=height - pipe - 0.1)  # fmt: skip
    beam = u(0.02, 0.4)
    beams = Spots(np.arange(*s, span), 0.0)
    plot.add(beams, (0.4, 2 * half_width, beam), Material.CONCRETE, base=height - beam)
    plot.paint(plot.whole, (-200, 200), plot.pick((Material.CONCRETE, Material.RESIN)))
    return plot.finish(np.array([(s[0] + 2, s[1] - 2), u(-1.5, 1.5, 2)]), headroom=height - 0.6)
