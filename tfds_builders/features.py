"""The features of an example."""

from collections.abc import Sequence

import numpy as np
import tensorflow_datasets as tfds

from mpo_jax.data.examples import THUMBNAIL_SHAPE


def features(
    categories: Sequence[str], shape: tuple[int, ...], histogram: bool
) -> tfds.features.FeaturesDict:
    """Of a panorama, or of a descriptor's histogram. An empty shape is each scan's own."""

    def image(dtype: type, shape: tuple[int | None, ...] = shape or (None, None)) -> object:
        return tfds.features.Tensor(shape=shape, dtype=dtype, encoding="bytes")

    if histogram:
        content = {
            "bin_gaps": image(np.uint32, (None,)),
            "counts": image(np.uint32, (None,)),
            "depth": image(np.float32, THUMBNAIL_SHAPE),
        }
    else:
        content = {
            "depth": image(np.float32),
            "reflectance": image(np.float32),
            "has_reflectance": np.bool_,
            "mask": image(np.bool_),
            "observed": image(np.bool_),
        }
    return tfds.features.FeaturesDict(
        {
            **content,
            "label": tfds.features.ClassLabel(names=list(categories)),
            "set": np.int32,
            "drive": np.int32,
            "position": np.int32,
            "source": tfds.features.Text(),
        }
    )
