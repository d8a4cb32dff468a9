"""Made-up sensors on made-up vehicles, so that a model learns places and not one LiDAR."""

from typing import NamedTuple

import numpy as np

from mpo_jax.geometry.sensors import Sensor
from mpo_jax.simulation.materials import Material
from mpo_jax.simulation.solids import OPAQUE, Solids

# The common counts 16, 64 and 128 are left out, so that they can test how a model carries over.
BEAMS = (12, 14, 20, 24, 32, 40, 48, 80, 96)
HEIGHTS = (0.4, 2.6)
RANDOM = "random"  # The name of every made-up sensor.

_MOST_RAYS = 50_000


class Rig(NamedTuple):
    """A sensor, its height in metres, and its roll and pitch in degrees."""

    sensor: Sensor
    height: float
    tilt: tuple[float, float]


def random_rig(rng: np.random.Generator) -> Rig:
    """A spinning LiDAR of any common kind, on anything from a small robot to a van.

    It looks 10 to 45 degrees both up and down, or 2 to 16 up and 15 to 31 down.
    """
    beams = int(rng.choice(BEAMS))
    height = rng.uniform(*HEIGHTS)
    if rng.random() < 0.5:  # As far up as down.
        top = min(np.exp(rng.uniform(np.log(10), np.log(45))), 1.4 * beams)
        bottom = -top
    else:  # Made for a car's roof.
        top, bottom = max(rng.uniform(-3, 16), 2.0), -rng.uniform(15, min(31, 2 * beams))
        height = rng.uniform(1.6, 2.2) if rng.random() < 0.5 else height
    elevations = np.linspace(top, bottom, beams)
    if beams >= 32 and rng.random() < 0.3:  # Crowded about the horizon.
        ends = np.where(elevations > 0, top, -bottom)
        elevations *= 0.35 + 0.65 * (elevations / ends) ** 2
    azimuths = int(min(rng.uniform(700, 2200), _MOST_RAYS / beams))
    reach = (30, 90) if top > 25 else (60, 150)  # A wide view costs range.
    nearest, farthest = rng.uniform(0.3, 1.2), float(np.exp(rng.uniform(*np.log(reach))))
    sensor = Sensor(RANDOM, tuple(elevations.tolist()), azimuths, nearest, farthest, 255.0)
    roll, pitch = rng.normal(0, 5 if rng.random() < 0.15 else 0.8, 2).clip(-20, 20).tolist()
    return Rig(sensor, float(height), (roll, pitch))


def random_carrier(rng: np.random.Generator, height: float) -> Solids:
    """What a sensor at that height sees of its own car or robot, in the sensor's frame.

    These are a roof or deck below it, and up to three masts or aerials beside it.
    """
    scale = min(height / 2, 1)
    length, width, drop = scale * rng.uniform((1.6, 1.1, 0.3), (3.6, 1.7, 1.0))
    deck = (length * rng.uniform(-0.3, 0.2), 0, -drop - 0.05), (length, width, 0.1)
    parts = [deck]
    for _ in range(rng.choice(4, p=(0.6, 0.2, 0.1, 0.1))):
        bearing, away, thick, tall = rng.uniform((0, 0.35, 0.01, 0.1), (2 * np.pi, 0.9, 0.07, 0.9))
        foot = away * np.cos(bearing), away * np.sin(bearing), tall / 2 - drop
        parts.append((foot, (thick, thick, tall)))
    centre, size = np.array(parts, np.float32).transpose(1, 2, 0)
    n = len(parts)
    return Solids(
        centre=centre,
        axes=np.eye(3, dtype=np.float32)[..., None] * size[:, None] / 2,
        rounded=np.zeros(n, bool),
        taper=np.zeros((2, n), np.float32),
        density=np.full(n, OPAQUE, np.float32),
        material=np.full(n, rng.choice((Material.METAL, Material.BLACK_PAINT)), np.uint8),
        tint=np.ones(n, np.float32),
        windows=np.zeros((3, n), np.float32),
    )
