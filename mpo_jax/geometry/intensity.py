"""Intensity on a file's scale to reflectance in 0..1."""

import numpy as np

from mpo_jax.arrays import quantiles
from mpo_jax.scans.intensity import COUNTS, WORD, scan_scale
from mpo_jax.scans.scan import Scan


def intensity_limits(scan: Scan, dataset_scale: float | None = None) -> tuple[float, float] | None:
    """The intensities that stand for a reflectance of 0 and of 1; None if the scan has none.

    The format's limits come first, then the scale that was settled for the dataset or the model,
    then the recording's or the scan's own. The dataset's scale holds for scans that are merely
    darker or brighter than the rest, but not for those on another kind of scale, such as fractions
    among bytes.
    """
    if scan.intensity is None or not scan.intensity.any():
        return None
    if scan.intensity_limits:
        return scan.intensity_limits
    if (scale := scan_scale(scan)) is None:
        return None
    if dataset_scale and dataset_scale / 65 < scale < dataset_scale * 5:
        return 0.0, dataset_scale
    return 0.0, scale


def full_scale(intensity: np.ndarray | None, picks: np.ndarray, nominal: float) -> float | None:
    """The intensity for a reflectance of 1 by the scan's peak, as models of format 1 expect it.

    Args:
      intensity: (N,) values as stored.
      picks: Indices of a sample of them.
      nominal: The sensor's own full scale.
    """
    peak = 0.0 if intensity is None else float(np.fmax.reduce(intensity, initial=0))
    if intensity is None or peak == 0:
        return None
    if peak <= 1.5:  # Calibration can push a little past 1.
        scale = 1.0
    elif peak <= 255:
        return nominal if peak <= nominal < 255 else 255.0
    else:
        scale = nominal if peak <= nominal else WORD
    if len(picks) >= 500 and 0 < quantiles(intensity[picks], 0.99)[0] < scale / 16:
        return scale * COUNTS / WORD
    return scale
