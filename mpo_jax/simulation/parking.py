"""Car parks, in the open and under a roof. A site's `style`, from 0 to 1, picks its kind."""

import itertools

import numpy as np

from mpo_jax.simulation import buildings, streets, vegetation
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import LENGTH, Plot, Span, Spots, quantile
from mpo_jax.simulation.site import Site
from mpo_jax.simulation.vehicles import cars, heavy_vehicles, people

_DEPTH = 5.0  # Metres of a bay.


def bays(plot: Plot, s: Span, d: float, width: float, full: float, skew: float = 0.0) -> None:
    """A row of marked bays centred on `d`, of which about that share is taken."""
    rng = plot.rng
    at = plot.row(s, d, width)
    for line in at.s - width / 2:
        plot.paint((line - 0.06, line + 0.07), (d - _DEPTH / 2, d + _DEPTH / 2), Material.MARKING)
    # Cars gather, as they do near an entrance.
    crowding = 1 + 0.45 * np.interp(at.s, plot.s, plot.wander(18))
    at = at.where(rng.random(at.n) < full * crowding)
    yaw = rng.choice((-np.pi / 2, np.pi / 2), at.n) + skew + rng.normal(0, 0.035, at.n)
    cars(plot, Spots(at.s + rng.normal(0, 0.1, at.n), d + rng.normal(0, 0.2, at.n), yaw))


def forecourt(plot: Plot, s: Span, edge: float) -> None:
    """A roadside car park before a store, from d = `edge` outwards."""
    side = np.sign(edge)
    plot.paint(s, (edge, edge + side * 21), Material.ASPHALT)
    for row in (4, 16):
        bays(plot, s, edge + side * row, 2.6, plot.rng.uniform(0.05, 0.6))
    buildings.sheds(plot, s, edge + side * 21)


def _layout(plot: Plot, length: float, aisles: int, aisle: float) -> tuple[Span, Span, np.ndarray]:
    """The s and d that a car park spans, and the d of its aisles."""
    pitch = aisle + 2 * _DEPTH
    half = aisles * pitch / 2
    s = (plot.length - length) / 2, (plot.length + length) / 2
    return s, (-half, half), -half + pitch * (np.arange(aisles) + 0.5)


def _tour(plot: Plot, s: Span, aisles: np.ndarray) -> np.ndarray:
    """A route up one aisle and down the next."""
    ends = itertools.cycle(((s[0] + 4, s[1] - 4), (s[1] - 4, s[0] + 4)))
    lanes = aisles[:4] if len(aisles) > 1 else aisles + np.array([-1.0, 1.0])
    lanes = lanes + plot.rng.uniform(-0.6, 0.6, len(lanes))
    return np.array([(along, d) for d in lanes for along in next(ends)]).T


def _rows(aisles: np.ndarray, aisle: float) -> np.ndarray:
    """The d of the rows of bays."""
    return (aisles[:, None] + np.array([-1, 1]) * (aisle + _DEPTH) / 2).ravel()


def perimeter(plot: Plot, s: Span, d: Span, panel: float) -> list[tuple[Spots, float]]:
    """For each side of a rectangle, spots for panels of about that length, and their length."""
    sides = []
    for span, others, turned in ((s, d, False), (d, s, True)):
        length = (span[1] - span[0]) / np.ceil((span[1] - span[0]) / panel)
        along = plot.row(span, 0, length).s
        for other in others:
            fixed = np.full(len(along), other)
            sides.append(
                (Spots(fixed, along, np.pi / 2) if turned else Spots(along, fixed), length)
            )
    return sides


