"""One sweep of a LiDAR."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    """Where an organized scan's returns lie, in the file's own row and column order.

    Attributes:
      shape: Rows and columns, misses included.
      cells: (N,) int32, `row * columns + column` of each return.
    """

    shape: tuple[int, int]
    cells: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Scan:
    """The returns of one sweep, in the sensor's frame: x forward, y left, z up.

    Attributes:
      xyz: (N, 3) float32 metres; finite, and never 0 0 0. Readers store it column by column.
      intensity: (N,) float32 on the file's own scale, or None.
      grid: The cell of each return if the scan is organized, else None.
      time: Seconds since the Unix epoch, for a sweep of a recording.
      source: What messages call this scan, usually its path.
      intensity_limits: The intensities that stand for a reflectance of 0 and of 1, where the
        format or the user defines them.
      recording_scale: Otherwise, the intensity for a reflectance of 1 that was estimated once for
        the whole recording.
      elapsed: Seconds since the recording's first message, as `start` and `end` count them.
      frame: The ROS frame of `xyz`, where the recording names it.
      position: The sensor's place in metres, in a map, an odometry frame or a pose file.
      latitude: Degrees, WGS 84.
      longitude: Degrees, WGS 84.
      signal: An Ouster cloud's own `intensity` field, where its reflectivity has taken that place.
      to_housing: The 4 x 4 matrix that took an Ouster's cloud from `os_lidar` to `os_sensor`.
    """

    xyz: np.ndarray
    intensity: np.ndarray | None = None
    grid: Grid | None = None
    time: float | None = None
    source: str = "scan"
    intensity_limits: tuple[float, float] | None = None
    recording_scale: float | None = None
    elapsed: float | None = None
    frame: str | None = None
    position: tuple[float, float, float] | None = None
    latitude: float | None = None
    longitude: float | None = None
    signal: np.ndarray | None = None
    to_housing: np.ndarray | None = None

    def take(self, kept: np.ndarray) -> "Scan":
        """The returns that an (N,) bool array keeps."""
        return dataclasses.replace(
            self,
            xyz=self.xyz.T.compress(kept, axis=1).T,
            intensity=None if self.intensity is None else self.intensity[kept],
            signal=None if self.signal is None else self.signal[kept],
            grid=self.grid and Grid(self.grid.shape, self.grid.cells[kept]),
        )
