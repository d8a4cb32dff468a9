"""Cars, lorries, buses and people."""

import numpy as np

from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.plot import Plot, Spots

# Length, width, height and waist height in metres; then the cabin's length, its shift to the
# front and its taper, as shares.
_BODIES = np.array(
    [
        (3.4, 1.48, 1.65, 0.95, 0.80, -0.09, 0.20),  # kei car
        (4.0, 1.72, 1.48, 0.92, 0.72, -0.12, 0.38),  # hatchback
        (4.6, 1.80, 1.44, 0.92, 0.62, -0.05, 0.48),  # saloon
        (4.7, 1.88, 1.72, 1.08, 0.70, -0.13, 0.30),  # sport utility
        (4.9, 1.85, 1.95, 1.10, 0.84, -0.07, 0.17),  # van
        (5.5, 2.00, 1.88, 1.18, 0.42, 0.04, 0.32),  # pickup
    ]
)


def cars(plot: Plot, at: Spots) -> None:
    """Cars of mixed types and colours: body, glazed cabin, wheels and number plates."""
    rng, n = plot.rng, at.n
    types = rng.choice(len(_BODIES), n, p=(0.14, 0.26, 0.26, 0.2, 0.1, 0.04))
    length, width, height, waist, cabin, shift, taper = _BODIES[types].T
    length = length * rng.uniform(0.94, 1.04, n)
    tint = rng.choice((0.35, 1.0, 2.2), n)
    paint = np.where(rng.random(n) < 0.25, Material.BLACK_PAINT, Material.CAR_PAINT)
    plot.add(at, (length, width * 0.94, 0.45), paint, base=0.22, tint=tint, sloped=True)
    plot.add(at, (length * 0.95, width, waist - 0.4), paint, base=0.4, taper=(0.13, 0.07),
             tint=tint, sloped=True)  # fmt: skip
    plot.add(at, (length * cabin, width * 0.93, height - waist), paint, x=length * shift,
             base=waist, taper=(taper, 0.22), tint=tint, sloped=True,
             windows=(width * 0.93, height - waist, rng.uniform(0.8, 0.9, n)))  # fmt: skip
    for end in (-1, 1):
        plot.add(at, (0.66, width, 0.62), Material.RUBBER, x=end * 0.3 * length, sloped=True,
                 taper=(0.35, 0))  # fmt: skip
        plot.add(at, (0.04, 0.4, 0.14), Material.REFLECTOR, x=end * 0.49 * length, base=0.45,
                 sloped=True)  # fmt: skip


def heavy_vehicles(plot: Plot, at: Spots) -> None:
    """Buses and box lorries."""
    bus = plot.rng.random(at.n) < 0.5
    length = np.where(bus, 11, plot.rng.uniform(4, 7, at.n))
    plot.add(at, (length, 2.4, 2.7), Material.METAL, base=0.4, sloped=True,
             windows=(1.4, 3.2, bus * 0.6))  # fmt: skip
    plot.add(at, (1.7, 2.1, 2.0), Material.CAR_PAINT, x=length / 2 + 0.9, base=0.4, sloped=True,
             windows=(2.0, 2.6, 0.6), only=~bus)  # fmt: skip
    for end in (-1, 1):
        plot.add(at, (0.95, 2.3, 0.8), Material.RUBBER, x=end * 0.33 * length, sloped=True)


def people(plot: Plot, at: Spots) -> None:
    """Legs in mid-stride, a torso and a head."""
    tall = plot.rng.normal(1.68, 0.1, at.n)
    stride = plot.rng.uniform(0, 0.25, at.n)
    for side in (-1, 1):
        plot.add(at, (0.19, 0.19, 0.65 * tall), Material.CLOTH, x=side * stride, y=side * 0.1,
                 base=-0.05, lean=-side * stride, rounded=True)  # fmt: skip
    plot.add(at, (0.32, 0.54, 0.48 * tall), Material.CLOTH, base=0.41 * tall, rounded=True)
    plot.add(at, (0.2, 0.18, 0.26), Material.CLOTH, base=tall - 0.26, rounded=True)


def cyclists(plot: Plot, d: float, share: float) -> None:
    """Riders along a line; `share` as for `traffic`."""
    at = plot.row((0, plot.length), d, 15, share, jitter=6)._replace(
        speed=plot.rng.uniform(0.3, 0.6)
    )
    people(plot, at)
    plot.add(at, (1.75, 0.12, 0.9), Material.METAL, density=5.0)


def traffic(plot: Plot, d: float, speed: float, share: float, heavy: float) -> None:
    """Fills that share of a lane with vehicles, of which a share is `heavy`."""
    at = plot.row((0, plot.length), d, 15, share, jitter=1.2)
    at = at._replace(d=d + plot.rng.normal(0, 0.15, at.n), yaw=np.pi * (speed < 0), speed=speed)
    large = plot.rng.random(at.n) < heavy
    cars(plot, at.where(~large))
    queuing = at.where(~large & (plot.rng.random(at.n) < share) & ~np.roll(large, -1))
    cars(plot, queuing._replace(s=queuing.s + 7.5))
    heavy_vehicles(plot, at.where(large))


def walkers(plot: Plot, d: tuple[float, float], density: float) -> None:
    """People who walk both ways along a strip."""
    at = plot.scatter((0, plot.length), d, density)
    people(plot, at._replace(yaw=0.0, speed=plot.rng.choice((-0.13, 0.13), at.n)))