def outdoor_parking(rng: np.random.Generator, style: float, length: int = LENGTH) -> Site:
    """From a small lot between buildings to the expanse before a shopping centre."""
    plot = Plot(rng, bends=0, grade=rng.uniform(0, 0.015), length=length)
    aisle, width = rng.uniform(5.5, 8), rng.uniform(2.4, 2.9)
    yard = plot.chance(0.25)  # Hemmed in by buildings.
    count = plot.pick((1, 2), (2, 1)) if yard else plot.pick((1, 2, 3, 4, 5), (1.5, 3, 3, 2, 2))
    s, d, aisles = _layout(plot, rng.uniform(*((36, 65) if yard else (55, 150))), count, aisle)
    kind = vegetation.flora(plot, (6, 14))
    for side in (-1, 1):
        around = s[0] - 60, s[1] + 60
        if yard and plot.chance(0.7):
            edge = side * (d[1] + rng.uniform(0.5, 4))
            buildings.blocks(plot, around, edge, rng.uniform(2, 6), gaps=0.2, lot=60)
        else:
            _neighbour(plot, around, side * (d[1] + rng.uniform(2, 9)), kind)
    for end, outward in zip(s, (-1, 1), strict=True):
        beyond = end + outward * rng.uniform(1, 6 if yard else 20)
        if plot.chance(0.75 if yard else 0.5):
            at = Spots(np.array([beyond + outward * 12]), rng.uniform(*d) / 2)
            plot.add(at, (24, d[1] * rng.uniform(1, 2.5), rng.uniform(8, 20)), Material.PLASTER,
                     base=-3, windows=(rng.uniform(3, 7), 3.3, 0.55))  # fmt: skip
        else:
            grove = plot.scatter((beyond, beyond + outward * 25), d, rng.uniform(0.001, 0.02))
            vegetation.trees(plot, grove, kind, boughs=2)
    plot.paint(s, d, plot.pick((Material.ASPHALT, Material.PAVING, Material.DIRT), (8, 1, 1)))

    full = quantile((0.2, 0.45, 0.7, 0.9), (1.5, 3, 3, 3), style)
    skew = plot.pick((0.0, 0.45), (6, 1))
    ends = 2 if yard else 8  # Metres left for turning.
    inner, full = (s[0] + ends, s[1] - ends), max(full, 0.4 * yard)
    for row in _rows(aisles, aisle):
        bays(plot, inner, row, width / np.cos(skew), full * rng.uniform(0.7, 1.3), skew)
    planted, lamp = plot.chance(0.45), rng.uniform(5, 11)
    kerbed, trolleys = planted or plot.chance(0.3), count > 2 and plot.chance(0.5)
    for spine in np.append(aisles - aisle / 2 - _DEPTH, d[1]):
        streets.lamps(plot, plot.row(inner, spine, rng.uniform(20, 40)), lamp)
        streets.signs(plot, inner, spine, 60)
        if kerbed:
            plot.add(plot.row(inner, spine, 5), (5, 0.9, 0.15), Material.CONCRETE, sloped=True)
        if trolleys:
            shelters = plot.row(inner, spine, 35, 0.5)
            plot.add(shelters, (2.4, 4.5, 0.2), Material.METAL, base=2.1)
            plot.add(shelters, (2.2, 4.2, 1.1), Material.METAL, density=1.5)
        if planted:
            for end in inner:  # Islands at the heads of the rows.
                head = plot.scatter((end - 0.8, end + 0.8), (spine - 4, spine + 4), 0.4)
                vegetation.bushes(plot, head, 1.1, density=4)
            vegetation.trees(plot, plot.row(inner, spine, rng.uniform(9, 22), 0.7), kind)
            vegetation.bushes(plot, plot.row(inner, spine, 2, 0.3), 1.0, density=4)
    for at, panel in perimeter(plot, s, d, 8):
        if plot.chance(0.65):
            odds = plot.pick(((1, 0, 0), (0, 1, 0), (0, 0, 1)))
            buildings.boundaries(plot, at.where(rng.random(at.n) < 0.9), panel, odds)
    people(plot, plot.scatter(s, d, rng.uniform(0, 0.0012)))
    heavy_vehicles(plot, plot.row(s, d[1] + 1.6, 13, plot.pick((0, 0.3), (3, 1))))
    plot.undulate(0.02)  # Falls for the rain.
    return plot.finish(_tour(plot, s, aisles))


def _neighbour(plot: Plot, s: Span, edge: float, kind: vegetation.Flora) -> None:
    """What lies beside a car park."""
    match plot.pick(("store", "blocks", "houses", "woods", "meadow"), (3, 2, 2, 1.5, 2)):
        case "store":
            buildings.sheds(plot, s, edge)
        case "blocks":
            buildings.blocks(plot, s, edge, plot.rng.uniform(3, 7), gaps=0.7)
        case "houses":
            buildings.houses(
                plot,
                s,
                edge,
                buildings.Housing(
                    frontage=15, built=0.7, setback=5, storeys=2, enclosed=0.7, green=0.7
                ),
                kind,
            )
        case "woods":
            vegetation.woods(plot, s, edge, kind, thickness=0.4)
        case _:
            vegetation.meadow(plot, s, edge, kind)


