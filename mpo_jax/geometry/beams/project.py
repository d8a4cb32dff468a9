"""A scan's way through the beam projection, from top to bottom."""

import dataclasses
import functools
import statistics
from collections.abc import Callable, Iterable

import jax
import numpy as np

from mpo_jax.arrays import aligned_empty
from mpo_jax.errors import InputError
from mpo_jax.geometry.beams import raster
from mpo_jax.geometry.beams.checks import check_sweep
from mpo_jax.geometry.beams.cloud import CHUNK, Cloud, capacity
from mpo_jax.geometry.beams.sampling import Sampling, plan_sampling
from mpo_jax.geometry.beams.survey import Layout, survey_mounted
from mpo_jax.geometry.intensity import full_scale
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.sensors import row_edges, row_positions
from mpo_jax.geometry.view import MAX_PIXELS, View
from mpo_jax.scans.scan import Scan


def to_panorama(scan: Scan, view: View, check: bool) -> Panorama:
    """The panorama of one sweep."""
    if check and len(scan.xyz) > 300_000:
        check_sweep(scan, view.mount)
        check = False
    try:
        finish = start_panorama(scan, view)
    finally:  # The check runs while JAX projects, and its refusal comes before any other.
        if check:
            check_sweep(scan, view.mount)
    return finish()


def start_panorama(scan: Scan, view: View) -> Callable[[], Panorama]:
    """Sets JAX to work in the background, and returns a function that waits for the panorama."""
    cloud, layout, mount = survey_mounted(scan, view.mount, view.expected())
    _check_layout(scan, layout, view)
    sensor = layout.profile()
    max_range = view.max_range or (view.sensor or sensor).max_range
    sampling = plan_sampling(layout, view, mount)
    scale = full_scale(scan.intensity, cloud.picks, sensor.intensity_max)
    _add_intensity(cloud, scan.intensity, mount)
    scales = sensor.min_range, max_range, scale or 1.0
    with jax.enable_x64(True):
        rendered, kept = raster.render(
            cloud.planes,
            _padded_cells(cloud, layout),
            _settings(cloud, layout, sampling, mount, scales),
            _row_table(tuple(layout.beams.tolist()))[1],
            view.shape and (sampling.row, sampling.column),
            size=capacity(len(layout.beams) * layout.columns, 4),  # All of it is filled.
            blend_holes=view.blend_holes,
        )

    def finish() -> Panorama:
        images = [np.asarray(image) for image in rendered]
        if view.shape is None:
            images = [sampling.pick(image, layout) for image in images]
        depth, reflectance, blocked = images
        depth = depth * sampling.in_view
        return Panorama(
            depth=depth,
            reflectance=reflectance * sampling.in_view if scale else None,
            mask=depth > 0,
            observed=(sampling.in_view & ~blocked) | (depth > 0),
            elevations=sampling.elevations.astype(np.float32),
            max_range=max_range,
            dropped=len(scan.xyz) - int(np.asarray(kept)),
        )

    return finish


def _check_layout(scan: Scan, layout: Layout, view: View) -> None:
    if len(layout.beams) * layout.columns > 4 * MAX_PIXELS:
        raise InputError(
            f"{scan.source}: its grid of {len(layout.beams):,} x {layout.columns:,} is past the "
            f"limit of {4 * MAX_PIXELS:,} cells; export the scan at a lower resolution"
        )
    if view.sensor and not view.adapt and layout.sensor != view.sensor:
        like = f", like {layout.sensor.name}'s" if layout.sensor else ""
        raise InputError(
            f"{scan.source}: its points lie on about {len(layout.beams)} rows from "
            f"{layout.beams[0]:+.1f} to {layout.beams[-1]:+.1f} degrees{like}, which are not "
            f"the beams of {view.sensor.name}; set data.sensor or --sensor to its sensor, or auto"
        )


def _add_intensity(cloud: Cloud, intensity: np.ndarray | None, mount: Mount) -> None:
    """Writes the cloud's fourth plane, which also marks the vehicle's own points."""
    planes = cloud.planes[:, : len(cloud.points)]
    planes[3] = 0 if intensity is None else intensity
    if mount.body is not None:
        planes[3, mount.on_body(planes[:3].T)] = raster.BODY


def _settings(
    cloud: Cloud, layout: Layout, sampling: Sampling, mount: Mount, scales: tuple[float, ...]
) -> np.ndarray:
    settings = raster.Settings._make(
        [
            -(-len(cloud.points) // CHUNK),
            len(layout.beams),
            layout.columns,
            *_row_table(tuple(layout.beams.tolist()))[0],
            *layout.lift,
            layout.offset,
            layout.across,
            layout.down,
            *scales,
            *(mount.rotation()[2] if mount.turned else (0, 0, 1)),
            *sampling.window,
        ]
    )
    return np.array(settings, np.float32)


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


def _padded_cells(cloud: Cloud, layout: Layout) -> np.ndarray | None:
    if layout.cells is None:
        return None
    cells = aligned_empty(cloud.planes.shape[1:], np.int32)  # The padding's are never used.
    cells[: len(layout.cells)] = layout.cells
    return cells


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
            _, layout, mount = survey_mounted(scan, view.mount, view.expected())
            top, bottom = mount.upright(layout.beams)[[0, -1]].tolist()
            kind = layout.sensor or (round(top / 5), round(bottom / 5))
            kinds.setdefault(kind, (top, bottom, layout.profile().max_range))
    if not kinds:
        raise InputError("there are no scans to work out the sensor from; set data.sensor")
    tops, bottoms, ranges = zip(*kinds.values(), strict=True)
    span = statistics.median(tops), statistics.median(bottoms)
    return dataclasses.replace(
        view,
        elevations=view.elevations or (span if view.shape else None),
        max_range=view.max_range or min(ranges),
    )
