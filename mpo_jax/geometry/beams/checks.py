"""Whether a scan is one upright, full turn of a spinning LiDAR, in metres and in its own frame.

One test decides most of it: did the points land on the beams, and did they fill them? The rest of
this file names the cause, or looks for what that test cannot see: the unit, a gap, and which way
is up.
"""

import numpy as np
from numpy.typing import ArrayLike

from mpo_jax.arrays import quantiles, shares, spread
from mpo_jax.geometry.beams.cloud import SAMPLE, Cloud, PaddedCloud
from mpo_jax.geometry.beams.elevations import is_scanner, landed, lies_on, sharpest_lift
from mpo_jax.geometry.beams.survey import MIN_POINTS, BeamGrid
from mpo_jax.geometry.errors import PartialSweep, UnfitScan, wrong_unit_or_origin
from mpo_jax.geometry.misses import find_misses
from mpo_jax.geometry.mount import Mount, make_mount
from mpo_jax.geometry.sensors import RECOGNISED
from mpo_jax.scans.scan import Scan

MAX_GAP = 60  # Degrees.
MIN_LANDED = 0.8  # The share of points on a beam: near 1 as recorded, and 0.5 at random.
MIN_FILLED = 0.65  # Real sweeps in snow or fog reach 0.8, and half of the points 0.5.
_NOT_CENTRED = "the points are not centred on a sensor"
_AS_RECORDED = "give sweeps as the sensor records them, or use a model on bare points"
_NO_BEAMS = (
    "shows no beams: it is from a sensor without them, or was merged, thinned, tilted or moved "
    f"from its origin; {_AS_RECORDED}"
)
_RETRAIN = "which this model's release misread; train the model again"


def check_units_and_turn(scan: Scan) -> None:
    """The checks that guess nothing, for scans whose sensor and frame are known."""
    check_scale(scan)
    _check_turn(scan.source, Cloud(*spread(scan.xyz, SAMPLE).T), scan.xyz)


def check_scale(scan: Scan, refuse_misses: bool = False) -> None:
    """Refuses what is not worth a survey: too few points, another unit, or map coordinates."""
    if len(scan.xyz) == 0:
        raise PartialSweep(f"{scan.source}: has no returns; check the sensor and the export")
    sample = Cloud(*spread(scan.xyz, MIN_POINTS).T)
    middle, far = quantiles(sample.ranges(), 0.5, 0.9)
    kind = UnfitScan
    if refuse_misses and find_misses(scan.xyz) is not None:
        cause = f"stores its misses as points at {sample.ranges().max():.0f} m, {_RETRAIN}"
    elif middle > 200:
        cause = str(wrong_unit_or_origin(scan.xyz))
    elif len(scan.xyz) < MIN_POINTS:
        # The last few packets of a recording are both too few and part of a turn.
        kind = PartialSweep if _widest_gap(sample) > MAX_GAP else UnfitScan
        cause = (
            f"has {len(scan.xyz):,} returns, too few for a category; "
            f"give a whole sweep, with at least {MIN_POINTS:,}"
        )
    elif far < 0.5:
        cause = "nearly all returns are within 0.5 m; uncover the sensor, or convert to metres"
    else:
        return
    raise kind(f"{scan.source}: {cause}")


def check_sweep(
    source: str, cloud: PaddedCloud, grid: BeamGrid, mount: Mount, turned: bool, probes: ArrayLike
) -> None:
    """Raises `UnfitScan`, with the cause and a remedy, unless the grid shows the place truly.

    Args:
      source: What messages call the scan.
      cloud: Its points, as `survey` gives them.
      grid: Their grid.
      mount: The turn that makes them level.
      turned: Whether the user has given an orientation.
      probes: The ranges in some cells and their neighbours, from `raster.render`.
    """
    sample = cloud.sample
    level = Cloud(*mount.level(sample.xyz()).T) if mount.turned else sample
    share = _share_landed(sample, grid)
    if (share < MIN_LANDED or not grid.on_beams) and (cause := _off_beams(level, grid)):
        raise UnfitScan(f"{source}: {cause}")
    if not (grid.regular or grid.sensor):
        raise UnfitScan(f"{source}: {_NO_BEAMS}")
    _check_turn(source, sample, cloud.planes[:3, : len(cloud)].T)
    if cause := _wrong_way_up(level, turned) or _unfilled(np.asarray(probes), grid, share):
        raise UnfitScan(f"{source}: {cause}")


def _check_turn(source: str, sample: Cloud, xyz: np.ndarray) -> None:
    # The sample may miss a thin part, such as open water, so all the points have the last word.
    if _widest_gap(sample) > MAX_GAP and (gap := _widest_gap(Cloud(*xyz.T))) > MAX_GAP:
        raise PartialSweep(
            f"{source}: covers {360 - gap} degrees, not a full turn; "
            f"give an uncropped sweep with no gap of over {MAX_GAP} degrees"
        )


def _share_landed(sample: Cloud, grid: BeamGrid) -> float:
    if grid.cells is not None or (grid.sensor and is_scanner(grid.sensor)):
        return 1.0
    elevations = np.sort(sample.elevations(grid.lift)[sample.flat > 1])  # Sorted is quicker.
    share = landed(elevations, grid.beams)
    # Perfectly crisp beams may have been put on the rows of a sensor that is only similar.
    return 1.0 if share < MIN_LANDED and sharpest_lift(sample)[1] > 30 else share


