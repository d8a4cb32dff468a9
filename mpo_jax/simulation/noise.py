"""Fixed random images that give ground its relief, surfaces their grain and crowns their gaps."""

import functools

import numpy as np

SIZE = 512


@functools.cache
def fractal(slope: float) -> np.ndarray:
    """A (SIZE, SIZE) image that tiles, of unit variance, with amplitude ~ frequency ** -slope."""
    white = np.random.default_rng(0).standard_normal((SIZE, SIZE))
    frequency = np.hypot(np.fft.fftfreq(SIZE)[:, None], np.fft.rfftfreq(SIZE))
    # The floor keeps any feature from being larger than about a tenth of the image.
    image = np.fft.irfft2(np.fft.rfft2(white) * np.hypot(frequency, 0.012) ** -slope)
    return ((image - image.mean()) / image.std()).astype(np.float32)


@functools.cache
def free_paths() -> np.ndarray:
    """A (SIZE, SIZE) image of clumped values, exponentially distributed with a mean of 1."""
    ranks = fractal(1.0).argsort(axis=None).argsort().reshape(SIZE, SIZE)
    return -np.log((ranks + 0.5) / ranks.size).astype(np.float32)


def texel(image: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """The pixels of a (SIZE, SIZE) image at any coordinates, wrapping round."""
    last = SIZE - 1
    return image.take((row.astype(np.int32) & last) * SIZE + (column.astype(np.int32) & last))
