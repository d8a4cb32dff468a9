"""Whether a scan is one upright, full turn of a LiDAR in metres, whatever the model."""

import functools

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.geometry.beams import lies_on, sharpest_lift
from mpo_jax.geometry.cloud import SAMPLE, Points, make_cloud, quantiles
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.sensors import SENSORS
from mpo_jax.geometry.survey import MIN_POINTS, has_beams
from mpo_jax.scans.scan import Scan

MAX_GAP = 60  # Degrees.
_NOT_CENTRED = "the points are not centred on a sensor"
_OWN_FRAME = "give single sweeps in the sensor's own frame"


class UnfitScan(InputError):
    """A scan that reads, but for which a category would be a guess."""


class PartialSweep(UnfitScan):
    """Less than a full turn, as the first and last sweeps of a recording usually are."""


def check_sweep(scan: Scan, mount: Mount | None = None) -> None:
    """Raises `UnfitScan`, with the cause and a remedy, unless the scan can be given a category."""
    mount = mount or Mount()
    if len(scan.xyz) == 0:
        raise PartialSweep(f"{scan.source}: has no returns; check the sensor and the export")
    xyz = mount.centre(scan.xyz)
    picked = xyz.take((_spread() * len(xyz)).astype(np.intp), 0) if len(xyz) > SAMPLE else xyz
    sample = _points(picked)
    level = _points(mount.level(picked)) if mount.turned else sample
    if cause := _wrong_place_or_unit(sample):
        raise UnfitScan(f"{scan.source}: {cause}")
    if len(xyz) < MIN_POINTS:
        # The last few packets of a recording are both too few and part of a turn.
        kind = PartialSweep if _widest_gap(sample) > MAX_GAP else UnfitScan
        raise kind(
            f"{scan.source}: has {len(xyz):,} returns, too few for a category; "
            f"give a whole sweep, with at least {MIN_POINTS:,}"
        )
    if cause := _not_one_sweep(sample, level, xyz):
        raise UnfitScan(f"{scan.source}: {cause}")
    # The sample may miss a thin part, such as open water, so all the points have the last word.
    if _widest_gap(sample) > MAX_GAP and (gap := _widest_gap(make_cloud(xyz).points)) > MAX_GAP:
        raise PartialSweep(
            f"{scan.source}: covers {360 - gap} degrees, not a full turn; "
            f"give an uncropped sweep with no gap of over {MAX_GAP} degrees"
        )
    if _upside_down(level, mount):
        remedy = "correct --mount" if mount.turned else "if the sensor is, give --mount=180,0,0"
        raise UnfitScan(f"{scan.source}: is upside down, with the ground overhead; {remedy}")


def _wrong_place_or_unit(sample: Points) -> str | None:
    middle, far = quantiles(sample.ranges(), 0.5, 0.9)
    if middle > 200:
        offset = np.hypot(np.hypot(sample.x.mean(), sample.y.mean()), sample.z.mean())
        if offset > 0.98 * sample.ranges().mean():
            return f"{_NOT_CENTRED}: they lie {middle:,.0f} m away, as on a map; {_OWN_FRAME}"
        return (
            f"its median range is {middle:,.0f}, so it seems to be in millimetres or "
            "centimetres; convert it to metres"
        )
    if far < 0.5 and len(sample) >= MIN_POINTS:
        return "nearly all returns are within 0.5 m; uncover the sensor, or convert to metres"
    return None


