"""Runs the descriptors on panoramas of any size, through a few compiled shapes.

A panorama is cut into strips that stay in the cache, each padded with holes to a round size. Real
scans differ by a few columns, and would otherwise each be compiled anew.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np

from mpo_jax.descriptors import patterns
from mpo_jax.descriptors.spin import spin_image

_ROWS = 32
_COLUMN_STEP = 256

# XLA stops at 256-bit vectors unless asked. Where there are wider ones, NI takes a fifth less time.
_jit = functools.partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})

_PATTERNS: dict[str, Callable[..., jax.Array]] = {
    "lbp": _jit(patterns.lbp),
    "lbp_u4": _jit(patterns.lbp_u4),
    "ltp_ci": _jit(functools.partial(patterns.ltp, compare=patterns.reaches_centre)),
    "ltp_ni": _jit(functools.partial(patterns.ltp, compare=patterns.reaches_mean)),
    "lqp_ci": _jit(functools.partial(patterns.lqp, compare=patterns.reaches_centre)),
    "lqp_ni": _jit(functools.partial(patterns.lqp, compare=patterns.reaches_mean)),
}
_spin_image = _jit(spin_image)


def count_patterns(name: str, images: Sequence[np.ndarray], mask: np.ndarray) -> np.ndarray:
    """The histogram of a local pattern over (H, W) images, where H is at least 3."""
    height, width = mask.shape
    # A copy of the opposite edge on each side closes the seam. A hole parts the two copies, so
    # that all of the padding lands in the NaN bin.
    columns = _round_up(width + 3)

    def strip(image: np.ndarray, top: int) -> np.ndarray:
        padded = _strip(image, top, columns)
        padded[:, width], padded[:, -1] = padded[:, 0], padded[:, width - 1]
        return padded

    tops = range(0, height - 2, _ROWS - 2)
    parts = [_PATTERNS[name](*(strip(image, top) for image in (*images, mask))) for top in tops]
    counts = _total(parts)
    counts[-1] -= len(tops) * (_ROWS - 2) * columns - (height - 2) * width
    return counts


def count_spin(ranges: np.ndarray, mask: np.ndarray, elevations: np.ndarray) -> np.ndarray:
    """The spin image of (H, W) ranges in metres."""
    height, width = mask.shape
    columns = _round_up(width)
    angles = np.pad(elevations, (0, _ROWS))
    return _total(
        [
            _spin_image(
                _strip(ranges, top, columns), _strip(mask, top, columns), angles[top : top + _ROWS]
            )
            for top in range(0, height, _ROWS)
        ]
    )


def _round_up(columns: int) -> int:
    return -(-columns // _COLUMN_STEP) * _COLUMN_STEP


def _strip(image: np.ndarray, top: int, columns: int) -> np.ndarray:
    rows = image[top : top + _ROWS]
    padded = np.zeros((_ROWS, columns), image.dtype)
    padded[: len(rows), : rows.shape[1]] = rows
    return padded


def _total(parts: Sequence[jax.Array]) -> np.ndarray:
    return sum(map(np.asarray, parts), np.zeros(parts[0].shape, np.int64))
