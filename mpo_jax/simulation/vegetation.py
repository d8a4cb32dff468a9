"""Trees, bushes and the land that they grow on."""

from typing import NamedTuple

import numpy as np

from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import Plot, Span, Spots, Values


class Flora(NamedTuple):
    """The trees of one site.

    Attributes:
      height: Metres of a typical tree.
      conifers: Their share.
      leafiness: Hits per metre inside a crown; low in winter.
      bare: The share of a tree's height that is below its crown.
    """

    height: float
    conifers: float
    leafiness: float
    bare: float


def flora(plot: Plot, height: Span) -> Flora:
    """Draws a site's trees."""
    rng = plot.rng
    leafiness = rng.uniform(0.08, 0.25) if plot.chance(0.25) else rng.uniform(0.35, 1.1)
    conifers = plot.pick((0.0, 0.2, 0.85), (4, 4, 2))
    return Flora(rng.uniform(*height), conifers, leafiness, rng.uniform(0.2, 0.45))


def trees(plot: Plot, at: Spots, kind: Flora, boughs: int = 4) -> None:
    """Trees whose crowns are a core and that many boughs, each a limb with a cloud of leaves."""
    rng, n = plot.rng, at.n
    height = kind.height * rng.uniform(0.55, 1.3, n)
    conifer = rng.random(n) < kind.conifers
    spread = np.minimum(height * rng.uniform(0.5, 0.9, n), rng.uniform(7, 12, n))
    spread *= np.where(conifer, 0.6, 1)
    bare = np.maximum(height * kind.bare * rng.uniform(0.7, 1.3, n), np.minimum(2.4, height / 3))
    girth, lean = height * rng.uniform(0.014, 0.034, n) + 0.04, rng.normal(0, 0.015 + 0.6 / height)
    density = np.where(conifer, 0.7, kind.leafiness) * rng.uniform(0.6, 1.4, n)
    at = at._replace(yaw=rng.uniform(0, 2 * np.pi, n))
    trunk = girth, girth, 1.1 * height
    plot.add(at, trunk, Material.BARK, base=-0.25 * height, x=-0.25 * height * lean,
             lean=lean, rounded=True)  # fmt: skip
    core = spread * (0.7 if boughs else 1)
    plot.add(at, (core, core, height - bare), Material.LEAVES, base=bare, x=bare * lean,
             lean=lean, rounded=True, density=density)  # fmt: skip
    for number in range(boughs):
        turned = at._replace(yaw=at.yaw + 2.4 * number)
        rise = rng.uniform(0.0, 0.55, n)
        size = spread * rng.uniform(0.35, 0.65, n) * np.where(conifer, 1.3 - 1.4 * rise, 1)
        out, base = spread * rng.uniform(0.2, 0.42, n), bare + (height - bare) * rise
        cloud = size, size, size * rng.uniform(0.5, 0.9, n)
        plot.add(turned, cloud, Material.LEAVES, x=out, base=base, rounded=True, density=density)
        if number < boughs - 1:
            up = base + cloud[2] / 2 - 0.8 * bare
            limb = girth / 2, girth / 2, 1.2 * np.hypot(out, up)
            plot.add(turned, limb, Material.BARK, base=0.8 * bare, lean=np.arctan2(out, up),
                     rounded=True, only=~conifer)  # fmt: skip


def bushes(plot: Plot, at: Spots, size: Values, density: float = 2.5) -> None:
    """Clouds of leaves on the ground, about `size` metres across."""
    length, width, height = size * plot.rng.uniform(0.55, 1.35, (3, at.n))
    plot.add(at, (length, width, height), Material.LEAVES, base=-0.2 * height, rounded=True,
             density=density * plot.rng.uniform(0.5, 1.5, at.n))  # fmt: skip


def rocks(plot: Plot, at: Spots, size: float, material: Material = Material.ROCK) -> None:
    """Boulders or blocks, half sunk."""
    length, width, height = size * plot.rng.uniform(0.5, 1.4, (3, at.n))
    plot.add(at, (length, width, height), material, base=-0.3 * height, taper=(0.4, 0.5),
             lean=plot.rng.normal(0, 0.4, at.n))  # fmt: skip