def indoor_parking(rng: np.random.Generator, style: float, length: int = LENGTH) -> Site:
    """A basement, or an open-sided deck of a multi-storey car park."""
    plot = Plot(rng, bends=0, grade=0, length=length)
    aisle, width = rng.uniform(5.2, 7.2), rng.uniform(2.35, 2.7)
    s, d, aisles = _layout(plot, rng.uniform(42, 130), plot.pick((1, 2, 3, 4), (2, 3, 3, 2)), aisle)
    plot.paint(s, d, plot.pick((Material.CONCRETE, Material.ASPHALT, Material.RESIN)))
    inner, span = (s[0] + 7.5, s[1] - 7.5), width * plot.pick((2, 3, 3))
    frames = np.arange(inner[0], inner[1] + 1, span)
    headroom, tint = 2.2 + 0.6 * rng.random() ** 2, rng.uniform(0.7, 1.6)
    headroom += rng.uniform(0.3, 1) * plot.chance(0.2)  # Built for vans, or under a store.
    top = headroom + 2.2  # Walls and pillars end inside the slab, above every ceiling.
    rows, outwards = _rows(aisles, aisle), np.tile((-1, 1), len(aisles))
    lines = rows + outwards * plot.pick((-1.9, -1.2, 2.4))
    _ceiling(plot, s, d, frames, lines, (headroom, top), tint)

    pillar = rng.uniform(0.35, 0.8), rng.uniform(0.4, 1.0), top
    walled, full = plot.chance(0.35), rng.uniform(0.1, 0.95)
    for row, outward, line in zip(rows, outwards, lines, strict=True):
        bays(plot, inner, row, width, full * rng.uniform(0.6, 1.3))
        plot.add(Spots(frames, line), pillar, Material.CONCRETE, tint=tint)
        if plot.chance(0.25):  # A stair core, a ramp's side or a fire wall.
            core = Spots(rng.uniform(inner[0] + 8, inner[1] - 8, 1), row + outward * 1.2)
            plot.add(core, (rng.uniform(5, 16), plot.pick((0.3, 5.0)), top), Material.PLASTER)
        if walled and outward > 0:
            panels = plot.row(inner, row + _DEPTH / 2, span, 0.8)
            plot.add(panels, (span, 0.25, top), Material.PLASTER, tint=tint)
    piped = plot.pick((0.0, 0.9))
    for lane in aisles:
        for duct in rng.uniform(0.06, 0.45, rng.integers(4)):
            run = Spots(
                np.array([plot.length / 2]), lane + plot.pick((-1, 1)) * rng.uniform(1.9, 4)
            )
            plot.add(run, (s[1] - s[0], 1.6 * duct, duct), Material.METAL, base=headroom - 0.08)
        # Sprinkler branches cross the aisle.
        plot.add(plot.row(s, lane, 3.5, piped), (0.07, aisle + 2 * _DEPTH, 0.07), Material.METAL,
                 base=headroom - 0.05)  # fmt: skip
        plot.add(plot.row(s, lane, 5), (1.2, 0.15, 0.08), Material.PLASTER, base=headroom)
        plot.add(plot.row(s, lane, 25, 0.6), (0.05, 1.2, 0.3), Material.REFLECTOR, base=headroom)

    deck = style < 0.45
    for at, panel in perimeter(plot, s, d, span):
        high = rng.uniform(0.9, 1.3) if deck and plot.chance(0.8) else top
        plot.add(at, (panel, 0.3, high), Material.CONCRETE, tint=tint)
        plot.add(at, (0.6, 0.6, top), Material.CONCRETE, x=panel / 2, tint=tint)
    if deck:
        kind, drop = vegetation.flora(plot, (8, 15)), plot.pick((0.0, 3.0, 9.0))
        for side in (-1, 1):
            plot.lift(plot.whole, (side * (d[1] + 1), side * (d[1] + 2)), (0, -drop))
            _neighbour(plot, (s[0] - 40, s[1] + 40), side * (d[1] + rng.uniform(6, 20)), kind)
    people(plot, plot.scatter(s, d, rng.uniform(0, 0.0008)))
    return plot.finish(_tour(plot, s, aisles), headroom - 0.12)


def _ceiling(
    plot: Plot, s: Span, d: Span, frames: np.ndarray, lines: np.ndarray, heights: Span, tint: float
) -> None:
    """A slab on beams, across at `frames` and along at `lines`, that steps up and down."""
    lowest, top = heights
    beam = plot.pick((0.05, plot.rng.uniform(0.25, 0.65)), (1, 3))
    steps = np.sort(plot.rng.choice(frames, 2, replace=False))
    for start, end in itertools.pairwise((s[0], *steps, s[1])):
        base = lowest + plot.pick((0.0, 0.3, 1.0), (3, 2, 1)) * plot.rng.uniform(0.6, 1.3)
        middle, length, across = (start + end) / 2, end - start, d[1] - d[0]
        for along, side, size, underside in (
            (np.array([middle]), 0.0, (length, across), base + beam),
            (frames[(frames >= start) & (frames <= end)], 0.0, (0.45, across), base),
            (np.full(len(lines), middle), lines, (length, 0.45), base),
        ):
            at = Spots(along, side)
            plot.add(at, (*size, top - underside), Material.CONCRETE, base=underside, tint=tint)
