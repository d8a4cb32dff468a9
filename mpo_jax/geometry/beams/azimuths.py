"""How many columns a scan has, and where their edges fall."""

import numpy as np

from mpo_jax.arrays import quantiles

MAX_COLUMNS = 1 << 15
_OUSTER_MODES = (512, 1024, 2048, 4096)


def count_columns(turns: np.ndarray, usual: int, regular: float = 0.35) -> int | None:
    """Firings in a full turn, from one beam's azimuths in 0..1.

    The result is None unless the share `regular` of the gaps between them are one step long.
    """
    gaps = np.diff(np.sort(turns))
    gaps = gaps[gaps > 1 / MAX_COLUMNS]  # Two returns of one firing are no step.
    if len(gaps) < 24:
        return None
    # Missed returns make some gaps a multiple of the step, so the median may be too long.
    (step,) = quantiles(gaps, 0.3)
    single = gaps[np.abs(gaps - step) < 0.25 * step]
    if len(single) < regular * len(gaps):
        return None
    steps = np.rint(gaps * (len(single) / single.sum()))
    short = steps <= 3
    columns = float(steps[short].sum() / gaps[short].sum(dtype=float))
    return next((n for n in (usual, *_OUSTER_MODES) if abs(columns / n - 1) < 1e-3), round(columns))


def first_returns(turns: np.ndarray) -> np.ndarray:
    """One azimuth for each firing, where rounding has parted the azimuths of its two returns."""
    ordered = np.sort(turns)
    gaps = np.diff(ordered, prepend=-1)
    return ordered[gaps > quantiles(gaps, 0.75)[0] / 3] if len(gaps) else ordered


def bunched(positions: np.ndarray) -> bool:
    """Whether firings often take the azimuth of the one before, as some drivers make them do."""
    gaps = np.diff(np.sort(positions))
    after_repeats = gaps[1:][gaps[:-1] < 0.5]
    skips = int(np.count_nonzero(after_repeats > 1.5))
    return skips > max(0.4 * len(after_repeats), 0.02 * len(gaps))


def edge_offset(positions: np.ndarray) -> float:
    """What to add to fractional columns so that firings on a column's edge all fall one way."""
    on_edge = np.abs(positions - np.rint(positions)) < 0.05
    return 0.25 if np.count_nonzero(on_edge) > 0.5 * len(positions) else 0.0
