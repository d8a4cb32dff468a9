"""Working out a scan's own grid, and which sensor it came from."""

import dataclasses

import numpy as np

from mpo_jax.arrays import quantiles
from mpo_jax.geometry.beams import elevations as beam
from mpo_jax.geometry.beams.azimuths import bunched, count_columns, edge_offset, first_returns
from mpo_jax.geometry.beams.cloud import LOWER_SLOPE, NO_LIFT, Cloud, Lift, PaddedCloud
from mpo_jax.geometry.beams.organized import arrange
from mpo_jax.geometry.beams.tilt import find_tilt
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.sensors import RECOGNISED, SENSORS, Sensor, unlisted_sensor
from mpo_jax.geometry.view import View
from mpo_jax.scans.scan import Grid, Scan

MIN_POINTS = 1000  # Fewer say too little about their sensor, or about a place.
# Points this close to both sides of a cell are under two steps apart, so none is missing.
_CLOSE = 1 / 3


@dataclasses.dataclass(frozen=True, eq=False)
class BeamGrid:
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
      on_beams: Whether the rows are beams that the scan shows. If not, they are made up.
      regular: Whether the columns are firings that the scan shows.
      dual: Whether its firings have two returns that rounding has parted.
    """

    sensor: Sensor | None
    beams: np.ndarray
    columns: int
    lift: Lift = NO_LIFT
    offset: float = 0.0
    across: float = 0.0
    down: float = 0.0
    cells: np.ndarray | None = None
    on_beams: bool = True
    regular: bool = True
    dual: bool = False

    def profile(self) -> Sensor:
        """The profile that the scan fits, or else one made from its beams."""
        return self.sensor or unlisted_sensor("auto", self.beams, self.columns)


def infer_sensor(scan: Scan) -> Sensor:
    """The beams and azimuths of a scan, with the limits of the known sensor that it resembles."""
    grid = survey(scan, View())[1]
    return dataclasses.replace(
        grid.profile(), elevations=tuple(grid.beams.tolist()), azimuths=grid.columns
    )


def survey(scan: Scan, view: View) -> tuple[PaddedCloud, BeamGrid, Mount]:
    """The points along the axes in which their beams show, their grid, and the turn still to make.

    A turned sensor's points may be stored along its own axes or along the vehicle's.
    """
    mount, xyz = view.mount, scan.xyz
    if mount.height and len(xyz):
        # Crisp beams start at the origin, however little of the ground they see.
        crisp = beam.sharpest_lift(PaddedCloud(mount.level(xyz)).sample.farther_half())[1] > 3
        xyz = xyz if crisp else mount.centre(xyz)
    level = PaddedCloud(mount.level(xyz))
    grid = _find_grid(level, scan.grid, view)
    as_level = level, grid, dataclasses.replace(mount, orientation=(0, 0, 0))
    if not mount.turned:
        # A model of revision 1 without a sensor may have learnt from such sweeps on made-up rows.
        is_blurred = (not grid.on_beams or grid.down == 1) and (view.revision > 1 or view.sensor)
        if is_blurred and len(xyz) >= MIN_POINTS and (tilt := find_tilt(level)):
            mount = dataclasses.replace(mount, orientation=tilt)
            own = PaddedCloud(xyz @ mount.rotation().astype(xyz.dtype))
            before, after = (beam.sharpest_lift(c.sample.farther_half())[1] for c in (level, own))
            if after > max(2 * before, beam.MIN_SHARPNESS):
                return own, _find_grid(own, scan.grid, view), mount
        return as_level

    def merit(option: tuple[PaddedCloud, BeamGrid, Mount]) -> tuple[bool, ...]:
        cloud, grid, _ = option
        sharp = len(xyz) >= MIN_POINTS and beam.has_beams(cloud.sample)
        return sharp, grid.sensor in view.expected(), grid.sensor is not None, grid.down < 1

    own = PaddedCloud(xyz)
    return max(as_level, (own, _find_grid(own, scan.grid, view), mount), key=merit)


def _find_grid(cloud: PaddedCloud, stored: Grid | None, view: View) -> BeamGrid:
    """The first that fits: the file's grid, a profile's beams, the scan's own, or made-up rows."""
    expected, few = view.expected(), len(cloud) < MIN_POINTS
    if not len(cloud):
        sensor = expected[0] if expected else SENSORS["hdl32e"]
        return BeamGrid(sensor, np.array(sensor.elevations), sensor.azimuths)
    far = cloud.sample.farther_half()
    if stored is None and expected and (grid := _on_profile(cloud, far, NO_LIFT, view, True)):
        return grid  # The usual case needs no search.
    lift, sharpness = beam.sharpest_lift(far)
    sharp = sharpness >= beam.MIN_SHARPNESS and not few
    lift = lift if sharp else NO_LIFT
    if stored is not None and (arranged := arrange(cloud, stored, lift)):
        return _organized(*arranged, stored, expected, trusted=few and bool(expected))
    if grid := _on_profile(cloud, far, lift, view):
        return grid
    if sharp and (grid := _on_own_beams(cloud, lift, view)):
        return grid
    for sensor in expected:
        if few or beam.fills(sensor, cloud.sample.elevations()):
            # A scanner's rows lie too close to tell apart once its inclinometer has levelled them.
            rows = np.array(sensor.elevations)
            return BeamGrid(sensor, rows, sensor.azimuths, on_beams=beam.is_scanner(sensor))
    return _without_beams(cloud)


