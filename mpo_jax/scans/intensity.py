"""Estimates the scale of intensities whose format does not define one."""

import statistics
from collections.abc import Iterable

import numpy as np

from mpo_jax.scans.scan import Scan

_WORD = 65535.0
# Photon counts, such as an Ouster's signal, are stored in 16 bits but seldom pass this many.
_COUNTS = 1024.0
_SAMPLE = 4096


def estimate_scale(intensity: np.ndarray | None) -> float | None:
    """The intensity that stands for a reflectance of 1, or None if all are 0 or missing.

    Drivers and converters rescale freely, so the values decide. They choose among the scales in
    use: fractions, bytes, photon counts, 16-bit words, and counts divided by 65,535. The brightest
    5% have no say, so that retroreflectors change nothing.
    """
    if intensity is None:
        return None
    # An odd step does not fall in with the beams, whose number is even.
    sample = intensity[:: len(intensity) // _SAMPLE | 1]
    if not len(sample := np.sort(sample[sample > 0])):
        return None
    bright = sample[int(0.95 * (len(sample) - 1))]
    if bright <= 1.5:  # Calibration can push a little past 1.
        if sample[0] == 1 and sample[-1] > 1:  # Dark bytes.
            return 255.0
        return _COUNTS / _WORD if bright < 2 * _COUNTS / _WORD else 1.0
    if bright <= 255:
        return 255.0
    return _COUNTS if bright < 4 * _COUNTS else _WORD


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
