"""Working out a scan's own grid, and which sensor it came from."""

import dataclasses

import numpy as np

from mpo_jax.arrays import quantiles
from mpo_jax.geometry.beams import elevations as beam
from mpo_jax.geometry.beams.azimuths import bunched, count_columns, edge_offset
from mpo_jax.geometry.beams.cloud import LOWER_SLOPE, NO_LIFT, Cloud, Lift, Points, make_cloud
from mpo_jax.geometry.beams.organized import arrange
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.sensors import SENSORS, Sensor, unlisted_sensor
from mpo_jax.scans.scan import Grid, Scan

MIN_POINTS = 1000  # Fewer say too little about their sensor, or about a place.
# Points this close to both sides of a cell are under two steps apart, so none is missing.
_CLOSE = 1 / 3


@dataclasses.dataclass(frozen=True, eq=False)
class Layout:
    """A scan's own grid.

    Attributes:
      sensor: The profile that the scan fits, if any.
      beams: (H,) degrees of each row, highest first.
      columns: How many there are in a turn.
      lift: Where the beams start.
      offset: Columns to add to each point's position.
      across: A cell has been swept if points lie within this share of a cell on both its sides.
      down: The same for points above and below it. 0 leaves every empty cell empty.
      cells: (N,) `row * columns + column` of each point, if the scan is organized.
    """

    sensor: Sensor | None
    beams: np.ndarray
    columns: int
    lift: Lift = NO_LIFT
    offset: float = 0.0
    across: float = 0.0
    down: float = 0.0
    cells: np.ndarray | None = None

    def profile(self) -> Sensor:
        """The profile that the scan fits, or else one made from its beams."""
        return self.sensor or unlisted_sensor("auto", self.beams, self.columns)


def infer_sensor(scan: Scan) -> Sensor:
    """The beams and azimuths of a scan, with the limits of the known sensor that it resembles."""
    layout = survey(make_cloud(scan.xyz), scan.grid)
    return dataclasses.replace(
        layout.profile(), elevations=tuple(layout.beams.tolist()), azimuths=layout.columns
    )


def survey_mounted(
    scan: Scan, mount: Mount, expected: tuple[Sensor, ...]
) -> tuple[Cloud, Layout, Mount]:
    """The points along the axes in which their beams show, and the turn that is still to make."""
    xyz = centred(scan.xyz, mount)
    options = [(make_cloud(mount.level(xyz)), dataclasses.replace(mount, orientation=(0, 0, 0)))]
    if not mount.turned:
        return options[0][0], survey(options[0][0], scan.grid, expected), options[0][1]
    options.append((make_cloud(xyz), mount))

    def merit(option: tuple[Cloud, Layout, Mount]) -> tuple[bool, bool, bool]:
        cloud, layout, _ = option
        sharp = len(xyz) >= MIN_POINTS and has_beams(cloud.sample)
        return sharp, layout.sensor in expected, layout.sensor is not None

    return max(((c, survey(c, scan.grid, expected), left) for c, left in options), key=merit)


def centred(xyz: np.ndarray, mount: Mount) -> np.ndarray:
    """(N, 3) points, moved down by the mount's height if their origin is on the ground."""
    if mount.height is None or len(xyz) == 0:
        return xyz
    sample = make_cloud(mount.level(xyz)).sample
    # Crisp beams start at the origin, however little of the ground they see.
    if sample.ground() < -mount.height / 2 or beam.sharpest_lift(sample.farther_half())[1] > 3:
        return xyz
    return xyz - (mount.height * mount.rotation()[2]).astype(xyz.dtype)


def has_beams(sample: Points) -> bool:
    """Whether the points lie on cones around the z axis, as those of one sweep do."""
    return beam.sharpest_lift(sample.farther_half())[1] >= beam.MIN_SHARPNESS


def survey(cloud: Cloud, grid: Grid | None, expected: tuple[Sensor, ...] = ()) -> Layout:
    """The scan's own grid. The expected sensors are tried before the other known ones."""
    few = len(cloud.points) < MIN_POINTS
    if not len(cloud.points):
        sensor = expected[0] if expected else SENSORS["hdl32e"]
        return Layout(sensor, np.array(sensor.elevations), sensor.azimuths)
    far = cloud.sample.farther_half()
    if grid is None and expected and (layout := _on_profile(cloud, far, NO_LIFT, expected[:1])):
        return layout  # The usual case needs no search.
    known = (*expected, *SENSORS.values())
    lift, sharpness = beam.sharpest_lift(far)
    if sharpness < beam.MIN_SHARPNESS or few:
        lift = NO_LIFT
    if grid is not None and (arranged := arrange(cloud, grid, lift)):
        return _organized(*arranged, grid, known, trusted=few and bool(expected))
    if layout := _on_profile(cloud, far, lift, known):
        return layout
    if sharpness >= beam.MIN_SHARPNESS and (layout := _on_own_beams(cloud, lift, known)):
        return layout
    for sensor in expected:
        if few or beam.fills(sensor, cloud.sample.elevations()):
            return Layout(sensor, np.array(sensor.elevations), sensor.azimuths)
    return _without_beams(cloud.points)


def _on_profile(
    cloud: Cloud, far: Points, lift: Lift, sensors: tuple[Sensor, ...]
) -> Layout | None:
    """The grid of a sensor whose very beams the points lie on."""
    distant, every = far.elevations(lift), cloud.sample.clear().elevations(lift)
    fits = [sensor for sensor in sensors if beam.lies_on(sensor, distant, every)]
    if not fits:
        return None
    sensor = fits[0]
    if len(fits) > 1 and sensor not in sensors[: -len(SENSORS)]:
        # One sensor's beams can be the middle of another's.
        sensor = min(fits, key=lambda s: (round(beam.out_of_view(s, every), 2), len(s.elevations)))
    return _with_columns(cloud, sensor, np.array(sensor.elevations), lift, distant)


