"""Road and railway tunnels, and the galleries of mines."""

from typing import NamedTuple

import numpy as np

from mpo_jax.simulation import streets, vegetation, vehicles
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import Plot, Span, Spots, quantile
from mpo_jax.simulation.site import Parts, Site
from mpo_jax.simulation.streets import Road

_PANELS = 10  # Around a ring of lining.
_THICKNESS = 0.8  # Metres of lining.


class _Bore(NamedTuple):
    """A tunnel's cross-section.

    Attributes:
      half_width: Metres from its middle to a wall.
      height: Metres of its crown.
      springing: The share of that height up to which the walls are upright.
      squareness: 2 for an elliptic vault; more for a flatter roof.
      roughness: Metres by which blasted rock departs from that shape; 0 for a lining.
    """

    half_width: float
    height: float
    springing: float
    squareness: float
    roughness: float = 0.0


def road_tunnel(rng: np.random.Generator, style: float, length: int) -> Site:
    """A bored or a box-shaped tube of two to four lanes, with lights, fans and traffic."""
    u = rng.uniform
    plot = Plot(rng, bends=u(0, 0.12), grade=u(0, 0.012), length=length)
    road = Road(lanes=plot.pick((1, 2), (4, 1)), lane=u(2.9, 4.2), pavement=u(0.6, 1.8))
    boxed = style < 0.35
    height = u(4.6, 6) if boxed else u(5.5, 7) + road.lanes * 0.7
    bore = _Bore(road.edge, height, springing=u(0.2, 0.5), squareness=12 if boxed else u(2, 2.6))
    route = streets.carriageway(plot, road, busy=0.4 * rng.random() ** 2, heavy=0.15)
    _tube(plot, plot.whole, bore)
    for side in (-1, 1):
        streets.pavement(plot, plot.whole, side, road)
        lights = plot.row(plot.whole, side * 0.4 * road.edge, u(3, 12))
        plot.add(lights, (1.4, 0.3, 0.25), Material.METAL, base=0.88 * height)
        streets.clutter(plot, plot.whole, (side * (road.edge - 0.4), side * road.edge), 0.04)
    fans = plot.row(plot.whole, u(-1, 1), 70, share=0.5)
    plot.add(fans, (3.5, 1.1, 1.1), Material.METAL, base=height - 1.3, rounded=True)
    if boxed and road.lanes > 1 and plot.chance(0.6):
        plot.add(plot.row(plot.whole, 0, u(3, 7)), (u(0.5, 2), 0.4, height), Material.CONCRETE)
    return plot.finish(route, headroom=3.5)


