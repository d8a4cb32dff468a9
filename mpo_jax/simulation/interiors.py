"""Rooms, corridors and halls: a corridor with a row of rooms on each side."""

import itertools
from typing import NamedTuple

import numpy as np

from mpo_jax.simulation import vegetation, vehicles
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import Plot, Span, Spots, quantile
from mpo_jax.simulation.site import Site

_WALL = 0.15  # Metres thick.
_DOOR = 2.1  # Metres high.


class _Room(NamedTuple):
    """The spans of a room's floor, with the corridor at `d[0]`, and its height."""

    s: Span
    d: Span
    height: float


def rooms(rng: np.random.Generator, style: float, length: int) -> Site:
    """The rooms of a home, an office or a laboratory."""
    size = quantile(((3, 6), (4, 10), (7, 15)), (3, 5, 2), style)
    return _building(rng, length, size, height=(2.4, 3.8), in_corridor=False)


def corridor(rng: np.random.Generator, style: float, length: int) -> Site:
    """A corridor with doors, of which some stand open, and lobbies."""
    return _building(rng, length, (3 + 3 * style, 12), height=(2.3, 3.6), in_corridor=True)


def halls(rng: np.random.Generator, style: float, length: int) -> Site:
    """Workshops, warehouses, sports halls and concourses."""
    size = quantile(((10, 22), (16, 45)), (3, 2), style)
    return _building(rng, length, size, height=(3.3, 10), in_corridor=False)


def _building(
    rng: np.random.Generator, length: int, size: Span, height: Span, in_corridor: bool
) -> Site:
    """`size` and `height` are the ranges of a room's sides and ceiling, in metres."""
    u = rng.uniform
    plot = Plot(rng, bends=0, grade=0, length=length)
    floor = plot.pick((Material.CONCRETE, Material.RESIN, Material.PAVING))
    plot.paint(plot.whole, (-200, 200), floor)
    half_width, count = u(0.7, 2.2), rng.integers(3, 7) if in_corridor else 3
    cuts = np.append(0, u(*size, count).cumsum())
    cuts += (length - cuts[-1]) / 2
    s, route = (cuts[0], cuts[-1]), []
    passage = _Room(s, (-half_width, half_width), u(*height))
    _ceiling(plot, passage)
    plot.add(Spots(np.array(s), 0.0), (_WALL, 2 * half_width, passage.height), Material.PLASTER)
    for side in (-1, 1):
        for start, end in itertools.pairwise(cuts):
            depth = side * half_width, side * (half_width + u(*size))
            room = _Room((start, end), depth, u(*height))
            _walls(plot, room, top=height[1], lobby=plot.chance(0.12))
            _ceiling(plot, room)
            if side > 0 and not in_corridor:
                _furnish(plot, room)
                route += [u((start + 0.8, depth[0] + 0.8), (end - 0.8, depth[1] - 0.8), (2, 2))]
        if in_corridor:
            lining = plot.scatter(s, (side * (half_width - 0.25), side * half_width), u(0, 1))
            _cabinets(plot, lining._replace(yaw=0.0))
    vehicles.people(plot, plot.scatter(s, passage.d, u(0, 0.04)))
    if in_corridor:
        route = [np.array([(s[0] + 1, u(-0.4, 0.4)), (s[1] - 1, u(-0.4, 0.4))])]
    return plot.finish(np.concatenate(route).T, headroom=height[0] - 0.5)


def _boxes(plot: Plot, boxes: list[tuple[Span, Span, Span]], glazing: float = 0.0) -> None:
    """Plastered blocks, each given by its spans along, across and up."""
    spans = np.array(boxes)
    s, d, _ = spans.mean(2).T
    length, width, height = np.maximum(np.ptp(spans, axis=2).T, _WALL)
    plot.add(Spots(s, d), (length, width, height), Material.PLASTER, base=spans[:, 2, 0],
             windows=(plot.rng.uniform(1.5, 4), 3.0, glazing))  # fmt: skip


def _walls(plot: Plot, room: _Room, top: float, lobby: bool) -> None:
    """Four walls, with windows in the outer one and a doorway to the corridor."""
    u, (start, end), (inner, outer), full = plot.rng.uniform, room.s, room.d, (0, top)
    width = end - start - 0.4 if lobby else u(0.8, 0.8 + 0.15 * (end - start))
    door, front = u(start + 0.1, end - width - 0.1), (inner, inner)
    boxes = [
        ((start, start), room.d, full),
        ((end, end), room.d, full),
        ((start, door), front, full),
        ((door + width, end), front, full),
        ((door, door + width), front, (_DOOR, top)),
    ]
    if not lobby and plot.chance(0.5):  # The door is shut.
        recess = inner + np.sign(inner) * 0.1
        boxes.append(((door, door + width), (recess, recess), (0, _DOOR)))
    if plot.chance(0.45):  # A corner is taken by a closet or a shaft.
        corner = (
            (end - u(0.1, 0.4) * (end - start), end),
            (outer - u(0.1, 0.5) * (outer - inner), outer),
        )
        boxes.append((*corner, full))
    _boxes(plot, boxes)
    _boxes(plot, [(room.s, (outer, outer), full)], glazing=plot.pick((0.0, u(0.4, 0.9))))