def woods(
    plot: Plot, s: Span, edge: float, kind: Flora, thickness: float = 1.0, clear: bool = False
) -> None:
    """Woodland from d = `edge` outwards; if `clear`, on a smooth floor with little undergrowth.

    Its detail falls off where a sensor cannot tell.
    """
    rng, side = plot.rng, np.sign(edge)

    def band(near: float, far: float, density: float) -> Spots:
        return plot.scatter(s, (edge + side * near, edge + side * far), density)

    plot.paint(s, (edge + side * 0.5, side * 200), Material.LITTER)
    plot.roughen(s, (edge, edge + side * 5), rng.uniform(0.05, 0.25 if clear else 0.6))
    stems = thickness * rng.uniform(0.2 if clear else 0.35, 1.1) / kind.height
    trees(plot, band(0.5, 9, stems), kind, boughs=3)
    trees(plot, band(9, 28, stems), kind, boughs=0)
    trees(plot, band(28, 60, stems / 4), kind if clear else kind._replace(bare=0.1), boughs=0)

    undergrowth = plot.pick((0.1, 0.5, 1.2, 3.5), (2, 3, 3, 2.5))  # From swept floor to thicket.
    if clear:
        undergrowth = rng.uniform(0, 0.15)
    poles = band(0.5, 12, rng.uniform(0, 0.05) * thickness)  # Saplings and dead stems.
    girth, long = rng.uniform(0.04, 0.14, poles.n), rng.uniform(4, 14, poles.n)
    plot.add(poles, (girth, girth, long), Material.BARK, base=-1.5, rounded=True,
             lean=rng.laplace(0, 0.12, poles.n))  # fmt: skip
    young = kind._replace(height=rng.uniform(3, 7), bare=0.2)
    trees(plot, band(0.7, 5, 0.08 * undergrowth), young, boughs=2)
    trees(plot, band(5, 16, 0.04 * min(undergrowth, 1.5) * thickness), young, boughs=0)
    leafiness = 0.35 + kind.leafiness
    bushes(plot, band(1.5, 22, 0.02 * min(undergrowth, 1.5)), rng.uniform(1.6, 3.2), leafiness)
    # Light reaches the ground beside a way, so shrubs and herbs crowd along it.
    shrubs = rng.uniform(1.2, 3.5)
    bushes(plot, band(0.45 * shrubs, 3 + shrubs, 0.2 * undergrowth / shrubs), shrubs, leafiness)
    herbs = band(0, 7, rng.uniform(0, 0.08) if clear else rng.uniform(0.03, 0.4))
    across, tall = rng.uniform(0.5, 2, herbs.n), rng.uniform(0.1, rng.uniform(0.3, 1), herbs.n)
    plot.add(herbs, (across, across, 2 * tall), Material.LEAVES, base=-tall, rounded=True,
             density=2.5)  # fmt: skip
    rocks(plot, band(0.8, 12, rng.uniform(0, 0.01)), 0.8)
    logs = band(3, 15, 0.004)
    plot.add(logs, (rng.uniform(2, 6, logs.n), 0.3, 0.3), Material.BARK, rounded=True, sloped=True)


def meadow(plot: Plot, s: Span, edge: float, kind: Flora) -> None:
    """A field or a park from d = `edge` outwards: grass, with a few bushes and trees."""
    side = np.sign(edge)
    plot.roughen(s, (edge, edge + side * 10), plot.rng.uniform(0.03, 0.3))
    land = edge + side * 2, edge + side * 70
    trees(plot, plot.scatter(s, land, plot.rng.uniform(0.0003, 0.005)), kind, boughs=3)
    bushes(plot, plot.scatter(s, land, plot.rng.uniform(0.0005, 0.005)), 2.0)
    bushes(plot, plot.scatter(s, (edge + side * 0.4, edge + side * 4), 0.05), 0.7)
