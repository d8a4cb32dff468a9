"""A scan's way through the beam projection."""

import dataclasses
import functools
import statistics
from collections.abc import Iterable

import jax
import numpy as np

from mpo_jax.arrays import aligned_empty, capacity
from mpo_jax.errors import InputError
from mpo_jax.geometry.beams import checks, raster
from mpo_jax.geometry.beams.cloud import CHUNK, PaddedCloud
from mpo_jax.geometry.beams.pixels import Pixels, place_pixels
from mpo_jax.geometry.beams.survey import BeamGrid, survey
from mpo_jax.geometry.intensity import full_scale, intensity_limits
from mpo_jax.geometry.misses import without_misses
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.sensors import row_edges, row_positions
from mpo_jax.geometry.view import MAX_PIXELS, View
from mpo_jax.scans.frames import as_published
from mpo_jax.scans.scan import Scan


def to_panorama(scan: Scan, view: View, check: bool) -> Panorama:
    """The panorama of one sweep. With `check`, `UnfitScan` refuses any other cloud."""
    points = len(scan.xyz)
    scan = without_misses(scan) if view.revision > 1 else as_published(scan)
    if check:
        checks.check_scale(scan, refuse_misses=view.revision < 2)
    cloud, grid, mount = survey(scan, view)
    if len(grid.beams) * grid.columns > 4 * MAX_PIXELS:
        raise InputError(
            f"{scan.source}: its grid of {len(grid.beams):,} x {grid.columns:,} is past the "
            f"limit of {4 * MAX_PIXELS:,} cells; export the scan at a lower resolution"
        )
    sensor = grid.profile()
    max_range = view.max_range or (view.sensor or sensor).max_range
    intensity, scale = _intensity(scan, view, cloud.picks, sensor.intensity_max)
    pixels = place_pixels(grid, view, mount)
    limits = sensor.min_range, max_range, scale or 1.0
    rendered, kept, probes = _render(cloud, intensity, grid, pixels, mount, view, limits)
    if check:  # JAX works in the background until the probes are read.
        checks.check_sweep(scan.source, cloud, grid, mount, view.mount.turned, probes)
    _check_sensor(scan.source, grid, view)
    images = [np.asarray(image) for image in rendered]
    depth, reflectance, blocked = images if view.shape else (pixels.pick(i, grid) for i in images)
    depth = depth * pixels.in_view
    return Panorama(
        depth=depth,
        reflectance=reflectance * pixels.in_view if scale else None,
        mask=depth > 0,
        observed=(pixels.in_view & ~blocked) | (depth > 0),
        elevations=pixels.elevations.astype(np.float32),
        max_range=max_range,
        dropped=points - int(np.asarray(kept)),
        far_returns=view.revision < 2,
    )


def common_view(view: View, scans: Iterable[Scan]) -> View:
    """Fills in one angular grid and one range scale for a dataset, from a sample of its scans.

    A mix of sensors gets the median of their top edges and of their bottom edges, and the
    shortest of their ranges, past which depth would tell the sensors apart.
    """
    kinds: dict[object, tuple[float, float, float]] = {}
    if view.sensor and not view.mount.turned:
        kinds[None] = view.sensor.elevations[0], view.sensor.elevations[-1], view.sensor.max_range
    else:
        for scan in scans:
            _, grid, mount = survey(scan, view)
            top, bottom = mount.upright(grid.beams)[[0, -1]].tolist()
            kind = grid.sensor or (round(top / 5), round(bottom / 5))
            kinds.setdefault(kind, (top, bottom, grid.profile().max_range))
    if not kinds:
        raise InputError("there are no scans to work out the sensor from; set data.sensor")
    tops, bottoms, ranges = zip(*kinds.values(), strict=True)
    span = statistics.median(tops), statistics.median(bottoms)
    return dataclasses.replace(
        view,
        elevations=view.elevations or (span if view.shape else None),
        max_range=view.max_range or min(ranges),
    )


def _check_sensor(source: str, grid: BeamGrid, view: View) -> None:
    if view.sensor and not view.adapt and grid.sensor != view.sensor:
        like = f", like {grid.sensor.name}'s" if grid.sensor else ""
        raise InputError(
            f"{source}: its points lie on about {len(grid.beams)} rows from "
            f"{grid.beams[0]:+.1f} to {grid.beams[-1]:+.1f} degrees{like}, which are not "
            f"the beams of {view.sensor.name}; set data.sensor or --sensor to its sensor, or auto"
        )


def _intensity(
    scan: Scan, view: View, picks: np.ndarray, nominal: float
) -> tuple[np.ndarray | None, float | None]:
    """The intensities counted from black, and the one that is a reflectance of 1, if any is."""
    if view.revision < 2:
        return scan.intensity, full_scale(scan.intensity, picks, nominal)
    if scan.intensity is None or (limits := intensity_limits(scan, view.intensity_scale)) is None:
        return None, None
    low, high = limits
    return (scan.intensity - low if low else scan.intensity), high - low


def _render(
    cloud: PaddedCloud,
    intensity: np.ndarray | None,
    grid: BeamGrid,
    pixels: Pixels,
    mount: Mount,
    view: View,
    limits: tuple[float, float, float],
) -> tuple[tuple[jax.Array, ...], jax.Array, jax.Array]:
    """Packs the arguments of `raster.render`, and starts it."""
    planes = cloud.planes[:, : len(cloud)]
    planes[3] = 0 if intensity is None else intensity
    if mount.body is not None:
        planes[3, mount.on_body(planes[:3].T)] = raster.BODY
    cells = None
    if grid.cells is not None:
        cells = aligned_empty(cloud.planes.shape[1:], np.int32)  # The padding's are never used.
        cells[: len(cloud)] = grid.cells
    edges, row_table = _row_table(tuple(grid.beams.tolist()))
    sizes = -(-len(cloud) // CHUNK), len(grid.beams), grid.columns
    sides = grid.offset, grid.across, grid.down
    up = mount.rotation()[2] if mount.turned else (0, 0, 1)
    parameters = *sizes, *edges, *grid.lift, *sides, *limits, *up, *pixels.window
    with jax.enable_x64(True):
        return raster.render(
            cloud.planes,
            cells,
            np.array(parameters, np.float32),
            row_table,
            view.shape and (pixels.row, pixels.column),
            size=capacity(len(grid.beams) * grid.columns, 4),  # All of it is filled.
            blend_holes=view.blend_holes,
        )


@functools.lru_cache(maxsize=16)
def _row_table(elevations: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The view's edges as z / (|z| + horizontal distance), and the rows at even steps between."""
    beams = np.array(elevations)
    top, bottom = row_edges(beams)
    sines, cosines = np.sin(np.radians([top, bottom])), np.cos(np.radians([top, bottom]))
    edges = sines / (np.abs(sines) + cosines.clip(-0.5 * np.abs(sines)))
    steps = np.linspace(edges[0], edges[1], raster.TABLE)
    degrees = np.degrees(np.arctan2(steps, 1 - np.abs(steps))).clip(bottom, top)
    return edges, row_positions(degrees, beams).astype(np.float32)
