"""Houses, city blocks, and the walls and fences around them."""

from typing import NamedTuple

import numpy as np

from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import Plot, Span, Spots, Values
from mpo_jax.simulation.vegetation import Flora, bushes, trees
from mpo_jax.simulation.vehicles import cars

_FOOTING = 2.0  # Metres that a building reaches below its middle, for sloping ground.
_WALLS = (Material.PLASTER, Material.BRICK, Material.CONCRETE)


class Housing(NamedTuple):
    """How a neighbourhood is built.

    Attributes:
      frontage: Metres of street to a house.
      built: The share of that which the house fills.
      setback: Metres of front garden.
      storeys: Their mean number.
      enclosed: The share of gardens with a wall, fence or hedge.
      green: Trees to a garden.
    """

    frontage: float
    built: float
    setback: float
    storeys: float
    enclosed: float
    green: float


def boundaries(plot: Plot, at: Spots, length: Values, odds: tuple[float, float, float]) -> None:
    """Garden walls, open fences and hedges, with those odds."""
    rng = plot.rng
    kind = rng.choice(3, at.n, p=np.divide(odds, sum(odds)))
    height = rng.uniform(0.8, 1.9, at.n) + 0.3
    thickness = np.take((0.18, 0.05, 0.9), kind)
    material = np.take((plot.pick(_WALLS), Material.METAL, Material.LEAVES), kind)
    density = np.take((np.inf, 14, 5), kind) * rng.uniform(0.4, 1.6, at.n)
    plot.add(at, (length, thickness, height), material, base=-0.3, density=density, sloped=True)


def fence(plot: Plot, s: Span, d: float, height: float) -> None:
    """Wire mesh on posts."""
    panels = plot.row(s, d, 6)
    plot.add(panels, (6, 0.04, height), Material.METAL, density=plot.rng.uniform(3, 9), sloped=True)
    plot.add(plot.row(s, d, 3), (0.06, 0.06, height), Material.METAL)


def houses(plot: Plot, s: Span, edge: float, style: Housing, kind: Flora, ranks: int = 3) -> None:
    """Rows of houses from d = `edge` outwards, the first with gardens and drives."""
    rng, side = plot.rng, np.sign(edge)
    frontage = (s[1] - s[0]) / max(1, round((s[1] - s[0]) / style.frontage))
    for rank in range(ranks):
        at = plot.row(s, edge, frontage, 0.93)
        n = at.n
        length = frontage * np.minimum(1, style.built * rng.uniform(0.85, 1.15, n))
        depth = rng.uniform(7, 11, n)
        setback = style.setback * rng.uniform(0.7, 1.4, n)
        front = setback + rank * (13 + 1.5 * style.setback)
        turn = rng.normal(0, 0.04, n) * (style.built < 0.9)
        home = Spots(at.s, edge + side * (front + depth / 2), turn)
        storeys = np.maximum(1, np.rint(style.storeys + rng.normal(0, 0.45, n)))
        _house(plot, home, length, depth, storeys, -side if rank == 0 else 0)
        if rank == 0:
            _gardens(plot, at, frontage, setback, style, kind)
        back = side * (style.setback + 12) * (rank + 1) + edge
        yards = plot.scatter(s, (back, back + side * 5), style.green / frontage / 7)
        trees(plot, yards, kind, boughs=2 * (rank == 0))