def _on_profile(
    cloud: PaddedCloud, far: Cloud, lift: Lift, view: View, only_first: bool = False
) -> BeamGrid | None:
    """The grid of a sensor whose very beams the points lie on. Expected ones come first."""
    distant, every = far.elevations(lift), cloud.sample.clear().elevations(lift)
    expected = view.expected()
    sensors = expected[:1] if only_first else (*expected, *RECOGNISED)
    fits = [sensor for sensor in sensors if beam.lies_on(sensor, distant, every)]
    if not fits:
        return None
    sensor = fits[0]
    if len(fits) > 1 and sensor not in expected:
        # One sensor's beams can be the middle of another's.
        sensor = min(fits, key=lambda s: (round(beam.out_of_view(s, every), 2), len(s.elevations)))
    return _with_columns(cloud, sensor, np.array(sensor.elevations), lift, distant, view)


def _on_own_beams(cloud: PaddedCloud, lift: Lift, view: View) -> BeamGrid | None:
    """The grid of the beams that the scan itself shows."""
    elevations = cloud.elevations(lift)
    # The vehicle's own body is too near for its points to lie on their beams.
    clear = cloud.flat >= min(1.5, quantiles(cloud.sample.flat, 0.5)[0] / 4)
    found = beam.find_beams(elevations[clear])
    if len(found) < 2:
        return None
    wandering = beam.landed(elevations[cloud.picks[clear[cloud.picks]]], found, 1) < 0.85
    if wandering:
        # Within ten degrees of azimuth they are still straight.
        sectors = (cloud.turns() * 36).astype(np.intp)
        fullest = sectors == np.argmax(np.bincount(sectors[clear]))
        if len(local := beam.find_beams(elevations[fullest & clear])) > len(found) / 2:
            found = beam.evened(beam.with_silent_beams(local))
    found = beam.with_silent_beams(found)
    sensor = _resembled(found, view.expected())
    beams = beam.completed(sensor, found) if sensor else found
    distant = cloud.sample.farther_half().elevations(lift)
    grid = _with_columns(cloud, sensor, beams, lift, distant, view)
    return dataclasses.replace(grid, down=1.0) if wandering else grid


def _resembled(beams: np.ndarray, expected: tuple[Sensor, ...]) -> Sensor | None:
    """The sensor that these beams could be from. Expected ones come before the shipped ones."""
    for sensor in expected:
        if beam.resembles(sensor, beams):
            return sensor
    top, bottom = beams[[0, -1]].tolist()

    def misses(sensor: Sensor) -> tuple[float, float]:
        return abs(sensor.elevations[0] - top), abs(sensor.elevations[-1] - bottom)

    # The middle of a wider sensor's view could pass for these beams, so one edge must agree.
    near = (sensor for sensor in RECOGNISED if min(misses(sensor)) < beam.CALIBRATION)
    alike = (sensor for sensor in near if beam.resembles(sensor, beams))
    return min(alike, key=lambda sensor: sum(misses(sensor)), default=None)


