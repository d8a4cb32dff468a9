"""From a place and a pose to the returns of a LiDAR."""

from typing import NamedTuple

import numpy as np

from mpo_jax.geometry.sensors import Sensor
from mpo_jax.scans.scan import Grid, Scan
from mpo_jax.simulation.ground import Terrain, cast_ground, profiles
from mpo_jax.simulation.materials import PROPERTIES
from mpo_jax.simulation.raycast import azimuths, bounds, cast_solids
from mpo_jax.simulation.rigs import RANDOM
from mpo_jax.simulation.solids import Solids
from mpo_jax.simulation.surfaces import Surface, grain, solid_surface

_RAYS_A_BAND = 150_000  # Rows are rendered in bands, which bounds the memory.


class Receiver(NamedTuple):
    """How well a sensor measures.

    Attributes:
      noise: Standard deviation of a range, in metres.
      step: Metres between the ranges that it can report.
      levels: Steps of intensity between 0 and its maximum.
      stripes: The relative spread of gain between its lasers.
      blocked: Degrees of elevation below which its mount is in the way.
      faintest: The echo that half of the beams detect, head on, at the sensor's full range.
      fading: The power of the incidence by which a grazing beam's echo is harder to detect.
      relief: A factor on every material's roughness.
      loss: A factor on the share of beams that glass, dark paint and the like lose.
    """

    noise: float = 0.012
    step: float = 0.002
    levels: int = 255
    stripes: float = 0.08
    blocked: float = -90.0
    faintest: float = 0.06
    fading: float = 0.5
    relief: float = 1.0
    loss: float = 1.0


_RECEIVERS = {
    "hdl32e": Receiver(blocked=-30.0),
    "focus3d": Receiver(noise=0.002, step=0.0005, levels=2047, stripes=0),
    "lms151": Receiver(step=0.001, stripes=0),
}


def _receiver(sensor: Sensor, rng: np.random.Generator) -> Receiver:
    """A made-up sensor gets a made-up receiver: makers rate their range on very unlike targets."""
    if sensor.name != RANDOM:
        return _RECEIVERS.get(sensor.name, Receiver())
    noise, faintest = np.exp(rng.uniform(np.log((0.008, 0.02)), np.log((0.03, 0.35)))).tolist()
    return Receiver(noise=noise, faintest=faintest, fading=rng.uniform(0.25, 0.7))


def render(
    ground: Terrain,
    solids: Solids,
    origin: np.ndarray,
    rotation: np.ndarray,
    sensor: Sensor,
    rng: np.random.Generator,
    receiver: Receiver | None = None,
) -> Scan:
    """The organized scan of a sensor at `origin` whose axes are the columns of `rotation`."""
    origin, rotation = origin.astype(np.float32), rotation.astype(np.float32)
    receiver = receiver or _receiver(sensor, rng)
    shape = len(sensor.elevations), sensor.azimuths
    solids = solids.seen_from(origin, rotation)
    box = bounds(solids)
    profile = profiles(ground, origin, rotation, shape[1], sensor.max_range)
    azimuth = azimuths(shape[1])
    elevations = np.radians([e for e in sensor.elevations if e >= receiver.blocked], dtype="f4")

    gains = np.random.default_rng(0).lognormal(0, receiver.stripes, shape[0]).astype(np.float32)

    xyz = np.empty((shape[0] * shape[1], 3), np.float32)
    intensity, cells = np.empty(len(xyz), np.float32), np.empty(len(xyz), np.int32)
    count, band = 0, max(1, _RAYS_A_BAND // shape[1])
    for row in range(0, len(elevations), band):
        angles = elevations[row : row + band]
        limit, incidence = cast_ground(*profile, angles)
        ranges, hits = cast_solids(solids, box, angles, np.minimum(limit, sensor.max_range))
        rays = np.flatnonzero(ranges < sensor.max_range)
        ranges, hits = ranges.take(rays), hits.take(rays)
        directions = _directions(angles, azimuth).take(rays, axis=1)
        points = np.einsum("ij,jn->in", rotation, directions * ranges) + origin[:, None]

        material = np.empty(len(rays), np.uint8)
        surface = Surface(ranges, incidence.take(rays), material, np.ones_like(ranges))
        on_ground, on_solid = np.flatnonzero(hits < 0), np.flatnonzero(hits >= 0)
        material[on_ground] = ground.material(*points[:2].take(on_ground, axis=1))
        found = solid_surface(
            solids, hits.take(on_solid), directions.take(on_solid, axis=1), ranges.take(on_solid)
        )
        for values, of_solids in zip(surface, found, strict=True):
            values[on_solid] = of_solids
        surface.tint[:] *= gains.take(row + rays // shape[1])

        ranges, echo, detected = _measure(surface, grain(points), hits < 0, sensor, receiver, rng)
        kept = np.flatnonzero(detected)
        filled = slice(count, count + len(kept))
        xyz[filled] = (directions * ranges).take(kept, axis=1).T
        intensity[filled] = echo.take(kept)
        cells[filled] = rays.take(kept) + row * shape[1]
        count += len(kept)
    return Scan(xyz[:count], intensity[:count], Grid(shape, cells[:count]))


def _directions(elevations: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
    """(3, H * W) unit vectors."""
    level, rise = np.cos(elevations)[:, None], np.sin(elevations)[:, None]
    parts = np.broadcast_arrays(level * np.cos(azimuth), level * np.sin(azimuth), rise)
    return np.stack(parts).reshape(3, -1)


def _measure(
    surface: Surface,
    texture: np.ndarray,
    on_ground: np.ndarray,
    sensor: Sensor,
    receiver: Receiver,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The range and intensity that the sensor reports for each ray, and whether it reports any."""
    albedo, gloss, mottle, relief, loss = PROPERTIES.take(surface.material, axis=1)
    relief, loss = relief * receiver.relief, loss * receiver.loss
    incidence = np.minimum(surface.incidence, 1)
    jitter, speckle = rng.standard_normal((2, len(texture)), np.float32)
    echo = albedo * surface.tint * (1 - gloss * (1 - incidence))
    echo *= np.exp(mottle * texture + 0.06 * speckle)

    # A bump on the ground moves a grazing ray's hit by much more than its own height.
    stretch = 1 / np.maximum(incidence, np.where(on_ground, np.float32(0.25), np.float32(0.7)))
    ranges = surface.ranges + relief * texture * stretch + receiver.noise * jitter
    ranges = np.rint(ranges / receiver.step) * receiver.step

    # Power falls with the square of the range, and grazing beams spread and fade sooner.
    needed = receiver.faintest * np.square(ranges / sensor.max_range) * np.exp(0.4 * jitter)
    # Beams are lost in patches, as on a windscreen or a black door, and seldom one by one.
    luck = 1 / (1 + np.exp(-1.7 * texture - 0.3 * speckle))
    detected = (echo * incidence**receiver.fading > needed) & (luck > loss * (1.5 - incidence))
    detected &= (ranges >= max(sensor.min_range, receiver.step)) & (ranges <= sensor.max_range)
    levels = np.rint(np.minimum(echo, 1) * receiver.levels)
    return ranges, levels * (sensor.intensity_max / receiver.levels), detected
