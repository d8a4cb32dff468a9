"""Small helpers that make work on arrays quick."""

import functools
import math

import numpy as np

# XLA's options for loops that take microseconds. Handing half of one to another thread takes
# longer than it does, and it runs a fifth faster in the widest vectors that the CPU has.
SMALL_LOOPS = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,
}


def aligned_empty(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """An array that JAX on a CPU reads in place, since it starts at a multiple of 64 bytes."""
    size = np.dtype(dtype).itemsize * math.prod(shape)
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def capacity(count: int, steps: int = 1) -> int:
    """The buffer for so many points or cells: 128 x 2048, or one of so many sizes a doubling."""
    unit = max(1 << 18, (1 << (count - 1).bit_length()) // (2 * steps))
    return max(-(-count // unit), 1) * unit


def quantiles(values: np.ndarray, *shares: float) -> list[float]:
    """Quantiles without interpolation; `np.quantile` takes ten times as long on a sample."""
    ordered = np.sort(values)
    return [float(ordered[int(share * (len(ordered) - 1))]) for share in shares]


def spread(xyz: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of (N, 3) points, from fixed places. A stride could follow one beam."""
    if len(xyz) <= count:
        return xyz
    picks = (shares(count) * len(xyz)).astype(np.intp)
    return np.stack([axis[picks] for axis in xyz.T]).T


@functools.cache
def shares(count: int) -> np.ndarray:
    """Fixed random numbers in 0..1, to sample at."""
    return np.random.default_rng(0).random(count)