def _house(
    plot: Plot, at: Spots, length: np.ndarray, depth: np.ndarray, storeys: np.ndarray, facing: float
) -> None:
    """Walls under a gabled, hipped or flat roof; on the side `facing`, wings and balconies."""
    rng, n = plot.rng, at.n
    eaves = storeys * 2.8 + 0.3
    walls, tint = rng.choice(_WALLS, n, p=(0.6, 0.3, 0.1)), rng.lognormal(0, 0.3, n)
    windows = rng.uniform(2.2, 3.6, n), 2.8, rng.uniform(0.35, 0.55, n)
    plot.add(at, (length, depth, eaves + 2.6), walls, base=-2.6, tint=tint, windows=windows)
    shape = rng.choice(4, n, p=(0.35, 0.25, 0.3, 0.1))
    taper = np.take((0, 0.99, 0.7, 0), shape), np.take((0.99, 0, 0.99, 0), shape)
    ridge = np.where(shape == 3, 0.25, rng.uniform(1.5, 4, n))
    plot.add(at, (length + 0.9, depth + 0.9, ridge), Material.ROOF, base=eaves, taper=taper)
    if not facing:
        return
    plot.add(at, (0.6, 0.6, ridge + 0.6), Material.BRICK, x=length / 4, base=eaves,
             only=rng.random(n) < 0.3)  # fmt: skip
    wing, shift = length * rng.uniform(0.25, 0.5, n), length * rng.uniform(-0.3, 0.3, n)
    out, has_wing = facing * (depth / 2 - 0.2), rng.random(n) < 0.6
    plot.add(at, (wing, 2.4, 5.3), walls, x=shift, y=out, base=-2.6, tint=tint, windows=windows,
             only=has_wing)  # fmt: skip
    plot.add(at, (wing + 0.6, 3.0, 0.9), Material.ROOF, x=shift, y=out, base=2.7, taper=(0.6, 0.9),
             only=has_wing)  # fmt: skip
    plot.add(at, (wing, 2.2, 1.1), walls, x=-shift, y=out, base=2.9,
             only=(storeys > 1) & (rng.random(n) < 0.4))  # fmt: skip
    # Bay windows up the front, and steps to the door.
    plot.add(at, (2.6, 1.9, eaves - 0.9), walls, x=-shift, y=out, base=0.6, tint=tint,
             windows=(1.3, 2.8, 0.6), only=rng.random(n) < 0.25 * (storeys - 1))  # fmt: skip
    plot.add(at, (1.5, 3.0, rng.uniform(0.5, 1.5, n)), Material.CONCRETE, y=out, taper=(0, 0.7),
             only=~has_wing)  # fmt: skip


def _gardens(
    plot: Plot, lots: Spots, frontage: float, setback: np.ndarray, style: Housing, kind: Flora
) -> None:
    """What lies between the street and the houses."""
    rng, n = plot.rng, lots.n
    edge = float(np.mean(lots.d))
    side = np.sign(edge)
    odds = rng.uniform(0.1, 1), rng.uniform(0.1, 1), rng.uniform(0.1, 1)
    enclosed = rng.random(n) < style.enclosed
    street_side = Spots(lots.s - 1.5, edge + side * 0.45)
    boundaries(plot, street_side.where(enclosed), max(2, frontage - 3), odds)
    between = Spots(lots.s - frontage / 2, edge + side * (setback + 3) / 2, np.pi / 2)
    boundaries(plot, between.where(enclosed), setback[enclosed] + 2.5, odds)

    drives = lots.s + frontage / 2 - 1.5
    for along, deep in zip(drives, setback, strict=True):
        plot.paint((along - 1.4, along + 1.4), (edge, edge + side * (deep + 5)), Material.PAVING)
    parked = Spots(drives, edge + side * rng.uniform(2.6, 3 + setback / 2), np.pi / 2)
    room = (setback > 4) | (frontage * (1 - style.built) > 2.4)
    cars(plot, parked.where(room & (rng.random(n) < 0.55)))
    garage = Spots(drives, edge + side * (setback + 5))
    plot.add(garage, (3.2, 5.5, 2.5 + _FOOTING), Material.PLASTER, base=-_FOOTING,
             only=rng.random(n) < 0.45)  # fmt: skip
    bins = Spots(drives - 1.8, edge + side * 0.2)
    plot.add(bins, (0.6, 0.65, 1.05), Material.CLOTH, only=rng.random(n) < 0.25)

    def planted(each: float) -> Spots:
        lot = np.repeat(np.arange(n), rng.poisson(each, n))
        along = lots.s[lot] + rng.uniform(-frontage / 2, frontage / 2 - 3, len(lot))
        return Spots(along, edge + side * (0.9 + setback[lot] * rng.uniform(0, 0.7, len(lot))))

    trees(plot, planted(style.green), kind._replace(height=min(kind.height, 3.5 + style.setback)))
    bushes(plot, planted(1 + 2.5 * style.green), 1.6, density=4)


