"""Descriptors by name. JAX is imported only once one is computed."""

from collections.abc import Sequence

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.geometry.panorama import Panorama

CHANNELS = ("depth", "reflectance")

# The bins of one histogram.
_BINS = {
    "spin": 512,
    "lbp": 257,
    "lbp_u4": 199,
    "ltp_ci": 6562,
    "ltp_ni": 6562,
    "lqp_ci": 65537,
    "lqp_ni": 65537,
}
DESCRIPTORS = tuple(_BINS)

# Those that read depth and reflectance together. The 2D-LTP paper reduces them by SVD.
JOINT_DESCRIPTORS = ("ltp_ci", "ltp_ni", "lqp_ci", "lqp_ni")


def describe(name: str, pano: Panorama, channels: Sequence[str] = CHANNELS) -> np.ndarray:
    """A descriptor's histogram of a panorama, which should be on the sensor's own grid.

    Args:
      name: One of `DESCRIPTORS`.
      pano: The panorama.
      channels: The images whose LBP histograms are joined, in this order. The spin image always
        reads depth, and 2D-LTP and 2D-LQP always read both.

    Returns:
      (descriptor_size(name, channels),) counts.
    """
    if needs_reflectance(name, channels) and pano.reflectance is None:
        raise InputError(
            f"{name} needs reflectance, and this scan has no intensity; "
            "use spin, or lbp on the depth channel alone"
        )
    mask = np.asarray(pano.mask, bool)
    groups = [
        [np.asarray(getattr(pano, channel), np.float32) for channel in group]
        for group in _inputs(name, channels)
    ]
    shapes = {mask.shape} | {image.shape for group in groups for image in group}
    if len(shapes) > 1 or mask.ndim != 2 or len(mask) < 3 or not mask.size:
        raise InputError(
            f"{name} needs images and a mask of one shape (rows, columns), with at least 3 rows; "
            f"this panorama has {' and '.join(map(str, sorted(shapes)))}"
        )

    from mpo_jax.descriptors import strips

    if name != "spin":
        if not pano.far_returns:  # Section 3.2: values out of range go in the NaN bin too.
            mask = mask & (np.asarray(pano.depth) != 1)
        return np.concatenate([strips.count_patterns(name, group, mask) for group in groups])
    if pano.elevations is None or len(pano.elevations) != len(mask):
        raise InputError("spin needs the elevation of each row; set the panorama's `elevations`")
    ranges = groups[0][0] * np.float32(pano.max_range)
    return strips.count_spin(ranges, mask, np.asarray(pano.elevations, np.float32))


def descriptor_size(name: str, channels: Sequence[str] = CHANNELS) -> int:
    """How many bins `describe` returns."""
    return len(_inputs(name, channels)) * _BINS[name]


def needs_reflectance(name: str, channels: Sequence[str] = CHANNELS) -> bool:
    """Whether `describe` refuses a scan without intensity."""
    return any("reflectance" in group for group in _inputs(name, channels))


def _inputs(name: str, channels: Sequence[str]) -> list[tuple[str, ...]]:
    """The channels that go into each of a descriptor's histograms."""
    if name not in DESCRIPTORS:
        raise InputError(f"unknown descriptor {name!r}; choose from {', '.join(DESCRIPTORS)}")
    if not channels or not set(channels) <= set(CHANNELS):
        raise InputError(f"channels must be one or both of {CHANNELS}, not {channels!r}")
    if name == "spin":
        return [("depth",)]
    return [CHANNELS] if name in JOINT_DESCRIPTORS else [(channel,) for channel in channels]
