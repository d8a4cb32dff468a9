"""All that turns a scan into a model's input."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.geometry.beam_table import read_beam_table
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.points import grid
from mpo_jax.geometry.sensors import Sensor, get_sensor

FORMAT = 2
MAX_PIXELS = 1 << 25


@dataclasses.dataclass(frozen=True)
class View:
    """The settings of a projection. Runs and datasets store them.

    Attributes:
      sensor: The sensor of the scans; None to work it out from each scan.
      shape: Rows and columns of the panorama; None for the sensor's own grid.
      elevations: Degrees of the top and bottom row of an even grid that all sensors share; None
        for the sensor's own rows. It has no effect without a shape.
      max_range: The metres that a depth of 1 stands for; None for the sensor's.
      blend_holes: Whether resizing averages "no return" in as 0, as MPO's preprocessing does.
      mount: How the sensor sits on its vehicle.
      adapt: Whether a scan with other beams than `sensor` is put on that sensor's grid. If not,
        it is refused.
      other: The sensor of such scans, if the user has named it.
      intensity_scale: The stored intensity that stands for a reflectance of 1, where a dataset
        has settled it; None to take it from each scan.
      revision: The rules that a model was trained under. Since 2, misses stored at a fixed range
        are dropped, more sensors are recognised, and descriptors put far returns in the NaN bin.
      projection: "beams", which rebuilds the sensor's own; or "points", which takes any cloud, has
        one fixed grid and heeds only the mount.
    """

    sensor: Sensor | None = None
    shape: tuple[int, int] | None = None
    elevations: tuple[float, float] | None = None
    max_range: float | None = None
    blend_holes: bool = False
    mount: Mount = dataclasses.field(default_factory=Mount)
    adapt: bool = False
    other: Sensor | None = None
    intensity_scale: float | None = None
    revision: int = 2
    projection: str = "beams"

    def for_prediction(self, sensor: str = "auto", mount: Mount | None = None) -> "View":
        """The view for new scans, which may come from another sensor or vehicle.

        Scans with the trained beams get the training's preprocessing. Others are put on the
        trained angular grid and range scale, from the profile named here or else from their own
        beams. The training's mount holds unless another is given.
        """
        return dataclasses.replace(
            self, adapt=True, other=_named(sensor), mount=self.mount if mount is None else mount
        )

    @property
    def range_scale(self) -> float:
        """The metres that a depth of 1 stands for, once a dataset has settled that."""
        metres = self.max_range or (self.sensor and self.sensor.max_range)
        assert metres
        return metres

    @property
    def images(self) -> int:
        """How many lie one over the other in a network's input."""
        return 2 if self.projection == "points" else 1

    def input_shape(self, channels: Sequence[str]) -> tuple[int, int, int]:
        """The rows, columns and channels of the image that a network reads."""
        assert self.shape
        rows, columns = self.shape
        return (
            (2 * rows, columns, 3)
            if self.projection == "points"
            else (rows, columns, len(channels))
        )

    def row_elevations(self) -> tuple[float, ...]:
        """The degrees of each row, once a dataset has settled them."""
        assert self.shape
        if self.elevations:
            return tuple(np.linspace(*self.elevations, self.shape[0]).tolist())
        assert self.sensor
        beams = len(self.sensor.elevations)
        centres = (np.arange(self.shape[0]) + 0.5) * beams / self.shape[0] - 0.5
        return tuple(np.interp(centres, np.arange(beams), self.sensor.elevations).tolist())

    def expected(self) -> tuple[Sensor, ...]:
        """The sensors that a scan is compared with first."""
        return tuple(sensor for sensor in (self.sensor, self.other) if sensor)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, with the beam angles themselves, since profiles may be corrected."""
        return {"format": FORMAT, **_retyped(dataclasses.asdict(self), list)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "View":
        """The inverse of `to_dict`."""
        fields = _retyped(stored, tuple)
        if fields.pop("format") > FORMAT:
            raise InputError("these projection settings come from a later release; upgrade mpo-jax")
        for key in ("sensor", "other"):
            fields[key] = fields[key] and Sensor(**fields[key])
        return cls(**{"revision": 1, **fields, "mount": Mount(**fields["mount"])})


def make_view(
    sensor: str | Sensor = "auto",
    shape: Sequence[int] | None = None,
    *,
    elevations: Sequence[float] | None = None,
    max_range: float | None = None,
    blend_holes: bool = False,
    mount: Mount | None = None,
) -> View:
    """A view from config values. `sensor` is "auto", a profile's name or a beam table's path."""
    size = span = None
    if shape is not None and len(shape):
        if len(shape) != 2 or min(shape) < 1 or shape[0] * shape[1] > MAX_PIXELS:
            raise InputError(f"shape {shape}: give rows and columns, up to {MAX_PIXELS:,} pixels")
        size = int(shape[0]), int(shape[1])
    if elevations is not None and len(elevations):
        if len(elevations) != 2 or not 90 >= elevations[0] > elevations[1] >= -90:
            raise InputError(f"elevations {elevations}: give the top, then the bottom, in degrees")
        span = float(elevations[0]), float(elevations[1])
    if max_range is not None and not 0 < max_range < float("inf"):
        raise InputError(f"max_range {max_range}: give a positive number of metres")
    metres = None if max_range is None else float(max_range)
    return View(_named(sensor), size, span, metres, blend_holes, mount or Mount())


def points_view(mount: Mount | None = None) -> View:
    """The view from bare points."""
    shape = grid.LAYERS, grid.SECTORS
    return View(shape=shape, max_range=grid.REACH, mount=mount or Mount(), projection="points")


def _named(sensor: str | Sensor) -> Sensor | None:
    if isinstance(sensor, Sensor):
        return sensor
    if sensor.strip().lower() == "auto":
        return None
    path = Path(sensor).expanduser()
    return read_beam_table(path) if path.suffix or path.is_file() else get_sensor(sensor)


def _retyped(value: Any, sequence: type) -> Any:
    """Nested values, with every list or tuple turned into `sequence`."""
    if isinstance(value, Mapping):
        return {key: _retyped(item, sequence) for key, item in value.items()}
    return sequence(value) if isinstance(value, list | tuple) else value