def _organized(
    cells: np.ndarray,
    found: np.ndarray,
    columns: int,
    grid: Grid,
    expected: tuple[Sensor, ...],
    trusted: bool,
) -> BeamGrid:
    height = grid.shape[0] * grid.shape[1] // columns
    for sensor in (*expected, *RECOGNISED):
        if len(sensor.elevations) == height and beam.lies_on(sensor, found, found):
            beams = np.array(sensor.elevations)
            rows = np.rint(beam.row_positions(found, beams))
            if np.all(np.diff(rows) > 0):
                if len(found) < height:
                    moves = (
                        rows.astype(np.int32) - np.arange(len(found), dtype=np.int32)
                    ) * columns
                    cells = cells + moves[cells // columns]
                return BeamGrid(sensor, beams, columns, cells=cells)
    alike = expected[0] if trusted else _resembled(found, expected)
    return BeamGrid(alike, found, columns, cells=cells)


def _with_columns(
    cloud: PaddedCloud,
    sensor: Sensor | None,
    beams: np.ndarray,
    lift: Lift,
    distant: np.ndarray,
    view: View,
) -> BeamGrid:
    """Counts the azimuths of the beams that have the most distant returns."""
    # A model of revision 1 may have learnt from half views as whole ones, unless on another sensor.
    as_trained = view.revision < 2 and view.sensor in (None, sensor)
    if sensor and not as_trained and _ends_at_horizon(cloud.sample, sensor, lift):
        beams = beams[beams < 0.1]
    default = sensor.azimuths if sensor else 1024
    edges = np.concatenate([[beams[0] + 1], (beams[1:] + beams[:-1]) / 2, [beams[-1] - 1]])
    counts = -np.diff(np.searchsorted(np.sort(distant), edges))
    bands = []
    for row in np.argsort(-counts, kind="stable")[:3]:
        reach = 0.5 * min(edges[row] - beams[row], beams[row] - edges[row + 1])
        bands.append(_band(cloud, float(beams[row]), float(reach), lift).turns())
        if columns := count_columns(bands[-1], default):
            return _on_firings(sensor, beams, columns, lift, bands[-1])
    firings = first_returns(bands[0])
    columns = count_columns(firings, default, regular=0.7)
    if columns and view.revision > 1:
        return _on_firings(sensor, beams, columns, lift, firings)
    # Azimuths at random fill a row only if each cell expects several of them.
    guess = default if sensor else max(len(bands[-1]) // 3, 16)
    return BeamGrid(sensor, beams, guess, lift, regular=False, dual=bool(columns))


def _on_firings(
    sensor: Sensor | None, beams: np.ndarray, columns: int, lift: Lift, turns: np.ndarray
) -> BeamGrid:
    positions = turns * columns
    across = 1.0 if bunched(positions) else _CLOSE
    return BeamGrid(sensor, beams, columns, lift, edge_offset(positions), across, _CLOSE)


def _ends_at_horizon(sample: Cloud, sensor: Sensor, lift: Lift) -> bool:
    """Whether this is the lower half of an Ouster: things stand in view, all cut off level."""
    if not sensor.name.startswith(("os0-", "os1-", "os2-")):
        return False
    clear = sample.clear()
    if not -2 < clear.elevations(lift).max(initial=-90) < 0.5:
        return False
    return bool(np.mean(clear.z > sample.ground() / 2) > 0.01)


def _band(points: Cloud, elevation: float, reach: float, lift: Lift) -> Cloud:
    """The points within `reach` degrees of an elevation, found without an arctangent."""
    low, high = np.tan(np.radians(np.clip([elevation - reach, elevation + reach], -89.9, 89.9)))
    start = lift[0] if low > LOWER_SLOPE else lift[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = (points.z - start if start else points.z) / points.flat
    return points[np.flatnonzero((slopes > float(low)) & (slopes < float(high)))]


def _without_beams(points: Cloud) -> BeamGrid:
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
    return BeamGrid(
        None, np.linspace(top, top - span, rows), columns, across=1.0, down=1.0, on_beams=False
    )
