"""Whether a scan is one upright, full turn of a LiDAR in metres, whatever the model."""

import functools

import numpy as np

from mpo_jax.arrays import quantiles
from mpo_jax.geometry.beams.cloud import SAMPLE, Points, make_cloud
from mpo_jax.geometry.beams.elevations import lies_on, sharpest_lift
from mpo_jax.geometry.beams.survey import MIN_POINTS, centred, has_beams
from mpo_jax.geometry.errors import PartialSweep, UnfitScan
from mpo_jax.geometry.mount import Mount, make_mount
from mpo_jax.geometry.sensors import SENSORS
from mpo_jax.scans.scan import Scan

MAX_GAP = 60  # Degrees.
_NOT_CENTRED = "the points are not centred on a sensor"
_OWN_FRAME = "give single sweeps in the sensor's own frame"


def check_sweep(scan: Scan, mount: Mount | None = None) -> None:
    """Raises `UnfitScan`, with the cause and a remedy, unless the scan can be given a category."""
    mount = mount or Mount()
    if len(scan.xyz) == 0:
        raise PartialSweep(f"{scan.source}: has no returns; check the sensor and the export")
    xyz = centred(scan.xyz, mount)
    picks = (_spread() * len(xyz)).astype(np.intp)
    picked = np.stack([axis[picks] for axis in xyz.T]).T if len(xyz) > SAMPLE else xyz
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
    (x,), (y,) = quantiles(sample.x, 0.5), quantiles(sample.y, 0.5)
    near_edge, middle = quantiles(sample.flat, 0.1, 0.5)
    lopsided = np.hypot(x, y) > 0.4 * middle
    bottom, low, top = quantiles(level.elevations(), 0.02, 0.1, 0.98)
    grounded = low > -6 and abs(level.ground()) < 0.35
    aloft = top < -5 or bottom > 2
    if bottom < -50 and top > 50 and (remedy := _turn_upright(level)):
        return f"lies on its side, with z not up; give {remedy}"
    if not (lopsided or grounded or aloft or middle > 15):
        return None
    if top > -15 and (has_beams(sample) or has_beams(level)):
        return None
    if lopsided:
        return f"{_NOT_CENTRED}, or cover only one side of it; {_OWN_FRAME}, uncropped"
    if grounded:
        return f"{_NOT_CENTRED}: their origin is on the ground; give the sensor's --height=METRES"
    if aloft:
        return f"{_NOT_CENTRED}: they all lie above or below their origin; {_OWN_FRAME}"
    # A sweep's nearest points are centimetres apart. A map is thinned to one point a voxel.
    near = xyz[np.hypot(xyz[:, 0], xyz[:, 1]) < near_edge][:100_000]
    if middle > 15 and len(np.unique(np.floor(near / 0.2), axis=0)) > 0.9 * len(near):
        return f"is a thinned map, not one sweep: it shows no beams; {_OWN_FRAME}"
    return None


def _turn_upright(level: Points) -> str | None:
    """The flags to try if beams show far better around another axis than around z."""
    xyz = np.stack([level.x, level.y, level.z], 1)
    scores = {
        turn: sharpest_lift(_points(make_mount(turn).level(xyz)).farther_half())[1]
        for turn in ("0,0,0", "90,0,0", "0,90,0")
    }
    best = max(scores, key=scores.__getitem__)
    if scores[best] < 1.5 * max(scores["0,0,0"], 1.2):
        return None
    return f"--mount={best} or --mount={best.replace('90', '-90')}"


def _widest_gap(points: Points) -> int:
    """Whole degrees of azimuth without a return. The vehicle's own and stray ones do not count."""
    degrees = (points.turns()[points.flat > 0.5] * 360).astype(np.intp) % 360
    seen = np.flatnonzero(np.bincount(degrees) > (len(points) > 4 * SAMPLE))
    return int(np.diff(seen, append=seen[0] + 360).max()) - 1 if len(seen) else 360


def _upside_down(level: Points, mount: Mount) -> bool:
    """Whether a floor lies overhead and none below, or the beams are a known sensor's, mirrored."""
    elevations = level.elevations()
    bottom, top = quantiles(elevations, 0.02, 0.98)
    # With a mount, mirrored beams are what a sensor that hangs upside down really has.
    mirrored = Points(level.x, -level.y, -level.z, level.flat)
    if top > max(16, 3 - bottom) and not mount.turned and _looks_down(mirrored):
        return True
    clear = level.clear()
    elevations = clear.elevations()
    below = _floor_share(clear[np.flatnonzero(elevations < min(bottom / 2, -1))], -1)
    if below > 0.45:
        return False
    above = _floor_share(clear[np.flatnonzero(elevations > max(top / 2, 3))], 1)
    # Parked cars can hide most of a floor under a ceiling, but they return the beams. Sky does not.
    steepest = min(top, -bottom)
    steep = elevations[np.abs(np.abs(elevations) - 0.75 * steepest) < 0.25 * steepest]
    if np.count_nonzero(steep < 0) < 0.8 * np.count_nonzero(steep > 0):
        return above > 0.3 and below < above / 2
    return above > 0.35 and below < (0.08 if top - bottom < 25 else 0.15)


def _looks_down(sample: Points) -> bool:
    """Whether the beams are those of a known sensor that looks much further down than up."""
    far, every = sample.farther_half().elevations(), sample.elevations()
    lopsided = (s for s in SENSORS.values() if s.elevations[0] + s.elevations[-1] < -5)
    return any(lies_on(sensor, far, every) for sensor in lopsided)


def _floor_share(points: Points, side: int) -> float:
    """The share of the points on the best floor above (1) or below (-1), less the share beyond it.

    Any plane cuts through some walls and trees, but only a floor or a ceiling stops the beams.
    """
    if len(points) < 20:
        return 0.0
    picks = (_spread()[:256] * len(points)).astype(np.intp)
    xyz = np.stack([points.x[picks], points.y[picks], side * points.z[picks]])
    a, b, c = xyz[:, :80], xyz[:, 80:160], xyz[:, 160:240]
    u, v = b - a, c - a
    normals = u[[1, 2, 0]] * v[[2, 0, 1]] - u[[2, 0, 1]] * v[[1, 2, 0]]
    upright = normals[2] ** 2 > 0.75 * (normals**2).sum(0)  # Within 30 degrees.
    normals = normals[:, upright] / normals[2, upright]
    heights = (normals * a[:, upright]).sum(0)[:, None]
    beyond, margin = normals.T @ xyz - heights, 0.08 * heights
    votes = (beyond > -margin).sum(1) - 2 * (beyond > margin).sum(1)
    return float(votes[heights[:, 0] > 0].max(initial=0)) / len(picks)


def _points(xyz: np.ndarray) -> Points:
    x, y, z = np.ascontiguousarray(xyz.T)
    return Points(x, y, z, np.hypot(x, y))


@functools.cache
def _spread() -> np.ndarray:
    """Fixed shares in 0..1 to sample at. A stride could fall in step with the beams."""
    return np.random.default_rng(0).random(SAMPLE)