def _unfilled(probes: np.ndarray, grid: BeamGrid, share_landed: float) -> str | None:
    """Looks at how often a return lies beside another. Near a sensor, it nearly always does."""
    # Where firings are closer than 1.5 cm, merely rounding the coordinates leaves holes.
    judged = np.flatnonzero(probes[0] > grid.columns * 0.015 / (2 * np.pi))
    judged = judged if len(judged) >= 100 else np.flatnonzero(probes[0])
    ranges, right, below = probes.take(judged, axis=1)
    if len(ranges) < 30:
        return f"its points fill under 2% of its beams; {_AS_RECORDED}"
    followed, third = right[np.argsort(ranges)] > 0, len(ranges) // 3
    near, far = followed[:third].mean(), followed[-third:].mean()
    if share_landed < MIN_LANDED or grid.down == 1:
        # De-skewing at town speeds blurs the beams, but leaves each whole and beside the next.
        if share_landed > 0.6 and near > 0.85 and np.mean(below > 0) > 0.55:
            return None
        return (
            "its points stray from its beams, as after de-skewing, a voxel filter or a shift of "
            f"the origin; {_AS_RECORDED}"
        )
    if near >= MIN_FILLED:
        return None
    if grid.dual:
        return f"has dual returns with rounded coordinates, {_RETRAIN}"
    how = "near the sensor, as by a voxel filter" if far > near + 0.2 else "by a filter or sampling"
    return f"is thinned {how}: its points fill {near:.0%} of their beams; {_AS_RECORDED}"


def _off_beams(level: Cloud, grid: BeamGrid) -> str | None:
    """Why the points miss the beams; None if they show beams that motion may have blurred."""
    bottom, steep, top = quantiles(level.elevations(), 0.02, 0.1, 0.98)
    if bottom < -50 and top > 50 and (turn := _sharper_turn(level, "90,0,0", "0,90,0")):
        other = turn.replace("90", "-90")
        return f"lies on its side, with z not up; give --mount={turn} or --mount={other}"
    if _sharper_turn(level, "180,0,0"):
        return "is upside down, by its beams; give --mount=180,0,0"
    if not grid.on_beams and _is_noise(level):
        return "shows neither beams nor surfaces, like random noise; check the file and its format"
    if top < -5 or bottom > 10:
        return f"{_NOT_CENTRED}: they all lie above or below their origin; {_AS_RECORDED}"
    (x,), (y,), (middle,) = (quantiles(axis, 0.5) for axis in (level.x, level.y, level.flat))
    if steep > -6 and quantiles(level.z[level.flat <= middle], 0.1)[0] > -0.4:
        return f"{_NOT_CENTRED}: their origin is on the ground; give the sensor's --height=METRES"
    limit = MAX_GAP if grid.on_beams else 180  # Part of a turn is lopsided too.
    if (aside := np.hypot(x, y)) > 0.4 * middle and _widest_gap(level) < limit:
        return f"{_NOT_CENTRED}: their middle is {aside:.0f} m from their origin; {_AS_RECORDED}"
    return None if grid.on_beams else _NO_BEAMS


def _wrong_way_up(level: Cloud, turned: bool) -> str | None:
    bottom, top = quantiles(level.elevations(), 0.02, 0.98)
    if bottom > 0:
        return "has only upward beams, as if the file were cut short; give a whole sweep"
    if _upside_down(level, bottom, top, turned):
        remedy = "correct --mount" if turned else "if the sensor is, give --mount=180,0,0"
        return f"is upside down, with the ground overhead; {remedy}"
    return None


def _sharper_turn(level: Cloud, *turns: str) -> str | None:
    """The orientation under which beams show far better than they do now, if there is one."""

    def sharpness(turn: str) -> float:
        return sharpest_lift(Cloud(*make_mount(turn).level(level.xyz()).T).farther_half())[1]

    best = max(turns, key=sharpness)
    return best if sharpness(best) > 1.5 * max(sharpness("0,0,0"), 1.2) else None


def _is_noise(level: Cloud) -> bool:
    """Whether no layer is crowded, as the ground is, and like directions have unlike ranges."""
    low, high = quantiles(level.z, 0.02, 0.98)
    fullest_layer = np.histogram(level.z, 20, (low, high))[0].max() / len(level)
    ranges = level.ranges()[np.argsort(level.elevations() // 4 + level.turns())]
    return fullest_layer < 0.11 and np.median(np.abs(np.diff(ranges)) / ranges[1:]) > 0.15


def _widest_gap(points: Cloud) -> int:
    """Whole degrees of azimuth without a return. The vehicle's own and stray ones do not count."""
    degrees = (points.turns()[points.flat > 0.5] * 360).astype(np.intp) % 360
    seen = np.flatnonzero(np.bincount(degrees) > (len(points) > 4 * SAMPLE))
    return int(np.diff(seen, append=seen[0] + 360).max()) - 1 if len(seen) else 360


def _upside_down(level: Cloud, bottom: float, top: float, turned: bool) -> bool:
    """Whether a floor lies overhead and none below, or the beams are a known sensor's, mirrored."""
    # With a mount, mirrored beams are what a sensor that hangs upside down really has.
    mirrored = Cloud(level.x, -level.y, -level.z, level.flat)
    if top > max(16, 3 - bottom) and not turned and _looks_down(mirrored):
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


def _looks_down(sample: Cloud) -> bool:
    """Whether the beams are those of a known sensor that looks much further down than up."""
    far, every = sample.farther_half().elevations(), sample.elevations()
    lopsided = (s for s in RECOGNISED if s.elevations[0] + s.elevations[-1] < -5)
    return any(lies_on(sensor, far, every) for sensor in lopsided)


def _floor_share(points: Cloud, side: int) -> float:
    """The share of the points on the best floor above (1) or below (-1), less the share beyond it.

    Any plane cuts through some walls and trees, but only a floor or a ceiling stops the beams.
    """
    if len(points) < 20:
        return 0.0
    picks = (shares(256) * len(points)).astype(np.intp)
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
