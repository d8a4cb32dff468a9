"""The errors of scans that get no category."""

import numpy as np

from mpo_jax.arrays import quantiles, spread
from mpo_jax.errors import InputError


class UnfitScan(InputError):
    """A scan that reads, but for which a category would be a guess."""


class PartialSweep(UnfitScan):
    """Too little of a turn, as the first and last sweeps of a recording usually are."""


def wrong_unit_or_origin(xyz: np.ndarray) -> str | None:
    """The cause and a remedy, if (N, 3) points lie too far away for a sweep in metres."""
    sample = spread(xyz, 1000).astype(float)
    ranges = np.linalg.norm(sample, axis=1)
    if (middle := quantiles(ranges, 0.5)[0]) <= 200:
        return None
    if np.linalg.norm(sample.mean(axis=0)) > 0.98 * ranges.mean():
        return (
            f"the points are not centred on a sensor: they lie {middle:,.0f} m away, as on a map; "
            "give single sweeps in the frame of the sensor or its vehicle"
        )
    return (
        f"its median range is {middle:,.0f}, so it seems to be in millimetres or centimetres; "
        "give --units, or convert it to metres"
    )
