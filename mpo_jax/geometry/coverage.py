"""What a model was trained on, and whether a new panorama is anything like it."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mpo_jax.arrays import quantiles
from mpo_jax.geometry.errors import UnfitScan
from mpo_jax.geometry.panorama import Panorama

MIN_ROWS = 0.6  # Of the fewest rows that a training scan covered.
RANGE_FACTOR = 4.0


@dataclasses.dataclass(frozen=True)
class Coverage:
    """The extremes of the training panoramas.

    Attributes:
      fewest_rows: The smallest share of rows that had returns in over 5% of their columns.
      nearest: The smallest median range, in metres.
      farthest: The largest one.
      needs_reflectance: Whether the model reads that channel.
    """

    fewest_rows: float
    nearest: float
    farthest: float
    needs_reflectance: bool

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Coverage":
        """The inverse of `to_dict`."""
        return cls(**stored)


def measure_coverage(
    depths: Iterable[np.ndarray], max_range: float, needs_reflectance: bool
) -> Coverage:
    """The record of these (H, W) depth images in 0..1, where 0 is no return."""
    rows, medians = zip(*map(_measure, depths), strict=True)
    return Coverage(
        min(rows), min(medians) * max_range, max(medians) * max_range, bool(needs_reflectance)
    )


def check_coverage(panorama: Panorama, coverage: Coverage, source: str = "scan") -> None:
    """Raises `UnfitScan` if the panorama is outside what the model has seen."""
    if coverage.needs_reflectance and panorama.reflectance is None:
        raise UnfitScan(
            f"{source}: has no reflectance, which this model needs; export the scan with its "
            "intensity, or use a model trained on depth alone (data.channels)"
        )
    rows, median = _measure(panorama.depth)
    if rows < MIN_ROWS * coverage.fewest_rows:
        height = len(panorama.depth)
        raise UnfitScan(
            f"{source}: has returns in {rows * height:.0f} of the model's {height} rows, and every "
            f"training scan had {coverage.fewest_rows * height:.0f} or more; check --sensor and "
            "--mount=ROLL,PITCH,YAW, or train on scans from this sensor"
        )
    metres = median * panorama.max_range
    if not coverage.nearest / RANGE_FACTOR <= metres <= coverage.farthest * RANGE_FACTOR:
        raise UnfitScan(
            f"{source}: its median range is {metres:.1f} m, and the training scans' were "
            f"{coverage.nearest:.1f} to {coverage.farthest:.1f} m; check that it is in metres, "
            "mask the vehicle with --body, or train on scans like it"
        )


def _measure(depth: np.ndarray) -> tuple[float, float]:
    """The share of rows covered, and the median depth, from at most about 128 columns."""
    some = np.asarray(depth)[:, :: max(depth.shape[1] // 128, 1)].astype(np.float32)
    hit = some > 0
    rows = np.count_nonzero(hit.sum(1) > 0.05 * hit.shape[1]) / len(hit)
    return float(rows), quantiles(some[hit], 0.5)[0] if hit.any() else 0.0
