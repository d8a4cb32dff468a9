"""Fixed random fields that give ground its relief, surfaces their grain and crowns their gaps."""

import functools

import numpy as np

IMAGE = (512, 512)
VOLUME = (64, 64, 64)


@functools.cache
def fractal(slope: float, shape: tuple[int, ...] = IMAGE) -> np.ndarray:
    """A field that tiles, of unit variance, with amplitude ~ frequency ** -slope."""
    white = np.random.default_rng(0).standard_normal(shape)
    axes = np.meshgrid(*map(np.fft.fftfreq, shape), indexing="ij", sparse=True)
    # The floor keeps features small beside the field, so that its repeats do not show.
    frequency = np.sqrt(sum(axis**2 for axis in axes) + (6 / shape[0]) ** 2)
    field = np.fft.ifftn(np.fft.fftn(white) * frequency**-slope).real
    return ((field - field.mean()) / field.std()).astype(np.float32)


@functools.cache
def free_paths() -> np.ndarray:
    """An image of exponentially distributed values of mean 1: single leaves within clumps."""
    ranks = (fractal(2.0) + 0.65 * fractal(0.0).T).argsort(axis=None).argsort().reshape(IMAGE)
    return -np.log((ranks + 0.5) / ranks.size).astype(np.float32)


def lookup(field: np.ndarray, *coordinates: np.ndarray) -> np.ndarray:
    """A field's cells at any coordinates, wrapping round. Its sides are one power of two."""
    side = len(field)
    cell, *others = (coordinate.astype(np.int32) & (side - 1) for coordinate in coordinates)
    for other in others:
        cell = cell * side + other
    return field.take(cell)
