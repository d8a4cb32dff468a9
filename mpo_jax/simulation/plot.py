"""A site under construction: what the place generators draw on."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from mpo_jax.simulation import noise
from mpo_jax.simulation.ground import (
    COVER_CELLS,
    COVER_HALF_WIDTH,
    HALF_WIDTH,
    HEIGHTS_ACROSS,
    Ground,
)
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.site import Parts, Site, place
from mpo_jax.simulation.solids import OPAQUE

LENGTH = 700  # Metres of road, by default.
MARGIN = 100  # Metres at each end that the drive only sees from afar.

T = TypeVar("T")
Values = float | np.ndarray  # One for all objects, or one for each.
Span = tuple[float, float]


def quantile(options: Sequence[T], weights: Sequence[float], share: float) -> T:
    """The option that lies a share, from 0 to 1, of the way through their weights."""
    return options[int(np.searchsorted(np.cumsum(weights), share * sum(weights)))]


class Spots(NamedTuple):
    """Where some objects stand; see `Parts`."""

    s: np.ndarray
    d: Values
    yaw: Values = 0.0
    speed: Values = 0.0

    @property
    def n(self) -> int:
        """How many there are."""
        return len(self.s)

    def where(self, chosen: np.ndarray) -> "Spots":
        """Those picked by a mask or indices."""
        s, d, yaw, speed = (field[chosen] for field in np.broadcast_arrays(*self))
        return Spots(s, d, yaw, speed)


class Plot:
    """Ground that can be shaped and painted, and the parts put on it so far."""

    def __init__(
        self, rng: np.random.Generator, bends: float, grade: float, length: int = LENGTH
    ) -> None:
        """A grassy plain. `bends` and `grade` are the road's typical slopes, in plan and uphill."""
        self.rng = rng
        self.length = length
        self.whole = (-20.0, length + 20.0)  # The road's span, and a little beyond its ends.
        self.s = np.arange(length, dtype=np.float32)
        self.d = np.linspace(-HALF_WIDTH, HALF_WIDTH, 2 * HALF_WIDTH * HEIGHTS_ACROSS + 1)
        self.middle = (bends * self.wander(50)).cumsum().astype(np.float32)
        climb = (grade * self.wander(90)).cumsum().astype(np.float32)
        self.heights = np.tile(climb[:, None], len(self.d))
        cells = length * COVER_CELLS, 2 * COVER_HALF_WIDTH * COVER_CELLS
        self.cover = np.full(cells, Material.GRASS, np.uint8)
        self._parts = [np.empty((len(Parts._fields), 0), np.float32)]

    def chance(self, probability: float) -> bool:
        """True that often."""
        return self.rng.random() < probability

    def pick(self, options: Sequence[T], weights: Sequence[float] | None = None) -> T:
        """One of the options."""
        return quantile(options, weights or [1] * len(options), self.rng.random())

    def wander(self, metres: float) -> np.ndarray:
        """(length,) smooth noise of about unit size that changes over that distance."""
        pace, phase = self.rng.uniform(0.4, 1.8, (4, 1)), self.rng.uniform(0, 2 * np.pi, (4, 1))
        return np.sin(self.s * pace / metres + phase).sum(0) / np.sqrt(2)

    def row(self, s: Span, d: float, spacing: float, share: float = 1, jitter: float = 0) -> Spots:
        """Evenly spaced spots along the road, of which a share is taken."""
        along = np.arange(s[0] + spacing / 2, s[1] - spacing / 4, spacing)
        along = along[self.rng.random(len(along)) < share]
        return Spots(along + self.rng.uniform(-jitter, jitter, len(along)), d)

    def scatter(self, s: Span, d: Span, density: float) -> Spots:
        """Spots anywhere in a rectangle, `density` to the square metre, facing any way."""
        n = self.rng.poisson(abs((s[1] - s[0]) * (d[1] - d[0])) * density)
        along, across, yaw = self.rng.random((3, n))
        return Spots(s[0] + along * (s[1] - s[0]), d[0] + across * (d[1] - d[0]), yaw * 2 * np.pi)

    def paint(self, s: Span, d: Span, material: Material) -> None:
        """Covers a rectangle of the ground."""
        rows, columns = (
            slice(*sorted(max(0, round((end + shift) * COVER_CELLS)) for end in span))
            for span, shift in ((s, 0), (d, COVER_HALF_WIDTH))
        )
        self.cover[rows, columns] = material

    def lift(self, s: Span, d: Sequence[float], metres: Sequence[float], ease: float = 8) -> None:
        """Raises a stretch by a cross-section through (d, metres), easing in at both ends."""
        order = np.argsort(d)
        section = np.interp(self.d, np.take(d, order), np.take(metres, order)).astype(np.float32)
        weight = np.clip(np.minimum(self.s - s[0], s[1] - self.s) / ease + 0.5, 0, 1)
        rows = slice(max(0, int(s[0] - ease)), int(s[1] + ease))
        self.heights[rows] += weight[rows, None] * section

    def roughen(self, s: Span, d: Span, metres: float) -> None:
        """Adds hummocks of that height, growing from nothing at d[0] to their full size at d[1]."""
        weight = metres * np.clip((self.d - d[0]) / (d[1] - d[0]), 0, 1).astype(np.float32)
        rows = np.flatnonzero((self.s >= s[0]) & (self.s < s[1]))
        ease = np.minimum(1, np.minimum(rows - s[0], s[1] - rows) / 6, dtype=np.float32)
        shift = self.rng.integers(noise.IMAGE[0])
        relief = noise.fractal(2.0).take(2 * rows + shift, axis=0, mode="wrap")
        self.heights[rows, :-1] += relief * weight[:-1] * ease[:, None]

    def undulate(self, metres: float) -> None:
        """Adds hummocks of that height everywhere."""
        self.roughen(self.whole, (-300, -200), metres)

    def add(
        self,
        at: Spots,
        size: tuple[Values, Values, Values],
        material: Values,
        *,
        x: Values = 0.0,
        y: Values = 0.0,
        base: Values = 0.0,
        rounded: bool = False,
        lean: Values = 0.0,
        sloped: bool = False,
        taper: tuple[Values, Values] = (0.0, 0.0),
        density: Values = OPAQUE,
        tint: Values | None = None,
        windows: tuple[Values, Values, Values] = (1.0, 1.0, 0.0),
        only: np.ndarray | None = None,
    ) -> None:
        """Adds a part of that length, width and height at each spot, or `only` where True.

        Its underside is `base` above the ground, and it leans about the middle of that side.
        """
        tint = self.rng.lognormal(0, 0.25, at.n) if tint is None else tint
        centre = x + size[2] / 2 * np.sin(lean), y, base + size[2] / 2 * np.cos(lean)
        fields = *at, *centre, *size, lean, sloped, rounded, *taper, density, material, tint
        table = np.empty((len(Parts._fields), at.n), np.float32)
        for row, values in zip(table, (*fields, *windows), strict=True):
            row[:] = values
        self._parts.append(table if only is None else table[:, only])

    def post(self, at: Spots, width: Values, height: Values, material: Values) -> None:
        """Adds upright round posts: the upper halves of long ellipsoids."""
        self.add(at, (width, width, 2 * height), material, base=-height, rounded=True)

    @contextlib.contextmanager
    def turned(self, s: float, d: float, angle: float) -> Iterator[None]:
        """Turns the parts added within the block about (s, d), to the left. The ground stays."""
        first, pivot = len(self._parts), complex(s, d)
        yield
        for table in self._parts[first:]:
            parts = Parts(*table)
            spots = pivot + (parts.s + 1j * parts.d - pivot) * np.exp(1j * angle)
            parts.s[:], parts.d[:], parts.yaw[:] = spots.real, spots.imag, parts.yaw + angle

    @contextlib.contextmanager
    def raised(self, metres: float) -> Iterator[None]:
        """Lifts the parts added within the block, as onto a quay or a bridge."""
        first = len(self._parts)
        yield
        for table in self._parts[first:]:
            Parts(*table).z[:] += metres

    @contextlib.contextmanager
    def confined(self, allowed: Callable[[Parts], np.ndarray]) -> Iterator[None]:
        """Keeps those of the parts added within the block that are allowed."""
        first = len(self._parts)
        yield
        table = np.concatenate([self._parts[0], *self._parts[first:]], axis=1)
        self._parts[first:] = [table.compress(allowed(Parts(*table)), axis=1)]

    def finish(
        self, route: np.ndarray, headroom: float = np.inf, footway: np.ndarray | None = None
    ) -> Site:
        """The site, with a drive along (2, K) road coordinates."""
        ground = Ground(self.middle, self.heights, self.cover)
        table = np.concatenate(self._parts, axis=1)
        moves = Parts(*table).speed != 0
        fixed = place(Parts(*table.compress(~moves, axis=1)), ground)
        return Site(ground, fixed, Parts(*table.compress(moves, axis=1)), route, headroom, footway)