def blocks(plot: Plot, s: Span, edge: float, storeys: float, gaps: float, lot: float = 30) -> None:
    """City buildings from d = `edge` outwards, on lots up to about `lot` metres wide.

    A share, `gaps`, stands apart or back.
    """
    rng, side = plot.rng, np.sign(edge)
    plot.paint(s, (edge, side * 200), Material.PAVING)
    for rank in range(3):
        n = max(1, round((s[1] - s[0]) / rng.uniform(0.4 * lot, lot + 10 * rank)))
        lots = rng.uniform(0.5, 1.5, n)
        lots *= (s[1] - s[0]) / lots.sum()
        apart = rng.random(n) < gaps
        length = lots * np.where(apart, rng.uniform(0.6, 0.85, n), 0.99)
        depth = rng.uniform(14, 24, n)
        front = 30 * rank + rng.uniform(0, 0.8, n) + apart * rng.uniform(0, 12, n)
        at = Spots(s[0] + lots.cumsum() - lots / 2, edge + side * (front + depth / 2))
        storey = rng.uniform(3, 4, n)
        floors = np.maximum(2, np.rint(storeys * rng.lognormal(0, 0.4, n)))
        glazing = np.where(rng.random(n) < 0.2, 0.92, rng.uniform(0.35, 0.7, n))
        walls, tint = rng.choice(_WALLS, n), rng.lognormal(0, 0.3, n)
        shops = (rank == 0) & (rng.random(n) < 0.65)
        base = storey * np.where(shops, 1, -1)
        plot.add(at, (length, depth, floors * storey - base), walls, base=base, tint=tint,
                 windows=(rng.uniform(1.8, 4, n), storey, glazing))  # fmt: skip
        if rank > 0:
            continue
        plot.add(at, (length - 0.2, depth - 0.6, 2 * storey), walls, base=-storey, tint=tint,
                 windows=(rng.uniform(3, 6, n), storey, rng.uniform(0.55, 0.85, n)),
                 only=shops)  # fmt: skip
        face = -side * depth / 2
        plot.add(at, (length * rng.uniform(0.3, 0.9, n), 2.6, 0.3), Material.CLOTH, y=face,
                 base=2.9, only=shops & (rng.random(n) < 0.5))  # fmt: skip
        plot.add(at, (0.25, 1.8, rng.uniform(1, 5, n)), Material.METAL, x=0.4 * length, y=face,
                 base=3.6, only=shops & (rng.random(n) < 0.5))  # fmt: skip
        bay, proud = rng.uniform(0.8, 2.2, n), rng.random(n) < 0.55
        foot = np.where(bay > 1.5, storey, 0)
        for pier in np.linspace(-0.42, 0.42, 5):  # Pilasters and bay windows.
            plot.add(at, (bay, bay, floors * storey - foot), walls, x=pier * length, y=face,
                     tint=tint, base=foot, windows=(bay, storey, glazing * 0.7),
                     only=proud)  # fmt: skip
        for _ in range(2):  # Wings and porches, which reach further where there is room.
            wing, out = rng.uniform(0.1, 0.35, n), 0.8 + (front - 0.3) * rng.uniform(0.4, 2, n)
            high = storey * np.where(rng.random(n) < 0.5, 1, floors - 0.5)
            shift = length * rng.uniform(-0.3, 0.3, n)
            plot.add(at, (wing * length, out, high + 1), walls, x=shift, y=face, base=-1, tint=tint,
                     windows=(2.5, storey, glazing * 0.8))  # fmt: skip
        ledge = np.where(rng.random(n) < 0.3, 2.4, 0.4)  # Balconies, or only a cornice.
        for floor in range(1, 6):
            plot.add(at, (length * 0.96, ledge, ledge / 2.2), walls, y=face, base=floor * storey,
                     tint=tint, only=(floors > floor) & (glazing < 0.6))  # fmt: skip


def sheds(plot: Plot, s: Span, edge: float) -> None:
    """Large low buildings, such as stores and warehouses, from d = `edge` outwards."""
    rng, side = plot.rng, np.sign(edge)
    at = plot.row(s, edge, min(s[1] - s[0], rng.uniform(35, 70)), 0.8)
    length = np.minimum(rng.uniform(18, 45, at.n), s[1] - s[0] - 2)
    depth, height = rng.uniform(15, 30, at.n), rng.uniform(4, 10, at.n)
    at = at._replace(d=edge + side * (depth / 2 + rng.uniform(0, 6, at.n)))
    plot.add(at, (length, depth, height + 3), rng.choice((*_WALLS, Material.METAL), at.n), base=-3,
             windows=(rng.uniform(4, 9, at.n), 3.1, rng.choice((0, 0.4, 0.7), at.n)))  # fmt: skip
    plot.add(at, (length / 2, 5, 0.5), Material.METAL, y=-side * depth / 2, base=3.2)
