"""What a dataset stores of a scan, and what a model reads of a panorama."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from mpo_jax.descriptors.describe import describe
from mpo_jax.errors import InputError
from mpo_jax.geometry.panorama import Panorama

THUMBNAIL_SHAPE = (32, 96)


@dataclasses.dataclass(frozen=True)
class Histogram:
    """A descriptor, and the channels that it reads."""

    name: str
    channels: tuple[str, ...]

    def counts(self, pano: Panorama, source: str) -> np.ndarray:
        """The descriptor of a panorama on the sensor's own grid."""
        try:
            return describe(self.name, pano, self.channels)
        except InputError as error:
            raise InputError(f"{source}: {error}") from error


def panorama_example(pano: Panorama) -> dict[str, Any]:
    """The images of a TFDS example."""
    has_reflectance = pano.reflectance is not None
    return {
        "depth": pano.depth,
        "reflectance": pano.reflectance if has_reflectance else np.zeros_like(pano.depth),
        "has_reflectance": has_reflectance,
        "mask": pano.mask,
        "observed": np.ones_like(pano.mask) if pano.observed is None else pano.observed,
    }


def histogram_example(pano: Panorama, counts: np.ndarray) -> dict[str, Any]:
    """The bins that are not empty, and a small picture for checks and reports."""
    bins = np.flatnonzero(counts)
    return {
        "bin_gaps": np.diff(bins, prepend=0).astype(np.uint32),
        "counts": counts[bins].astype(np.uint32),
        "depth": thumbnail(pano.depth),
    }


def thumbnail(image: np.ndarray) -> np.ndarray:
    """The nearest pixels on a grid of `THUMBNAIL_SHAPE`."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(image.shape, THUMBNAIL_SHAPE, strict=True)
    )
    return image[rows[:, None], columns]


def network_input(pano: Panorama, channels: Sequence[str]) -> np.ndarray:
    """(rows, columns, channels) float32."""
    images = [getattr(pano, channel) for channel in channels]
    if any(image is None for image in images):
        raise InputError("the model reads reflectance, and this panorama has none")
    return np.stack(images, axis=-1, dtype=np.float32)
