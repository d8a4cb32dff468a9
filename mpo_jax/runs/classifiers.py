"""The two kinds of trained classifier, from a panorama to probabilities."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from mpo_jax.data.examples import Histogram, network_input, thumbnail
from mpo_jax.descriptors.describe import descriptor_size
from mpo_jax.errors import InputError
from mpo_jax.evaluation.calibration import calibrate
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.raster import SMALL_LOOPS
from mpo_jax.geometry.view import View
from mpo_jax.models.svm import Svm

if TYPE_CHECKING:
    import flax.linen as nn


@dataclasses.dataclass(frozen=True)
class NetworkClassifier:
    """A Flax module with its weights.

    Attributes:
      network: The module.
      variables: Its weights.
      channels: The images that it reads.
      temperature: Calibrates its softmax, as fitted on the validation scans.
      mean: (channels,) the mean pixel of the training panoramas.
    """

    network: "nn.Module"
    variables: dict[str, Any]
    channels: tuple[str, ...]
    temperature: float
    mean: np.ndarray

    def probabilities(self, pano: Panorama, source: str) -> np.ndarray:
        """(categories,) calibrated."""
        try:
            image = network_input(pano, self.channels)
        except InputError as error:
            raise InputError(f"{source}: {error}") from error
        scores = _scores(self.network, self._on_device, image[None])
        return calibrate(np.asarray(scores)[0], self.temperature)

    def picture(self, pano: Panorama) -> Panorama:
        """The panorama at the size that the training set's coverage was measured on."""
        return pano

    def fits(self, categories: int, view: View) -> bool:
        """Whether the weights are those of the network, on this view's panoramas."""
        image = jax.ShapeDtypeStruct((1, *(view.shape or ()), len(self.channels)), np.float32)
        wanted = jax.eval_shape(lambda x: self.network.init(jax.random.key(0), x), image)
        return bool(jax.tree.map(np.shape, wanted) == jax.tree.map(np.shape, self.variables))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Its arrays by name; a weight's is its path."""
        weights = {
            "variables/" + jax.tree_util.keystr(path, simple=True, separator="/"): np.asarray(leaf)
            for path, leaf in jax.tree.leaves_with_path(self.variables)
        }
        return {**weights, "temperature": np.array(self.temperature), "mean": self.mean}

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], network: "nn.Module", channels: tuple[str, ...]
    ) -> "NetworkClassifier":
        """The inverse of `to_arrays`."""
        from flax.traverse_util import unflatten_dict

        tree = unflatten_dict(dict(arrays), sep="/")
        return cls(network, tree["variables"], channels, float(tree["temperature"]), tree["mean"])

    @functools.cached_property
    def _on_device(self) -> dict[str, Any]:
        return jax.device_put(self.variables)


@functools.partial(jax.jit, static_argnums=0, compiler_options=SMALL_LOOPS)
@jax.default_matmul_precision("highest")  # So that a GPU answers as a CPU does.
def _scores(network: "nn.Module", variables: dict[str, Any], images: jax.Array) -> Any:
    return network.apply(variables, images)


@dataclasses.dataclass(frozen=True)
class SvmClassifier:
    """A descriptor, and the SVM that takes its histograms."""

    histogram: Histogram
    svm: Svm

    def probabilities(self, pano: Panorama, source: str) -> np.ndarray:
        """(categories,) calibrated."""
        return self.svm.probabilities(self.histogram.counts(pano, source)[None])[0]

    def picture(self, pano: Panorama) -> Panorama:
        """The panorama at the size that the training set's coverage was measured on."""
        return dataclasses.replace(pano, depth=thumbnail(pano.depth))

    def fits(self, categories: int, view: View) -> bool:
        """Whether the SVM is for this descriptor and so many categories."""
        bins = descriptor_size(self.histogram.name, self.histogram.channels)
        return (self.svm.categories, len(self.svm.mean)) == (categories, bins)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Its arrays by name."""
        return self.svm.to_arrays()


Classifier = NetworkClassifier | SvmClassifier