def _not_one_sweep(sample: Points, level: Points, xyz: np.ndarray) -> str | None:
    """Looks for a shifted origin or a merged map. Either way, no beams show from the origin."""
    flat = np.maximum(sample.flat, 1e-6)
    lopsided = np.hypot((sample.x / flat).sum(), (sample.y / flat).sum()) > 0.4 * len(sample)
    lowest, low = quantiles(level.z[level.flat <= quantiles(level.flat, 0.5)[0]], 0.05, 0.2)
    grounded = lowest > -0.2 and low - lowest < 0.2
    distant = quantiles(flat, 0.5)[0] > 15
    if not (lopsided or grounded or distant) or has_beams(sample) or has_beams(level):
        return None
    if lopsided:
        return f"{_NOT_CENTRED}, or cover only one side of it; {_OWN_FRAME}, uncropped"
    if grounded and lowest < 0.2:
        return f"{_NOT_CENTRED}: their origin is on the ground; give the sensor's --height=METRES"
    if grounded:
        return f"{_NOT_CENTRED}: their origin is below the ground; {_OWN_FRAME}"
    # A sweep's nearest points are centimetres apart. A map is thinned to one point a voxel.
    near = xyz[np.hypot(xyz[:, 0], xyz[:, 1]) < quantiles(flat, 0.1)[0]][:100_000]
    if len(np.unique(np.floor(near / 0.2), axis=0)) > 0.9 * len(near):
        return f"is a thinned map, not one sweep: it shows no beams; {_OWN_FRAME}"
    return None


def _widest_gap(points: Points) -> int:
    """Whole degrees of azimuth without a return. The vehicle's own and stray ones do not count."""
    degrees = (points.turns()[points.flat > 0.5] * 360).astype(np.intp) % 360
    seen = np.flatnonzero(np.bincount(degrees) > (len(points) > 4 * SAMPLE))
    return int(np.diff(seen, append=seen[0] + 360).max()) - 1 if len(seen) else 360


def _upside_down(level: Points, mount: Mount) -> bool:
    """Whether a floor lies overhead and none below, or the beams are a known sensor's, mirrored."""
    elevations = level.elevations()
    bottom, top = quantiles(elevations, 0.02, 0.98)
    if top > 20 and -bottom < top - 5:
        mirrored = Points(level.x, -level.y, -level.z, level.flat)
        far = mirrored.farther_half()
        lift, _ = sharpest_lift(far)
        distant, every = far.elevations(lift), mirrored.elevations(lift)
        # With a mount, mirrored beams are what a sensor that hangs upside down really has.
        if not mount.turned and any(lies_on(s, distant, every) for s in SENSORS.values()):
            return True
    clear = level.flat > 1.0  # Of the vehicle.
    above = _share_on_plane(level[np.flatnonzero(clear & (elevations > max(top / 2, 3)))], 1)
    if above < 0.4:
        return False
    below = _share_on_plane(level[np.flatnonzero(clear & (elevations < min(bottom / 2, -1)))], -1)
    return below < 0.5 * above


def _share_on_plane(points: Points, side: int) -> float:
    """The largest share of the points on one roughly level plane, above (1) or below (-1)."""
    if len(points) < 20:
        return 0.0
    picks = (_spread()[:256] * len(points)).astype(np.intp)
    xyz = np.stack([points.x[picks], points.y[picks], side * points.z[picks]])
    a, b, c = xyz[:, :48], xyz[:, 80:128], xyz[:, 173:221]
    u, v = b - a, c - a
    normals = u[[1, 2, 0]] * v[[2, 0, 1]] - u[[2, 0, 1]] * v[[1, 2, 0]]
    upright = normals[2] ** 2 > 0.75 * (normals**2).sum(0)  # Within 30 degrees.
    normals = normals[:, upright] / normals[2, upright]
    heights = (normals * a[:, upright]).sum(0)[:, None]
    near = np.abs(normals.T @ xyz - heights) < 0.08 * heights
    return float(near.sum(1).max(initial=0)) / len(picks)


def _points(xyz: np.ndarray) -> Points:
    x, y, z = np.ascontiguousarray(xyz.T)
    return Points(x, y, z, np.hypot(x, y))


@functools.cache
def _spread() -> np.ndarray:
    """Fixed shares in 0..1 to sample at. A stride could fall in step with the beams."""
    return np.random.default_rng(0).random(SAMPLE)