def _on_own_beams(cloud: Cloud, lift: Lift, known: tuple[Sensor, ...]) -> Layout | None:
    """The grid of the beams that the scan itself shows."""
    if len(cloud.points) < MIN_POINTS:
        return None
    elevations = cloud.points.elevations(lift)
    # The vehicle's own body is too near for its points to lie on their beams.
    clear = cloud.points.flat >= min(1.5, quantiles(cloud.sample.flat, 0.5)[0] / 4)
    found = beam.find_beams(elevations[clear])
    if len(found) < 2:
        return None
    wandering = beam.wander(elevations[cloud.picks[clear[cloud.picks]]], found)
    if wandering:
        # Within ten degrees of azimuth they are still straight.
        sectors = (cloud.points.turns() * 36).astype(np.intp)
        fullest = sectors == np.argmax(np.bincount(sectors[clear]))
        if len(local := beam.find_beams(elevations[fullest & clear])) > len(found) / 2:
            found = beam.evened(beam.with_silent_beams(local))
    found = beam.with_silent_beams(found)
    sensor = _resembled(found, known)
    beams = beam.completed(sensor, found) if sensor else found
    layout = _with_columns(cloud, sensor, beams, lift, cloud.sample.farther_half().elevations(lift))
    return dataclasses.replace(layout, down=1.0) if wandering else layout


def _resembled(beams: np.ndarray, known: tuple[Sensor, ...]) -> Sensor | None:
    """The sensor that these beams could be from. Expected ones come before the shipped ones."""
    for sensor in known[: -len(SENSORS)]:
        if beam.resembles(sensor, beams):
            return sensor
    top, bottom = beams[[0, -1]].tolist()

    def misses(sensor: Sensor) -> tuple[float, float]:
        return abs(sensor.elevations[0] - top), abs(sensor.elevations[-1] - bottom)

    # The middle of a wider sensor's view could pass for these beams, so one edge must agree.
    near = (sensor for sensor in SENSORS.values() if min(misses(sensor)) < beam.CALIBRATION)
    alike = (sensor for sensor in near if beam.resembles(sensor, beams))
    return min(alike, key=lambda sensor: sum(misses(sensor)), default=None)


def _organized(
    cells: np.ndarray,
    found: np.ndarray,
    columns: int,
    grid: Grid,
    known: tuple[Sensor, ...],
    trusted: bool,
) -> Layout:
    height = grid.shape[0] * grid.shape[1] // columns
    for sensor in known:
        if len(sensor.elevations) == height and beam.lies_on(sensor, found, found):
            beams = np.array(sensor.elevations)
            rows = np.rint(beam.row_positions(found, beams))
            if np.all(np.diff(rows) > 0):
                if len(found) < height:
                    moves = (
                        rows.astype(np.int32) - np.arange(len(found), dtype=np.int32)
                    ) * columns
                    cells = cells + moves[cells // columns]
                return Layout(sensor, beams, columns, cells=cells)
    alike = known[0] if trusted else _resembled(found, known)
    return Layout(alike, found, columns, cells=cells)


def _with_columns(
    cloud: Cloud, sensor: Sensor | None, beams: np.ndarray, lift: Lift, distant: np.ndarray
) -> Layout:
    """Counts the azimuths of the beams that have the most distant returns."""
    usual = sensor.azimuths if sensor else 1024
    edges = np.concatenate([[beams[0] + 1], (beams[1:] + beams[:-1]) / 2, [beams[-1] - 1]])
    counts = -np.diff(np.searchsorted(np.sort(distant), edges))
    for row in np.argsort(-counts, kind="stable")[:3]:
        reach = 0.5 * min(edges[row] - beams[row], beams[row] - edges[row + 1])
        turns = _band(cloud.points, float(beams[row]), float(reach), lift).turns()
        if columns := count_columns(turns, usual):
            positions = turns * columns
            across = 1.0 if bunched(positions) else _CLOSE
            return Layout(sensor, beams, columns, lift, edge_offset(positions), across, _CLOSE)
    # Azimuths at random fill a row only if each cell expects several of them.
    return Layout(sensor, beams, usual if sensor else max(len(turns) // 3, 16), lift)


def _band(points: Points, elevation: float, reach: float, lift: Lift) -> Points:
    """The points within `reach` degrees of an elevation, found without an arctangent."""
    low, high = np.tan(np.radians(np.clip([elevation - reach, elevation + reach], -89.9, 89.9)))
    start = lift[0] if low > LOWER_SLOPE else lift[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = (points.z - start if start else points.z) / points.flat
    return points[np.flatnonzero((slopes > float(low)) & (slopes < float(high)))]


def _without_beams(points: Points) -> Layout:
    """Even cells of about three points each, in the proportions that leave the fewest empty."""
    elevations, turns = points.elevations(), points.turns()
    bottom, top = quantiles(elevations, 0.002, 0.998)
    span = max(top - bottom, 1.0)
    depths = ((top - elevations) / span).clip(0, 1)
    cells = max(len(points) / 3, 64)

    def filled(shape: tuple[int, int]) -> float:
        rows, columns = shape
        index = (depths * (rows - 1) + 0.5).astype(np.int32) * columns
        index += (turns * columns).astype(np.int32) % columns
        return np.count_nonzero(np.bincount(index)) / (rows * columns)

    heights = [max(round(np.sqrt(cells * span / 360 / tall)), 2) for tall in (1, 2, 4, 8)]
    rows, columns = max(((height, int(cells / height)) for height in heights), key=filled)
    return Layout(None, np.linspace(top, top - span, rows), columns, across=1.0, down=1.0)