def _ceiling(plot: Plot, room: _Room) -> None:
    """A slab, with beams or lamps under it."""
    _boxes(plot, [(room.s, room.d, (room.height, room.height + 0.2))])
    u, width = plot.rng.uniform, abs(room.d[1] - room.d[0])
    drop, across = u(0.02, 0.12) * room.height, width * plot.pick((0.3, 1))
    beams = plot.row(room.s, sum(room.d) / 2, u(2, 6), share=plot.pick((0, 1)))
    plot.add(beams, (0.3, across, drop), Material.METAL, base=room.height - drop)


def _furnish(plot: Plot, room: _Room) -> None:
    """Cabinets along the walls, and tables, chairs, racks, machines and people between them."""
    u, (s, d, height) = plot.rng.uniform, room
    area, crowded = (s[1] - s[0]) * (d[1] - d[0]), u(0.1, 1)
    crowded *= min(1, (300 / area) ** 0.5)
    for wall in (d[0] + 0.35, d[1] - 0.35):
        _cabinets(plot, plot.row(s, wall, 1.2, share=u(0, 0.8)))
    for wall in (s[0] + 0.35, s[1] - 0.35):
        along = plot.row(d, 0, 1.2, share=u(0, 0.8)).s
        _cabinets(plot, Spots(np.full(len(along), wall), along, np.pi / 2))

    tables = plot.scatter(s, d, 0.14 * crowded)
    if plot.chance(0.75):
        tables = tables._replace(yaw=plot.rng.choice((0, np.pi / 2), tables.n))
    long = u(1, 2.4, tables.n)
    plot.add(tables, (long, 0.8, 0.05), Material.PLASTER, base=0.72)
    plot.add(tables, (long, 0.7, 0.72), Material.METAL, density=0.6)
    plot.add(
        tables, (u(0.2, 0.9, tables.n), 0.15, u(0.1, 0.6, tables.n)), Material.CLOTH, base=0.77
    )
    chairs = plot.scatter(s, d, 0.2 * crowded)
    plot.add(chairs, (0.5, 0.5, 0.48), Material.CLOTH, density=3.0)
    plot.add(chairs, (0.08, 0.48, 0.55), Material.CLOTH, x=0.25, base=0.45)
    things = plot.scatter(s, d, 0.1 * crowded)
    largest = min(0.6 + area / 100, 2.5)
    long, wide, tall = u(0.2, largest, (3, things.n))
    plot.add(things, (long, wide, tall), Material.METAL,
             density=plot.rng.choice((2.0, np.inf), things.n))  # fmt: skip
    boards = plot.scatter(s, d, 0.015 * crowded)
    plot.add(boards, (u(0.8, 3), 0.06, u(0.8, 1.4)), Material.PLASTER, base=u(0, 0.8))
    vegetation.bushes(plot, plot.scatter(s, d, 0.01 * crowded), size=1.0)
    vehicles.people(plot, plot.scatter(s, d, u(0, 0.06) * crowded))
    if area < 130:
        return
    use = plot.pick(("open", "racks", "pillars", "workshop"), (2, 3, 2, 3))
    if use == "workshop":
        benches = plot.scatter(s, d, u(0.01, 0.08))
        _cabinets(plot, benches._replace(yaw=plot.rng.choice((0, np.pi / 2), benches.n)))
        screens = plot.scatter(s, d, u(0, 0.015))
        plot.add(screens, (u(2, 6, screens.n), 0.1, u(1.2, 2.5, screens.n)), Material.PLASTER)
        vehicles.cars(plot, plot.scatter(s, d, min(0.008, 2 / area)))
    elif use != "open":
        racks = use == "racks"
        spacing = (2.8, u(3, 6)) if racks else (u(5, 10), u(5, 10))
        grid = np.meshgrid(*(np.arange(span[0] + 3, span[1] - 2, step)
                             for span, step in zip((s, d), spacing, strict=True)))  # fmt: skip
        at = Spots(*(values.ravel() for values in grid))
        if racks:
            plot.add(at.where(u(0, 1, at.n) < 0.85), (2.7, 1.1, height * u(0.4, 0.85)),
                     Material.CLOTH, density=u(1, 6))  # fmt: skip
        else:
            plot.add(at, (0.5, 0.5, height), Material.PLASTER)


def _cabinets(plot: Plot, at: Spots) -> None:
    """Cupboards, benches and open shelves."""
    length, depth, height = plot.rng.uniform((0.4, 0.3, 0.4), (1.6, 0.8, 2.2), (at.n, 3)).T
    density = plot.rng.choice((4.0, np.inf), at.n)
    plot.add(at, (length, depth, height), Material.PLASTER, density=density)
