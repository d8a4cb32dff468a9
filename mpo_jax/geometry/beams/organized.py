"""Bringing an organized scan's grid into a panorama's order."""

import numpy as np

from mpo_jax.geometry.beams.azimuths import edge_offset
from mpo_jax.geometry.beams.cloud import Cloud, Lift, PaddedCloud
from mpo_jax.scans.scan import Grid


def arrange(
    cloud: PaddedCloud, grid: Grid, lift: Lift
) -> tuple[np.ndarray, np.ndarray, int] | None:
    """The cell of each point, the rows' elevations from the top, and the number of columns.

    The file's grid may be transposed, interleaved or staggered, and run either way. The result is
    None if it is not one turn of rows at constant elevations.
    """
    first = grid.cells // grid.shape[1]
    second = grid.cells - first * grid.shape[1]
    readings = [(first, second, *grid.shape), (second, first, *grid.shape[::-1])]
    # The shorter side nearly always holds the beams, so it is tried first.
    for rows, columns, height, width in sorted(readings, key=lambda reading: reading[2]):
        # Any point of each row joins the sample, so that rows with few returns are measured too.
        members, rows = np.full(height, -1, np.int32), rows.astype(np.intp)
        members[rows] = np.arange(len(rows), dtype=np.int32)
        picks = np.concatenate([cloud.picks, members[members >= 0]])
        points = cloud[picks]
        beams = _row_elevations(points, rows[picks], height, lift)
        if beams is None:
            continue
        turn = _column_order(points, rows[picks], columns[picks], beams, width)
        if turn is None:
            continue
        direction, shifts = turn
        order = np.argsort(-beams, kind="stable")[: np.count_nonzero(np.isfinite(beams))]
        starts = np.zeros(height, np.int32)
        starts[order] = np.arange(len(order)) * width
        cells = shifts.take(rows, mode="clip")  # Clipping is quicker than checking.
        cells += direction * columns
        cells -= cells // width * width
        cells += starts.take(rows, mode="clip")
        return cells, beams[order], width
    return None


def _row_elevations(points: Cloud, rows: np.ndarray, height: int, lift: Lift) -> np.ndarray | None:
    """(height,) degrees; NaN for an empty row whose place is unknown."""
    elevations = points.elevations(lift)
    weights = np.minimum(points.ranges(), 30, dtype=float) ** 2
    totals = np.bincount(rows, weights, height)
    seen = np.flatnonzero(totals)
    if len(seen) < 2:
        return None
    beams = np.full(height, np.nan)
    beams[seen] = np.bincount(rows, weights * elevations, height)[seen] / totals[seen]
    scatter = np.sqrt((elevations - beams[rows]) ** 2 @ weights / totals.sum())
    step = np.median(np.diff(np.sort(beams[seen])))
    if scatter > max(0.5, 0.6 * step) or step < 0.005:
        return None
    rising = np.mean(np.diff(beams[seen]) > 0)
    if len(seen) < height and not 0.1 < rising < 0.9:
        slope = (beams[seen[-1]] - beams[seen[0]]) / (seen[-1] - seen[0])
        every = np.arange(height)
        beams = np.interp(every, seen, beams[seen])
        beams += slope * (every - every.clip(seen[0], seen[-1]))
    return beams


def _column_order(
    points: Cloud, rows: np.ndarray, columns: np.ndarray, beams: np.ndarray, width: int
) -> tuple[int, np.ndarray] | None:
    """The direction, 1 or -1, and each row's shift that take file columns to a panorama's."""
    positions = points.turns().astype(float) * width
    # Near the zenith, and near the sensor, a point says little about its azimuth.
    weights = np.minimum(points.flat, 10, dtype=float) ** 2 + 1e-12
    for direction in (1, -1):
        phases = np.exp((2j * np.pi / width) * (positions - direction * columns))
        pull = weights * phases
        sums = np.bincount(rows, pull.real, len(beams)) + 1j * np.bincount(
            rows, pull.imag, len(beams)
        )
        errors = np.abs(np.angle(phases * sums[rows].conj()))
        if errors @ weights > np.radians(1.0) * weights.sum():
            continue
        common = np.angle(sums.sum())
        stagger = np.angle(sums * np.exp(-1j * common)) * (width / (2 * np.pi))
        stagger[(sums == 0) | (np.abs(beams) > 60)] = 0
        if np.mean(np.abs(stagger) > 0.5) < 0.05 and len(beams) > 256:
            stagger[:] = 0  # A scanner's rows are in line; this is noise.
        shifts = common * (width / (2 * np.pi)) + stagger
        return direction, np.floor(shifts + edge_offset(shifts)).astype(np.int32)
    return None
