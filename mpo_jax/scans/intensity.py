"""The scale of a scan's intensities: the format's where it has one, else an estimate."""

import dataclasses
import itertools
import statistics
from collections.abc import Iterable, Iterator

import numpy as np

from mpo_jax.scans.scan import Scan

WORD = 65535.0
# Photon counts, such as an Ouster's signal, are stored in 16 bits but seldom pass this many.
COUNTS = 1024.0
_SAMPLE = 4096
_SLIVER = 500  # Returns.


def with_limits(scan: Scan, low: float, high: float) -> Scan:
    """The scan with its format's intensity limits, unless its writer plainly used others."""
    if scan.intensity is None or not len(sample := _sample(scan.intensity)):
        return scan
    if not low < high or _bright(sample) > high + (high - low) / 2:
        return scan
    return dataclasses.replace(scan, intensity_limits=(float(low), float(high)))


def with_leica_limits(scan: Scan, is_pts: bool) -> Scan:
    """PTS defines -2048..2047, but many writers store bytes or fractions in it.

    Text that is exported from such a file keeps that scale, and shows it by its negative values.
    """
    if scan.intensity is None or not len(sample := _sample(scan.intensity)):
        return scan
    is_leica = -2048 <= sample[len(sample) // 20] < -255
    if is_pts:
        is_leica = sample[len(sample) // 100] < -1 or 255 < _bright(sample) <= 2047
    return with_limits(scan, -2048, 2047) if is_leica else scan


def estimate_scale(intensity: np.ndarray | None) -> float | None:
    """The intensity that stands for a reflectance of 1, or None if the values are on no scale.

    Drivers and converters rescale freely, so the values decide. They choose among the scales in
    use: fractions, bytes, photon counts, 16-bit words, and counts divided by 65,535. The brightest
    5% have no say, so that retroreflectors change nothing.
    """
    if intensity is None:
        return None
    sample = _sample(intensity)
    if not len(sample) or sample[len(sample) // 4] < 0:  # Such as decibels.
        return None
    bright = _bright(sample)
    if bright <= 1.5:  # Calibration can push a little past 1.
        if sample[0] == 1 and sample[-1] > 1:  # Dark bytes.
            return 255.0
        return COUNTS / WORD if bright < 2 * COUNTS / WORD else 1.0
    # Dim counts look like bright bytes, so one scale leads into the next without a step.
    if bright > 200:  # There the value itself counts, which must not hang on the points' order.
        bright = _bright(np.sort(intensity[intensity > 0]))
    knots, scales = (255, 510, COUNTS, 4 * COUNTS), (255, COUNTS, COUNTS, 4 * COUNTS)
    return float(np.interp(bright, knots, scales, right=WORD))


def scan_scale(scan: Scan) -> float | None:
    """The scale that the scan's recording settled on, else the estimate from the scan itself."""
    return scan.recording_scale or estimate_scale(scan.intensity)


def settle_scale(scans: Iterable[Scan]) -> float | None:
    """One scale for a dataset or recording, from a sample of its scans: their median estimate.

    None if no scan needs one, for lack of intensity or because its format defines the limits.
    """
    estimates = (scan_scale(scan) for scan in scans if scan.intensity_limits is None)
    scales = [scale for scale in estimates if scale]
    return statistics.median_high(scales) if scales else None


def with_recording_scale(sweeps: Iterable[Scan], opening: Iterable[Scan] | None) -> Iterator[Scan]:
    """The sweeps, all on the scale of the recording's first sweep that is more than a sliver.

    Args:
      sweeps: A stretch of a recording.
      opening: The recording from its start, if the stretch begins later. It is read only if needed.
    """
    scale = None
    for sweep in sweeps:
        if scale is None and sweep.intensity is not None and sweep.intensity_limits is None:
            scale = _first_scale(itertools.chain(itertools.islice(opening or (), 5), [sweep]))
            opening = None  # Which closes it.
        yield dataclasses.replace(sweep, recording_scale=scale)


def _first_scale(sweeps: Iterable[Scan]) -> float | None:
    scales = (scan_scale(sweep) for sweep in sweeps if len(sweep.xyz) >= _SLIVER)
    return next(filter(None, scales), None)


def _sample(intensity: np.ndarray) -> np.ndarray:
    """Some of the values that are not 0, sorted."""
    # An odd step does not fall in with the beams, whose number is even.
    sample = intensity[:: len(intensity) // _SAMPLE | 1]
    return np.sort(sample[np.abs(sample) > 0])


def _bright(sample: np.ndarray) -> float:
    """The 95th percentile of the values that are not far above the 90th."""
    count = np.searchsorted(sample, 4 * abs(sample[int(0.9 * (len(sample) - 1))]), "right")
    return float(sample[int(0.95 * (count - 1))])