def gallery(rng: np.random.Generator, style: float, length: int) -> Site:
    """A mine with crosscuts, a railway tunnel or a service tunnel."""
    u = rng.uniform
    use = quantile(("mine", "railway", "service"), (6.5, 2, 1.5), style)
    mine = use == "mine"
    plot = Plot(rng, bends=u(0, 0.35 if mine else 0.1), grade=u(0, 0.06) * mine, length=length)
    half_width = {"mine": u(1.2, 4.5), "railway": u(2.2, 5), "service": u(1, 2.2)}[use]
    bore = _Bore(
        half_width=half_width,
        height=max(2.2, half_width * u(0.9, 1.7)) + 1.5 * (use == "railway"),
        springing=u(0.1, 0.6),
        squareness=u(2, 5 if mine else 2.4),
        roughness=u(0.03, 0.1) * (1 + half_width / 2) * mine,
    )
    plot.paint(plot.whole, (-200, 200), Material.CONCRETE if use == "service" else Material.DIRT)
    plot.undulate(u(0.01, 0.1) if mine else 0.005)
    crosscuts = [(s, plot.pick((-1, 1))) for s in u(0, length, rng.integers(5) * mine)]

    def uncut(parts: Parts) -> np.ndarray:
        s, d = parts.s, parts.d
        cuts = [(np.abs(s - at) < 0.8 * half_width) & (d * side > 0) for at, side in crosscuts]
        return ~np.any(cuts, axis=0) if cuts else np.ones(len(s), bool)

    with plot.confined(uncut):
        _tube(plot, plot.whole, bore)
    for s, side in crosscuts:
        with plot.turned(s, 0, side * u(1.2, 1.9)):
            _tube(plot, (s + 0.8 * half_width, s + 45), bore)
        roof = 2.5 * half_width, 2.5 * half_width, _THICKNESS
        plot.add(Spots(np.array([s]), 0.0), roof, Material.ROCK, base=bore.height)
    for _ in range(rng.integers(4)):  # Pipes, cable trays and air ducts.
        thick, d = u(0.06, 0.2 * half_width), plot.pick((-1, 1)) * half_width * u(0.65, 0.9)
        plot.add(plot.row(plot.whole, d, 5), (5.1, thick, thick), Material.METAL, sloped=True,
                 base=bore.height * u(0.2, 0.7))  # fmt: skip
    if use == "railway" or plot.chance(0.2):
        for d in (-0.72, 0.72):
            plot.add(plot.row(plot.whole, d, 5), (5, 0.08, 0.17), Material.METAL, sloped=True)
    for side in (-1, 1):
        foot = side * 0.75 * half_width, side * half_width
        streets.clutter(plot, plot.whole, foot, u(0, 0.06))
        vegetation.rocks(plot, plot.scatter(plot.whole, foot, u(0, 0.6) * mine), size=u(0.2, 0.8))
    vehicles.people(plot, plot.scatter(plot.whole, (-half_width / 2, half_width / 2), u(0, 0.01)))
    return plot.finish(streets.route(plot, 0, sway=0.2 * half_width), headroom=0.7 * bore.height)


def _tube(plot: Plot, s: Span, bore: _Bore) -> None:
    """Rings of panels about d = 0 and, in blasted rock, the bulges on them."""
    rng, rough = plot.rng, bore.roughness
    angle = np.linspace(0, np.pi, _PANELS - 1)
    power, wall = 2 / bore.squareness, bore.springing * bore.height
    across = (bore.half_width + _THICKNESS / 2) * np.abs(np.cos(angle)) ** power
    across *= np.sign(np.cos(angle))
    up = wall + (bore.height + _THICKNESS / 2 - wall) * np.abs(np.sin(angle)) ** power
    across, up = np.r_[across[0], across, across[-1]], np.r_[-1, up, -1]

    ring = 2.5 if rough else 5.0
    rings = plot.row(s, 0, ring).s
    swell = 1 + rough / bore.half_width * np.interp(rings, plot.s, plot.wander(4))
    along, panel = rings.repeat(_PANELS), np.tile(np.arange(_PANELS), len(rings))
    swell = swell.repeat(_PANELS)
    d, base = across[panel] * swell, up[panel] * swell
    run, rise = np.diff(across)[panel] * swell, np.diff(up)[panel] * swell
    # A panel faces across the tunnel, so that leaning it forward follows the arch. Its spot is
    # under its middle, so that `Plot.confined` can tell the two walls apart.
    at = Spots(along, d + run / 2, np.pi / 2 + rng.normal(0, rough / 3, len(d)))
    size = _THICKNESS, 1.3 * ring, np.hypot(run, rise) + 0.3
    material = Material.ROCK if rough else Material.CONCRETE
    plot.add(at, size, material, x=-run / 2, base=base, lean=np.arctan2(run, rise), tint=1.0)
    if rough:
        share, bulge = rng.random(at.n), _THICKNESS + rough * rng.uniform(1, 5, at.n)
        at = Spots(along + rng.uniform(-1, 1, at.n), d + share * run)
        plot.add(at, (bulge * rng.uniform(1, 2.5, at.n), bulge, bulge), material, rounded=True,
                 base=base + share * rise - bulge / 2)  # fmt: skip
