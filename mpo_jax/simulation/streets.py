"""Roads, junctions and what stands along them."""

import contextlib
import itertools
from typing import NamedTuple

import numpy as np

from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import MARGIN, Plot, Span, Spots
from mpo_jax.simulation.vegetation import Flora, bushes, trees
from mpo_jax.simulation.vehicles import cars, people, traffic


class Road(NamedTuple):
    """A cross-section.

    Attributes:
      lanes: In each direction; 0 for a single track that both share.
      lane: Metres of one lane, or of half a single track.
      shoulder: Metres between the lanes and the kerb, for parking if there is room.
      pavement: Metres between the kerb and the land beside the road.
      median: Metres between the middle and the first lane.
      keep: 1 if traffic keeps left, -1 if right.
    """

    lanes: int
    lane: float
    shoulder: float = 0.3
    pavement: float = 0.0
    median: float = 0.0
    keep: int = 1

    @property
    def kerb(self) -> float:
        """Metres from the middle to the end of the asphalt."""
        return self.median + max(1, self.lanes) * self.lane + self.shoulder

    @property
    def edge(self) -> float:
        """Metres from the middle to the land beside the road."""
        return self.kerb + self.pavement


def carriageway(plot: Plot, road: Road, busy: float, heavy: float = 0.1) -> np.ndarray:
    """Lays a road with markings and traffic, and returns a route along it."""
    rng = plot.rng
    plot.paint(plot.whole, (-road.kerb, road.kerb), Material.ASPHALT)
    plot.lift(plot.whole, (-road.kerb, 0, road.kerb), (0, rng.uniform(0.01, 0.03) * road.kerb, 0))
    plot.undulate(rng.uniform(0.01, 0.04))  # No road is quite flat.
    lines = road.median + road.lane * np.arange(road.lanes + 1)
    period = plot.pick((6, 10, 12))
    for d in {*lines, *-lines} if road.lanes else ():
        solid = abs(d) == lines[-1] or (abs(d) == lines[0] and period == 10)
        for s in (
            [plot.whole] if solid else [(s, s + period / 2) for s in range(0, plot.length, period)]
        ):
            plot.paint(s, (d - 0.07, d + 0.07), Material.MARKING)
    for middle in lines[:-1] + road.lane / 2:
        traffic(plot, road.keep * middle, rng.uniform(0.6, 1.4), busy * 0.6, heavy)
        traffic(plot, -road.keep * middle, -rng.uniform(0.7, 1.3), busy, heavy)
    lane = road.keep * (lines[rng.integers(road.lanes)] + road.lane / 2) if road.lanes else 0
    return route(plot, lane, 0.2)


