"""The one definition of an example: what a dataset stores of a scan, and what a model reads."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mpo_jax.descriptors.describe import describe
from mpo_jax.errors import InputError
from mpo_jax.geometry.panorama import Panorama

if TYPE_CHECKING:
    from mpo_jax.geometry.view import View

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


class Field(NamedTuple):
    """A feature's type, and its shape if it is an array. None is a length that varies."""

    dtype: type
    shape: tuple[int | None, ...] = ()


def schema(view: "View", histogram: bool) -> dict[str, Field]:
    """The features of an example.

    An image that is listed here is stored from, and read back into, the `Panorama` attribute of
    the same name. Nothing else needs to know of it.
    """
    grid = view.shape or (None, None)
    images = {
        "depth": Field(np.float32, grid),
        "reflectance": Field(np.float32, grid),
        "has_reflectance": Field(np.bool_),
        "mask": Field(np.bool_, grid),
        "observed": Field(np.bool_, grid),
    }
    if view.projection == "points":  # It reads no intensity.
        del images["reflectance"]
        images["overhead"] = Field(np.float16, (*grid, 3))
    counts = {
        "bin_gaps": Field(np.uint32, (None,)),
        "counts": Field(np.uint32, (None,)),
        "depth": Field(np.float32, THUMBNAIL_SHAPE),
    }
    numbers = dict.fromkeys(("label", "set", "drive", "position"), Field(np.int32))
    return {**(counts if histogram else images), **numbers, "source": Field(str)}


def panorama_example(pano: Panorama, view: "View") -> dict[str, Any]:
    """The images of an example."""
    example = {name: getattr(pano, name) for name in schema(view, False) if hasattr(pano, name)}
    if pano.reflectance is None and "reflectance" in example:
        example["reflectance"] = np.zeros_like(pano.depth)
    if pano.observed is None:
        example["observed"] = np.ones_like(pano.mask)
    return {**example, "has_reflectance": pano.reflectance is not None}


def example_panorama(example: Mapping[str, Any]) -> Panorama:
    """The panorama in a TFDS example. Its range scale and rows are those of the dataset's view."""
    if "counts" in example:
        raise InputError("this example holds a descriptor's histogram, and no panorama")
    if missing := [name for name in ("depth", "mask", "has_reflectance") if name not in example]:
        raise InputError(f"this is no example of a prepared dataset: it has no {missing[0]}")
    names = (field.name for field in dataclasses.fields(Panorama))
    images: dict[str, Any] = {name: np.asarray(example[name]) for name in names if name in example}
    if images["depth"].ndim != 2:
        raise InputError("this is a batch of examples; give them one by one")
    return Panorama(**images if example["has_reflectance"] else images | {"reflectance": None})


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
    if pano.overhead is not None:
        return pano.both_views
    images = [getattr(pano, channel) for channel in channels]
    if any(image is None for image in images):
        raise InputError("the model reads reflectance, and this panorama has none")
    return np.stack(images, axis=-1, dtype=np.float32)
