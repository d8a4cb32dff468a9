"""What every fitted method can do, and how a network and an SVM do it."""

import abc
import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import numpy as np

from mpo_jax.arrays import SMALL_LOOPS
from mpo_jax.data.examples import Histogram, network_input, thumbnail
from mpo_jax.descriptors.describe import descriptor_size
from mpo_jax.errors import InputError
from mpo_jax.evaluation.calibration import calibrate
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.models.svm import Svm

if TYPE_CHECKING:
    import flax.linen as nn

Variables = dict[str, Any]
Answer = tuple[np.ndarray, np.ndarray]


class Classifier(abc.ABC):
    """A fitted method. Wherever it takes a `source`, that names the scan in errors."""

    has_maps: ClassVar[bool]

    @abc.abstractmethod
    def predict(self, pano: Panorama, source: str = "") -> Answer:
        """(categories,) calibrated probabilities, and the (D,) float32 features behind them."""

    @abc.abstractmethod
    def as_network(self, purpose: str) -> "NetworkClassifier":
        """Itself, for a purpose such as "a map" or "export" that needs a network, or a refusal."""

    @abc.abstractmethod
    def to_arrays(self) -> dict[str, np.ndarray]:
        """All that it has learnt, by name."""

    def predict_histogram(self, example: Mapping[str, Any]) -> Answer:
        """`predict` for a TFDS example of a descriptor's dataset."""
        raise InputError("this example holds no panorama, which the model's network reads")

    def picture(self, pano: Panorama) -> Panorama:
        """The panorama at the size that the training set's coverage was measured on."""
        return pano


@dataclasses.dataclass(frozen=True, repr=False)
class NetworkClassifier(Classifier):
    """A Flax module with its weights.

    Attributes:
      network: The module.
      variables: Its weights.
      channels: The images that it reads.
      temperature: Calibrates its softmax, as fitted on the validation scans.
      mean: (channels,) what occlusion fills with: the mean training pixel, or 0 from bare points.
      optimised: Whether XLA optimises its code. If not, it compiles in a fifth of the time, and
        takes half as long again for each scan. Only a CPU supports that.
    """

    has_maps = True

    network: "nn.Module"
    variables: Variables
    channels: tuple[str, ...]
    temperature: float
    mean: np.ndarray
    optimised: bool = True

    def image(self, pano: Panorama, source: str = "") -> np.ndarray:
        """The network's (rows, columns, channels) input."""
        try:
            return network_input(pano, self.channels)
        except InputError as error:
            raise InputError(f"{source or 'panorama'}: {error}") from error

    def predict(self, pano: Panorama, source: str = "") -> Answer:
        return self.answer(self.image(pano, source))

    def answer(self, image: np.ndarray) -> Answer:
        """`predict` for the network's own input."""
        forward = _optimised_forward if self.optimised else _unoptimised_forward
        logits, features = forward(self.network, self._on_device, np.float32(image[None]))
        return calibrate(np.asarray(logits)[0], self.temperature), np.array(features)[0]

    def as_network(self, purpose: str) -> Self:
        return self

    def to_arrays(self) -> dict[str, np.ndarray]:
        from flax.traverse_util import flatten_dict

        tree = {"variables": self.variables, "temperature": self.temperature, "mean": self.mean}
        return {path: np.asarray(leaf) for path, leaf in flatten_dict(tree, sep="/").items()}

    @classmethod
    def from_arrays(
        cls,
        arrays: Mapping[str, np.ndarray],
        network: "nn.Module",
        channels: tuple[str, ...],
        shape: tuple[int, ...],
    ) -> Self:
        """The inverse of `to_arrays`, for (rows, columns, channels) images."""
        from flax.traverse_util import unflatten_dict

        tree = unflatten_dict(dict(arrays), sep="/")
        wanted = variable_shapes(network, shape)
        if wanted != jax.tree.map(np.shape, tree["variables"]):
            raise ValueError("the weights in model.npz do not fit the network in model.json")
        return cls(network, tree["variables"], channels, float(tree["temperature"]), tree["mean"])

    @functools.cached_property
    def _on_device(self) -> Variables:
        return jax.device_put(self.variables)


def init_variables(network: "nn.Module", shape: tuple[int, ...], seed: int = 0) -> Variables:
    """Random weights and fresh statistics, for (rows, columns, channels) images."""
    made = network.init(jax.random.key(seed), jax.numpy.zeros((1, *shape)), False)
    return {name: values for name, values in made.items() if name != "perturbations"}


def variable_shapes(network: "nn.Module", shape: tuple[int, ...]) -> Variables:
    """The shape of each of `init_variables`, without computing them."""
    return jax.tree.map(np.shape, jax.eval_shape(lambda: init_variables(network, shape)))


@jax.default_matmul_precision("highest")  # So that a GPU answers as a CPU does.
def _forward(network: "nn.Module", variables: Variables, images: jax.Array) -> Any:
    from mpo_jax.models.embedding import logits_and_embedding

    return logits_and_embedding(network, variables, images)


_optimised_forward = jax.jit(_forward, static_argnums=0, compiler_options=SMALL_LOOPS)
_unoptimised_forward = jax.jit(
    _forward, static_argnums=0, compiler_options=SMALL_LOOPS | {"xla_backend_optimization_level": 0}
)


@dataclasses.dataclass(frozen=True, repr=False)
class SvmClassifier(Classifier):
    """A descriptor, and the SVM that takes its histograms."""

    has_maps = False

    histogram: Histogram
    svm: Svm

    def predict(self, pano: Panorama, source: str = "") -> Answer:
        return self._answer(self.histogram.counts(pano, source or "panorama"))

    def predict_histogram(self, example: Mapping[str, Any]) -> Answer:
        bins, counts = np.cumsum(example["bin_gaps"], dtype=int), np.zeros_like(self.svm.mean)
        if bins.max(initial=0) >= len(counts):
            raise InputError(f"this example holds no {self.histogram.name} histogram")
        counts[bins] = example["counts"]
        return self._answer(counts)

    def as_network(self, purpose: str) -> NetworkClassifier:
        raise InputError(
            f"{purpose} needs a network, and this model is an SVM on {self.histogram.name} "
            "histograms; train one with --config.model.name=cnn"
        )

    def picture(self, pano: Panorama) -> Panorama:
        return dataclasses.replace(pano, depth=thumbnail(pano.depth))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return self.svm.to_arrays()

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], histogram: Histogram, categories: int
    ) -> Self:
        """The inverse of `to_arrays`."""
        svm, bins = Svm.from_arrays(arrays), descriptor_size(histogram.name, histogram.channels)
        if (svm.categories, len(svm.mean)) != (categories, bins):
            raise ValueError("the SVM in model.npz does not fit the descriptor in model.json")
        return cls(histogram, svm)

    def _answer(self, counts: np.ndarray) -> Answer:
        (features,) = self.svm.blocks(counts[None], np.arange(1))
        return self.svm.classify(features)[0], features[0].astype(np.float32)