def route(plot: Plot, d: float, sway: float) -> np.ndarray:
    """(2, K) road coordinates of a drive that sways by some metres about `d`."""
    margin = min(MARGIN, plot.length // 4)
    return np.array([plot.s, d + sway * plot.wander(12)])[:, margin:-margin]


def footway(plot: Plot, road: Road) -> np.ndarray | None:
    """A route along the pavement, for half of the roads whose pavement is wide enough."""
    if road.pavement < 2.6 or plot.chance(0.5):
        return None
    return route(plot, plot.pick((-1, 1)) * (road.kerb + 0.55 * road.pavement), 0.1)


def stretches(plot: Plot, block: Span) -> list[Span]:
    """Cuts the whole road into stretches whose lengths lie in `block`."""
    lengths = plot.rng.uniform(*block, int(plot.length / block[0]) + 1)
    cuts = (plot.whole[0] + lengths.cumsum()).tolist()
    return list(
        itertools.pairwise(
            [plot.whole[0], *(s for s in cuts if s < plot.length - 20), plot.whole[1]]
        )
    )


def frontages(plot: Plot, road: Road, block: Span, share: float) -> dict[int, list[Span]]:
    """Lays side streets between that share of the stretches, and returns the rest of each side.

    Where both sides have a street at the same cut, they make a crossroads.
    """
    spans = stretches(plot, block)
    widths = plot.rng.uniform(0.8, 1.6 if road.lanes else 1.2, len(spans)) * min(2 * road.edge, 17)
    if road.lanes:  # Main roads cross other main roads.
        widths += plot.rng.choice((0, 14), len(spans), p=(0.65, 0.35))
    sides: dict[int, list[Span]] = {-1: [], 1: []}
    for (start, end), width in zip(spans, widths, strict=True):
        for side, kept in sides.items():
            street = plot.chance(share) and end - start > width + 15
            if street:
                side_street(plot, (start, start + width), side, road)
            kept.append((start + street * width, end))
    return sides


def side_street(plot: Plot, s: Span, side: int, road: Road) -> None:
    """A street that leaves the road between those s, with a few cars in it."""
    plot.paint(s, (side * road.kerb, side * 200), Material.ASPHALT)
    across = plot.row((road.edge + 3, 70), 0, 6, plot.rng.uniform(0, 0.5)).s
    lanes = np.linspace(s[0] + 1.3, s[1] - 1.3, max(1, int((s[1] - s[0]) / 4)))
    cars(plot, Spots(plot.rng.choice(lanes, len(across)), side * across, np.pi / 2))
    if road.lanes and road.pavement > 2:
        for d in np.arange(0.3, road.kerb - 0.5, 0.9):
            plot.paint((s[0] - 4, s[0] - 1), (side * d, side * (d + 0.45)), Material.MARKING)
        crossing = plot.scatter((s[0] - 4, s[0]), (side * road.kerb, side * road.edge), 0.05)
        people(plot, crossing)
        if s[1] - s[0] > 25:  # A refuge in the middle of the crossing.
            refuge, out = (s[0] + s[1]) / 2, (side * road.edge, side * (road.edge + 12))
            clutter(plot, (refuge - 0.7, refuge + 0.7), out, 0.15)
            signs(plot, (refuge - 1, refuge + 1), out[0], 2)
        signal = Spots(np.array([s[0] - 0.5, s[1] + 0.5]), side * (road.kerb + 0.4))
        plot.post(signal, 0.2, 6.5, Material.METAL)
        plot.add(signal, (0.12, 4, 0.12), Material.METAL, y=-side * 2, base=5.5)
        plot.add(signal, (0.3, 1.2, 0.45), Material.METAL, y=-side * 3.5, base=5.1)


def forking(
    plot: Plot, s: Span, edge: float, kind: Flora, share: float
) -> contextlib.AbstractContextManager[None]:
    """For that share of calls, what is built within lines a street that forks off at an angle."""
    if not plot.chance(share):
        return contextlib.nullcontext()
    side, end, depth = np.sign(edge), plot.pick((0, 1)), plot.rng.uniform(8, 35)
    angle = np.arctan(depth / (s[1] - s[0]))
    plot.paint(s, (edge, edge + side * depth), Material.ASPHALT)
    # The wedge between the two streets is planted.
    at = plot.scatter(s, (edge + side, edge + side * depth), plot.rng.uniform(0.003, 0.03))
    at = at.where(np.abs(at.s - s[end]) * np.tan(angle) - np.abs(at.d - edge) > 9)
    tall = plot.rng.random(at.n) < 0.3
    trees(plot, at.where(tall), kind, boughs=3)
    bushes(plot, at.where(~tall), 2.0)
    return plot.turned(s[end], edge, angle * side * (1 - 2 * end))


def pavement(plot: Plot, s: Span, side: int, road: Road) -> None:
    """A raised footway, if the road has one."""
    if road.pavement > 1:
        plot.paint(s, (side * road.kerb, side * road.edge), Material.PAVING)
        plot.lift(s, (side * road.kerb, side * (road.kerb + 0.2)), (0, 0.13), ease=1)


def kerbside_cars(plot: Plot, s: Span, side: int, road: Road, share: float) -> None:
    """Cars parked along the kerb, where the shoulder has room."""
    if road.shoulder > 1.5:
        at = plot.row(s, side * (road.kerb - 0.95), 5.9, share, jitter=0.35)
        cars(plot, at._replace(yaw=np.pi * (side != road.keep) + plot.rng.normal(0, 0.02, at.n)))


def lamps(plot: Plot, at: Spots, height: float) -> None:
    """Lamp posts whose arms reach towards the road."""
    inward = -np.sign(at.d)
    plot.post(at, 0.2, height * 1.05, Material.METAL)
    plot.add(at, (0.25, 1.8, 0.15), Material.METAL, y=0.8 * inward, base=height - 0.2)


def power_line(plot: Plot, s: Span, d: float) -> None:
    """Utility poles with cross-arms, transformers and wires."""
    span = plot.rng.uniform(22, 36)
    at = plot.row(s, d, span)
    plot.post(at, 0.34, 11.5, Material.CONCRETE)
    plot.add(at, (0.1, 1.7, 0.1), Material.METAL, base=9.3)
    plot.add(at, (0.6, 0.6, 1.1), Material.METAL, y=0.4, base=7.4, rounded=True,
             only=plot.rng.random(at.n) < 0.3)  # fmt: skip
    for y, base in ((0, 5.8), (0, 6.5), (-0.7, 9.4), (0.7, 9.4)):
        plot.add(at._replace(s=at.s + span / 2), (span, 0.03, 0.03), Material.RUBBER, y=y,
                 base=base, sloped=True, tint=3.0)  # fmt: skip


def signs(plot: Plot, s: Span, d: float, spacing: float) -> None:
    """Retroreflective plates on posts, about that many metres apart."""
    at = plot.row(s, d, spacing / 2, 0.5, jitter=spacing / 5)
    size, base = plot.rng.uniform(0.45, 0.9, at.n), plot.rng.uniform(1.9, 2.7, at.n)
    plot.add(at, (0.07, 0.07, base), Material.METAL)
    plot.add(at, (0.04, size, size), Material.REFLECTOR, base=base)


def hillside(plot: Plot, road: Road, slope: float) -> None:
    """Makes the land on both sides of a road rise to the left."""
    across = -road.edge - 100, -road.edge, road.edge, road.edge + 100
    plot.lift(plot.whole, across, (-100 * slope, 0, 0, 100 * slope))


def guard_rail(plot: Plot, s: Span, d: float) -> None:
    """A steel beam on posts."""
    at = plot.row(s, d, 4)
    plot.add(at, (4.3, 0.08, 0.33), Material.METAL, base=0.45, sloped=True, tint=1.5)
    plot.add(at, (0.12, 0.12, 1.2), Material.METAL, base=-0.45, y=np.sign(d) * 0.1)


def wall(plot: Plot, s: Span, d: float, height: float, batter: float = 0.0) -> None:
    """A concrete wall that follows the road; a retaining wall slopes back by `batter`."""
    thickness = 0.45 + 2 * batter * height
    at = plot.row(s, d, 6)
    plot.add(at, (6.6, thickness, height + 1), Material.CONCRETE, y=np.sign(d) * thickness / 2,
             base=-1, taper=(0, 1 - 0.45 / thickness), sloped=True,
             tint=plot.rng.uniform(0.6, 1.2))  # fmt: skip


def clutter(plot: Plot, s: Span, d: Span, density: float) -> None:
    """Bins, cabinets, benches, vending machines, bicycles and planters."""
    at = plot.scatter(s, d, density)._replace(yaw=0.0)
    length, width, height = plot.rng.uniform((0.3, 0.3, 0.5), (1.8, 0.8, 1.8), (at.n, 3)).T
    material = plot.rng.choice((Material.METAL, Material.CONCRETE, Material.LEAVES), at.n)
    solid = (material != Material.LEAVES) & (plot.rng.random(at.n) < 0.6)
    plot.add(at, (length, width, height), material, density=np.where(solid, np.inf, 2.5))
