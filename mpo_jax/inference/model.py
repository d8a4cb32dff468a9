"""A trained model with its preprocessing: what `mpo_jax.load` returns."""

import dataclasses
import functools
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from mpo_jax.data.examples import network_input
from mpo_jax.data.sets import FoldId
from mpo_jax.errors import InputError, check_choice
from mpo_jax.explain.patch import Patch
from mpo_jax.geometry.coverage import Coverage, check_coverage
from mpo_jax.geometry.fitness import check_sweep
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.projection import start_panorama, to_panorama
from mpo_jax.geometry.view import View
from mpo_jax.inference.stream import MAX_GAP, Stream
from mpo_jax.models.settings import ModelSettings
from mpo_jax.runs.classifiers import Classifier, NetworkClassifier
from mpo_jax.scans.read import as_scan, read_scan
from mpo_jax.scans.scan import Scan
from mpo_jax.storage import write_arrays, write_json

FORMAT = 1
_ONE_SWEEP = 300_000  # Points. More may be a map, which is refused before any work is spent on it.

ScanLike = Scan | np.ndarray | str | os.PathLike[str]


class SimulatedModelWarning(UserWarning):
    """A model that has seen only simulated scans is predicting."""


@dataclasses.dataclass(frozen=True, eq=False)
class Prediction:
    """A scan's category.

    Attributes:
      label: The category's name.
      probabilities: (categories,) in the order of `categories`.
      categories: The model's.
      simulated: Whether the model learnt from simulated scans.
    """

    label: str
    probabilities: np.ndarray
    categories: tuple[str, ...]
    simulated: bool


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """All that turns a scan into a category.

    Attributes:
      settings: Which model it is.
      categories: Their names, by label.
      channels: The images that it reads.
      view: The projection that it was trained with.
      coverage: The extremes of its training scans, which new scans are checked against.
      classifier: The network or the SVM.
      simulated: Whether it learnt from simulated scans.
      fold: The fold that trained it.
      gain: Calibrates smoothed probabilities, as fitted on that fold's validation drives.
      learnt: The fingerprints of its training scans, if it has kept them.
    """

    settings: ModelSettings
    categories: tuple[str, ...]
    channels: tuple[str, ...]
    view: View
    coverage: Coverage
    classifier: Classifier
    simulated: bool
    fold: FoldId
    votes: int = 1
    gain: float = 1.0
    learnt: np.ndarray | None = None

    def project(self, scan: ScanLike, check: bool = True) -> Panorama:
        """The scan as this model sees it. With `check`, one that does not fit it is refused."""
        scan = _as_scan(scan)
        if not check:
            return to_panorama(scan, self.view)
        if len(scan.xyz) > _ONE_SWEEP:
            check_sweep(scan, self.view.mount)
            pano = to_panorama(scan, self.view)
        else:
            try:
                finish = start_panorama(scan, self.view)
            finally:  # The check runs while JAX projects, and its refusal comes before any other.
                check_sweep(scan, self.view.mount)
            pano = finish()
        check_coverage(self.classifier.picture(pano), self.coverage, scan.source)
        return pano

    def predict(self, scan: ScanLike, check: bool = True) -> Prediction:
        """The category of a `Scan`, an (N, 3) or (N, 4) array of points, or a file."""
        self._warn_if_simulated()
        probabilities = self.probabilities(_as_scan(scan), check)
        label = self.categories[int(probabilities.argmax())]
        return Prediction(label, probabilities, self.categories, self.simulated)

    def probabilities(self, scan: Scan, check: bool = True) -> np.ndarray:
        """(categories,) calibrated. Threads may call it side by side."""
        return self.classifier.probabilities(self.project(scan, check), scan.source)

    def stream(
        self, votes: int | None = None, max_gap: float = MAX_GAP, check: bool = True
    ) -> Stream:
        """An object that takes one sweep after another, and gives the smoothed category.

        Args:
          votes: How many sweeps vote; by default, a probabilistic filter takes voting's place.
          max_gap: After this many seconds without a fit sweep, the earlier ones are forgotten.
          check: Whether to refuse sweeps that do not fit the model.
        """
        self._warn_if_simulated()
        return Stream(self, votes, max_gap, check)

    def occlusion(
        self,
        pano: Panorama | ScanLike,
        category: str,
        patch: int = 8,
        stride: int = 1,
        wrap: bool = False,
    ) -> np.ndarray:
        """The category's uncalibrated softmax with a patch of the training mean at each place.

        Value (i, j) has the patch's top left corner at pixel (i * stride, j * stride), so a
        32 x 384 panorama gives (25, 377). With `wrap`, the patch also crosses the seam: (25, 384).
        """
        from mpo_jax.explain.occlusion import occlusion

        module, variables, image, label = self._map_inputs(pano, category)
        scores = occlusion(module, variables, image, self.network.mean, Patch(patch, stride, wrap))
        return scores[..., label].copy()

    def guided_backprop(self, pano: Panorama | ScanLike, category: str) -> np.ndarray:
        """(H, W) signed: the score's gradient when each ReLU passes only its positive part."""
        from mpo_jax.explain.gradients import guided_backprop

        return np.array(guided_backprop(*self._map_inputs(pano, category)))

    def saliency(self, pano: Panorama | ScanLike, category: str) -> np.ndarray:
        """(H, W) the magnitude of the score's gradient."""
        from mpo_jax.explain.gradients import saliency

        return np.array(saliency(*self._map_inputs(pano, category)))

    def grad_cam(self, pano: Panorama | ScanLike, category: str) -> np.ndarray:
        """(H, W) where the last feature map speaks for the category."""
        from mpo_jax.explain.gradients import grad_cam

        return np.array(grad_cam(*self._map_inputs(pano, category)))

    @property
    def network(self) -> NetworkClassifier:
        """The classifier, for work that only a network can do."""
        if not isinstance(self.classifier, NetworkClassifier):
            raise InputError(
                f"maps need a network, and this model is an SVM on {self.settings.name} "
                "histograms; train one with --config.model.name=cnn"
            )
        return self.classifier

    def _map_inputs(self, pano: Panorama | ScanLike, category: str) -> tuple[Any, Any, Any, int]:
        """The module, its variables, the image and the label."""
        classifier = self.network
        check_choice("category", category, self.categories)
        if not isinstance(pano, Panorama):
            pano = self.project(pano)
        if pano.depth.shape != self.view.shape:
            raise InputError(
                f"the model reads panoramas of shape {self.view.shape}, not {pano.depth.shape}; "
                "pass the scan itself, or model.project(scan)"
            )
        image = network_input(pano, classifier.channels)
        return classifier.network, classifier.variables, image, self.categories.index(category)

    def save(self, folder: Path) -> None:
        """Writes model.npz and model.json, which together are the whole model."""
        learnt = {} if self.learnt is None else {"learnt": self.learnt}
        write_arrays(folder / "model.npz", self.classifier.to_arrays() | learnt)
        write_json(folder / "model.json", self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """All but the weights, as plain JSON values."""
        return {
            "format": FORMAT,
            "model": dataclasses.asdict(self.settings),
            "categories": self.categories,
            "channels": self.channels,
            "view": self.view.to_dict(),
            "coverage": self.coverage.to_dict(),
            "simulated": self.simulated,
            "fold": self.fold,
            "votes": self.votes,
            "gain": self.gain,
        }

    def _warn_if_simulated(self) -> None:
        if self._unsaid:
            warnings.warn(self._unsaid.pop(), SimulatedModelWarning, stacklevel=3)

    @functools.cached_property
    def _unsaid(self) -> list[str]:
        return ["this model was trained on simulated scans only"] * self.simulated


def _as_scan(scan: ScanLike) -> Scan:
    return read_scan(scan) if isinstance(scan, str | os.PathLike) else as_scan(scan)
