"""Intensity on a file's scale to reflectance in 0..1."""

import numpy as np

from mpo_jax.geometry.cloud import quantiles

WORD = 65535.0
# Photon counts, such as an Ouster's signal, are stored in 16 bits but seldom pass this many.
COUNTS = 1024.0


def full_scale(intensity: np.ndarray | None, picks: np.ndarray, nominal: float) -> float | None:
    """The intensity that stands for a reflectance of 1; None if the scan has no reflectance.

    Drivers and converters rescale freely, so the values decide, not the sensor's name.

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
