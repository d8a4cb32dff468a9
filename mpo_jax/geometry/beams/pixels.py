"""Where each pixel of a panorama lies on the scan's own grid."""

import dataclasses

import numpy as np

from mpo_jax.geometry.beams.elevations import CALIBRATION, is_scanner, same_span
from mpo_jax.geometry.beams.survey import BeamGrid
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.sensors import row_edges, row_positions
from mpo_jax.geometry.view import View

_NO_WINDOW = (2.0, -2.0)


@dataclasses.dataclass(frozen=True, eq=False)
class Pixels:
    """The arrays broadcast to the panorama's shape.

    Attributes:
      elevations: (H,) degrees of the panorama's rows.
      row: Fractional rows of the own grid, float32.
      column: Fractional columns of it, float32.
      in_view: Whether the sensor looks that way.
      window: Sines of the panorama's top and bottom edge, if it may leave points out.
    """

    elevations: np.ndarray
    row: np.ndarray
    column: np.ndarray
    in_view: np.ndarray
    window: tuple[float, float] = _NO_WINDOW

    def pick(self, flat: np.ndarray, grid: BeamGrid) -> np.ndarray:
        """The nearest cells of a flat own grid. Descriptors need measured values, not blends."""
        height, width = len(grid.beams), grid.columns
        image = flat[: height * width].reshape(height, width)
        if self.window == _NO_WINDOW:
            return image
        rows = np.rint(self.row).astype(np.intp).clip(0, height - 1)
        return image[rows, np.rint(self.column).astype(np.intp) % width]


def place_pixels(grid: BeamGrid, view: View, mount: Mount) -> Pixels:
    """Chooses the panorama's rows, and finds its pixels on the own grid."""
    rows = _sensor_rows(grid, view, mount)
    foreign = view.sensor is not None and grid.sensor != view.sensor
    width = view.sensor.azimuths if view.sensor and foreign else grid.columns
    height, width = view.shape or (len(rows), width)
    positions = _centres(len(rows), height)
    shared = view.elevations if view.shape else None
    if shared:
        elevations = np.linspace(*shared, height)
    else:
        elevations = np.interp(positions, np.arange(len(rows)), rows)
    column = _centres(grid.columns, width)[None]
    if not (shared or foreign or mount.turned) and _same_rows(rows, grid.beams):
        if view.blend_holes:  # An ordinary image resize does not wrap.
            column = column.clip(0, grid.columns - 1)
        return Pixels(elevations, positions[:, None], column, np.ones((1, 1), bool))
    looks = elevations[:, None]
    if mount.turned:
        looks, turns = _in_sensor_frame(elevations, width, mount)
        column = (turns * grid.columns - 0.5).astype(np.float32)
    row = row_positions(looks, grid.beams)
    # Rounding must not give a row that lies on a beam a sliver of the next beam's holes.
    row = np.where(np.abs(row - np.rint(row)) < 1e-3, np.rint(row), row)
    in_view = np.isfinite(row)
    top, bottom = row_edges(elevations)
    window = (
        float(np.sin(np.radians(top))) if top < 90 else 1.5,
        float(np.sin(np.radians(bottom))) if bottom > -90 else -1.5,
    )
    return Pixels(elevations, np.where(in_view, row, 0).astype(np.float32), column, in_view, window)


def _sensor_rows(grid: BeamGrid, view: View, mount: Mount) -> np.ndarray:
    """The degrees of the rows that the view's sensor has before any resizing."""
    if view.sensor is None:
        return mount.upright(grid.beams)
    rows = np.array(view.sensor.elevations)
    resizable = view.shape is None or same_span(rows, grid.beams)
    if is_scanner(view.sensor) and grid.sensor == view.sensor and resizable:
        return grid.beams
    return rows


def _same_rows(rows: np.ndarray, beams: np.ndarray) -> bool:
    return len(rows) == len(beams) and np.abs(rows - beams).max() < CALIBRATION


def _centres(cells: int, pixels: int) -> np.ndarray:
    """The centres of `pixels` equal parts of a line of cells, with cell i centred at i."""
    return ((np.arange(pixels) + 0.5) * cells / pixels - 0.5).astype(np.float32)


def _in_sensor_frame(
    elevations: np.ndarray, width: int, mount: Mount
) -> tuple[np.ndarray, np.ndarray]:
    """The elevation and the share of a turn at which the sensor sees each level pixel: (H, W)."""
    up = np.radians(elevations)[:, None]
    around = np.pi - (np.arange(width) + 0.5) * (2 * np.pi / width)
    axes = np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)
    x, y, z = np.tensordot(mount.rotation().T, np.stack(np.broadcast_arrays(*axes)), 1)
    return np.degrees(np.arcsin(z.clip(-1, 1))), 0.5 - np.arctan2(y, x) / (2 * np.pi)
