"""A sensor's profile, worked out from a scan."""

import numpy as np

from mpo_jax.geometry.sensors import Sensor
from mpo_jax.scans.scan import Scan


def infer_sensor(scan: Scan) -> Sensor:
    """Even rows over the scan's field of view."""
    x, y, z = scan.xyz.T
    top, bottom = np.percentile(np.degrees(np.arctan2(z, np.hypot(x, y))), [99.9, 0.1])
    return Sensor("auto", tuple(np.linspace(top, bottom, 32).tolist()), 512, 0.3, 100.0, 255.0)
