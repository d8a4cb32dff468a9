"""Finding a scan's beams, and comparing them with a profile's. Angles are degrees."""

import functools

import numpy as np

from mpo_jax.geometry.beams.cloud import LIFTS, Cloud, Lift
from mpo_jax.geometry.sensors import Sensor, row_positions

BIN = 0.01
MIN_SHARPNESS = 1.5
CALIBRATION = 2.5  # How far a unit's outer beams may lie from the nominal ones.


def sharpest_lift(far: Cloud) -> tuple[Lift, float]:
    """The lift under which elevations cluster best, and how well: 1 for a cloud without beams.

    The measure is how many pairs of points share a fortieth of a degree, over how many would if
    each degree's points were spread evenly.
    """
    scores = []
    for lift in LIFTS:
        bins = ((far.elevations(lift) + 90) * 40).astype(np.intp)
        coarse = np.bincount(bins // 40)
        fine = np.bincount(bins, minlength=40 * len(coarse))
        # One cluster proves nothing: all that is level with the origin lies at 0 degrees.
        fullest = int(fine.argmax()) // 40
        nearby = slice(max(fullest - 1, 0), fullest + 2)
        fine.reshape(-1, 40)[nearby] = coarse[nearby] = 0
        scores.append(40 * (fine @ (fine - 1)) / max(int(coarse @ (coarse - 1)), 1))
    best = int(np.argmax(scores))
    return LIFTS[best], float(scores[best])


def has_beams(sample: Cloud) -> bool:
    """Whether the points lie on cones around the z axis, as those of one sweep do."""
    return sharpest_lift(sample.farther_half())[1] >= MIN_SHARPNESS


def lies_on(sensor: Sensor, far: np.ndarray, every: np.ndarray) -> bool:
    """Whether a sample's far elevations lie on the sensor's beams, and all use most of them."""
    closeness, rows = _lookup(sensor.elevations)
    if closeness[_bins(far)].sum() < 0.6 * len(far):
        return False
    counts = np.bincount(rows[_bins(every)], minlength=1)
    if counts[0] >= 0.1 * len(every):  # Out of view.
        return False
    # A sensor with every other beam of this one lies on its beams too.
    hit = np.flatnonzero(counts[1:])
    return len(hit) >= min(0.7 * (hit[-1] - hit[0] + 1), len(every) / 4)


def out_of_view(sensor: Sensor, elevations: np.ndarray) -> float:
    """The share of the elevations that the sensor cannot see."""
    return float(np.mean(_lookup(sensor.elevations)[1][_bins(elevations)] == 0))


def fills(sensor: Sensor, elevations: np.ndarray) -> bool:
    """Whether a cloud without beams has points in nearly all of the sensor's rows."""
    rows = _lookup(sensor.elevations)[1][_bins(elevations)]
    return bool(np.count_nonzero(np.bincount(rows)[1:]) >= 0.8 * len(sensor.elevations))


def find_beams(elevations: np.ndarray) -> np.ndarray:
    """The peaks of the elevations' histogram, highest first."""
    bins = _bins(elevations)
    first = bins.min()
    counts = np.bincount(bins - first).astype(float)
    step = _finest_step(np.sqrt(counts))
    reach = max(step // 4, 1)
    window = reach + 1.0 - np.abs(np.arange(-reach, reach + 1))
    smooth = np.convolve(counts, window)[reach:-reach] / (reach + 1)
    around = np.concatenate([[0], smooth, [0]])
    peaks = np.flatnonzero((smooth >= around[:-2]) & (smooth > around[2:]))
    peaks = peaks[smooth[peaks] >= max(4, 0.01 * smooth.max())]
    taken = np.zeros(len(counts), bool)
    kept = []
    radius = int(0.5 * step)
    for peak in peaks[np.argsort(-smooth[peaks], kind="stable")].tolist():
        if not taken[peak]:
            taken[max(peak - radius, 0) : peak + radius + 1] = True
            kept.append(peak)
    return (np.sort(kept)[::-1] + first) * BIN - 90


def with_silent_beams(beams: np.ndarray) -> np.ndarray:
    """Adds the beams that an even run of beams skips: they had no return."""
    steps = -np.diff(beams)
    rows = np.ones(len(steps))
    if len(steps) > 2:
        usual = (steps[:-2] + steps[2:]) / 2
        even = np.abs(steps[:-2] - steps[2:]) < 0.25 * usual
        rows[1:-1] = np.where(even & (steps[1:-1] > 1.8 * usual), np.rint(steps[1:-1] / usual), 1)
    known = np.concatenate([[0], np.cumsum(rows)])
    return np.interp(np.arange(known[-1] + 1), known, beams)


def landed(elevations: np.ndarray, beams: np.ndarray, outside: float = 0.0) -> float:
    """The share of the points within a quarter of a row of a beam: half, if they lie anywhere.

    Each point above or below the field of view counts as `outside`.
    """
    rows = row_positions(elevations, beams)
    near = np.count_nonzero(np.abs(rows - np.rint(rows)) <= 0.25)
    return (near + outside * np.count_nonzero(np.isnan(rows))) / len(rows) if len(rows) else 1.0


def evened(beams: np.ndarray) -> np.ndarray:
    """Rows as many as the beams, with each step the mean of those around it."""
    padded = np.pad(beams, 2, "reflect", reflect_type="odd")
    return np.convolve(padded, np.ones(5) / 5, "valid")


def resembles(sensor: Sensor, beams: np.ndarray) -> bool:
    """Whether these could be the beams of one unit of that sensor, less some that saw nothing."""
    top, bottom = sensor.elevations[0], sensor.elevations[-1]
    if is_scanner(sensor):
        fine = len(beams) > 128 or beams[0] > 60
        return len(beams) > 32 and (fine or abs(beams[-1] - bottom) < 0.3)
    if not 0.5 <= len(beams) / len(sensor.elevations) <= 1.1:
        return False
    if beams[0] > top + CALIBRATION or beams[-1] < bottom - CALIBRATION:
        return False
    if len(beams) >= len(sensor.elevations) and not same_span(np.array(sensor.elevations), beams):
        return False
    drift = row_positions(beams.clip(bottom, top), np.array(sensor.elevations))
    return bool(np.ptp(drift - np.arange(len(beams))) <= 0.5 + 0.08 * len(beams))


def same_span(beams: np.ndarray, others: np.ndarray) -> bool:
    """Whether two sets of beams have the same top and bottom, but for calibration."""
    return bool(max(abs(beams[0] - others[0]), abs(beams[-1] - others[-1])) < CALIBRATION)


def completed(sensor: Sensor, beams: np.ndarray) -> np.ndarray:
    """Beams that resemble a sensor's, with its outer ones that had no return added."""
    nominal = np.array(sensor.elevations)
    if is_scanner(sensor):
        steps = -np.diff(beams)
        step = steps.sum() / np.rint(steps / np.median(steps)).sum()
        top = beams[0] + step * max(round((nominal[0] - beams[0]) / step), 0)
        bottom = beams[-1] - step * max(round((beams[-1] - nominal[-1]) / step), 0)
        return np.linspace(top, bottom, round((top - bottom) / step) + 1)
    # Beams that were missed in between must not turn up as empty rows at an end.
    spare_above = int(np.count_nonzero(nominal > beams[0] + 0.1))
    room = spare_above + int(np.count_nonzero(nominal < beams[-1] - 0.1))
    missing = min(len(nominal) - len(beams), room)
    if missing <= 0:
        return beams
    start = round(missing * spare_above / room)
    end = len(nominal) - (missing - start)
    above = nominal[:start] - nominal[start] + beams[0]
    return np.concatenate([above, beams, nominal[end:] - nominal[end - 1] + beams[-1]])


def is_scanner(sensor: Sensor) -> bool:
    """Whether the rows come from one swept beam, so that the user chooses how many there are."""
    return len(sensor.elevations) > 256


def _bins(elevations: np.ndarray) -> np.ndarray:
    return (elevations * (1 / BIN) + (90 / BIN + 0.5)).astype(np.intp)


@functools.lru_cache(maxsize=64)
def _lookup(beams: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """For each bin: 1 on a beam to -1 between two, and its row from 1. Both are 0 out of view."""
    rows = row_positions(np.arange(180 / BIN + 1) * BIN - 90, np.array(beams))
    closeness = np.nan_to_num(np.cos(2 * np.pi * rows.astype(np.float32)))
    return closeness, np.nan_to_num(np.rint(rows) + 1).astype(np.intp)


def _finest_step(counts: np.ndarray) -> int:
    """Bins between the closest-set beams: the first strong rise of the autocorrelation."""
    size = 1 << (2 * len(counts)).bit_length()
    echo = np.fft.irfft(np.abs(np.fft.rfft(counts, size)) ** 2)[: min(len(counts), 1200) + 1]
    rise = echo - np.minimum.accumulate(echo)
    strong = np.flatnonzero((rise[:-1] >= 0.3 * rise.max()) & (rise[:-1] >= rise[1:]))
    return max(int(strong[0]), 4) if len(strong) else 4
