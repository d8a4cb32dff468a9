"""Scans to panoramas."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from mpo_jax.geometry.beams import project as beams
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.points import project as points
from mpo_jax.geometry.sensors import Sensor
from mpo_jax.geometry.view import View, make_view
from mpo_jax.scans.read import as_scan
from mpo_jax.scans.scan import Scan

MPO_SENSORS = ("hdl32e", "focus3d")


def project(
    scan: Scan | np.ndarray,
    sensor: str | Sensor = "auto",
    shape: Sequence[int] | None = None,
    *,
    elevations: Sequence[float] | None = None,
    max_range: float | None = None,
    blend_holes: bool | None = None,
    mount: Mount | None = None,
) -> Panorama:
    """The panorama of a scan, or of an (N, 3) or (N, 4) array of points.

    Args:
      scan: One sweep.
      sensor: "auto", a profile's name or a beam table's path. A scan from another sensor is put
        on this one's rows from its own beams.
      shape: Rows and columns; None for the sensor's own grid.
      elevations: Degrees of the top and bottom row; None for the sensor's.
      max_range: The metres that a depth of 1 stands for; None for the sensor's.
      blend_holes: Whether resizing averages "no return" in as 0. By default it does if one of
        MPO's two sensors is named, which gives MPO's preprocessing.
      mount: How the sensor sits on its vehicle.
    """
    view = make_view(sensor, shape, elevations=elevations, max_range=max_range, mount=mount)
    if blend_holes is None:
        blend_holes = view.sensor is not None and view.sensor.name in MPO_SENSORS
    view = dataclasses.replace(view, blend_holes=blend_holes, adapt=True)
    return to_panorama(as_scan(scan), view)


def to_panorama(scan: Scan, view: View, check: bool = False) -> Panorama:
    """The panorama of a scan under a view, as NumPy arrays. Threads may call it side by side.

    With `check`, a scan that the view's projection cannot render raises `UnfitScan`, with the
    cause and a remedy.
    """
    if view.projection == "points":
        return points.to_panorama(scan, view.mount, check)
    return beams.to_panorama(scan, view, check)


def common_view(view: View, scans: Iterable[Scan]) -> View:
    """Fills in what all scans of a dataset must share, from a sample of them."""
    return beams.common_view(view, scans)
