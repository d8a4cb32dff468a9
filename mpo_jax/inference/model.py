"""A trained model with its preprocessing: what `mpo_jax.load` returns."""

import dataclasses
import functools
import os
import warnings
from collections.abc import Iterable, Mapping
from operator import length_hint
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mpo_jax.categories import UNKNOWN
from mpo_jax.data.examples import example_panorama
from mpo_jax.data.sets import FoldId
from mpo_jax.errors import InputError, check_choice
from mpo_jax.evaluation.novelty import Novelty
from mpo_jax.explain.patch import Patch
from mpo_jax.geometry.coverage import Coverage, check_coverage
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.projection import to_panorama
from mpo_jax.geometry.view import View
from mpo_jax.inference.stream import MAX_GAP, Stream
from mpo_jax.inference.workers import map_scans
from mpo_jax.models.classifiers import Classifier, NetworkClassifier
from mpo_jax.models.registry import ModelSettings
from mpo_jax.progress import Progress, as_progress
from mpo_jax.scans.files import StrPath
from mpo_jax.scans.read import as_scan, read_scan
from mpo_jax.scans.scan import Scan
from mpo_jax.storage import write_arrays, write_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 2  # It adds the projection from bare points, "unknown", dropout and width.
_ROWS_APART = 2.0  # Degrees. A panorama whose rows lie further from the model's is another grid.

ScanLike = Scan | np.ndarray | StrPath
ModelInput = ScanLike | Panorama | Mapping[str, Any]  # The last is a TFDS example.


class SimulatedModelWarning(UserWarning):
    """A model that has seen only simulated scans is predicting."""


@dataclasses.dataclass(frozen=True, eq=False)
class Prediction:
    """A scan's category.

    Attributes:
      label: The category's name, or "unknown".
      probabilities: (categories,) in the order of `categories`.
      categories: The model's.
      simulated: Whether the model learnt from simulated scans.
      embedding: (D,) float32, as from `Model.embed`.
    """

    label: str
    probabilities: np.ndarray
    categories: tuple[str, ...]
    simulated: bool
    embedding: np.ndarray

    def __repr__(self) -> str:
        return f"Prediction({self.label!r}, probability={self.probabilities.max():.3f})"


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
      novelty: What decides on "unknown". A model on the beams has none, and never says so.
    """

    settings: ModelSettings
    categories: tuple[str, ...]
    channels: tuple[str, ...]
    view: View
    coverage: Coverage
    classifier: Classifier
    simulated: bool
    fold: FoldId
    gain: float = 1.0
    learnt: np.ndarray | None = None
    novelty: Novelty | None = None

    def __repr__(self) -> str:
        simulated = ", simulated=True" if self.simulated else ""
        return f"Model({self.settings.name!r}, categories={self.categories}{simulated})"

    def project(self, scan: ScanLike, check: bool = True) -> Panorama:
        """The scan as this model sees it. With `check`, one that does not fit it is refused."""
        scan = _as_scan(scan)
        pano = to_panorama(scan, self.view, check=check)
        if check:
            self._check_coverage(pano, scan.source)
        return pano

    def predict(self, scan: ModelInput, check: bool = True) -> Prediction:
        """The category of a file, a `Scan`, an array of points, a `Panorama` or a TFDS example.

        With `check`, one that does not fit the model raises `InputError`.
        """
        self._warn_if_simulated()
        return self._predict(scan, check)

    def predict_many(
        self, scans: Iterable[ModelInput], check: bool = True, progress: Progress | bool = False
    ) -> list[Prediction]:
        """`predict` of each, in order, on every core."""
        if isinstance(scans, str | os.PathLike):
            raise InputError(f"{scans}: predict_many takes a list of scans or files, not one path")
        self._warn_if_simulated()
        # Anything else may be a stream or a dataset, which is read as the work goes.
        listed = scans if isinstance(scans, list | tuple) else []
        files = [scan for scan in listed if isinstance(scan, str | os.PathLike)]
        work, predictions = functools.partial(self._predict, check=check), []
        with as_progress(progress).task(
            "Predicting", length_hint(scans) or None, "scan"
        ) as advance:
            for prediction in map_scans(work, scans, files, len(files) == len(listed)):
                predictions.append(prediction)
                advance(1)
        return predictions

    def embed(self, scan: ModelInput, check: bool = True) -> np.ndarray:
        """(D,) float32: the features from which the model's last step tells the category."""
        return self._predict(scan, check).embedding

    def probabilities(self, scan: ModelInput, check: bool = True) -> np.ndarray:
        """(categories,) calibrated. Threads may call it side by side."""
        return self._predict(scan, check).probabilities

    def predict_panorama(self, pano: Panorama, source: str) -> Prediction:
        """The category of a panorama from `project`, with no further check."""
        return self._prediction(*self.classifier.predict(pano, source))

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

    def explain(
        self,
        scan: ModelInput,
        category: str | None = None,
        patch: int | None = None,
        stride: int | None = None,
        wrap: bool = False,
    ) -> "Figure":
        """The Matplotlib figure of `mpo-jax explain`; by default, for the likeliest category."""
        from mpo_jax.explain.points import scan_points
        from mpo_jax.inference.explanation import choose_patch, explain

        chosen, points = choose_patch(self, patch, stride, wrap), None
        if not isinstance(scan, Panorama | Mapping):
            scan = _as_scan(scan)
            points = scan_points(scan.xyz, self.view)
        pano, source = self._panorama(scan, check=not isinstance(scan, Panorama))
        return explain(self, pano, source, category, chosen).figure(points)

    def occlusion(
        self,
        pano: ModelInput,
        category: str,
        patch: int = 8,
        stride: int = 1,
        wrap: bool = False,
    ) -> np.ndarray:
        """The category's uncalibrated softmax with a patch of the training mean at each place.

        Value (i, j) has the patch's top left corner at pixel (i * stride, j * stride), so a
        32 x 384 panorama gives (25, 377). With `wrap`, the patch also crosses the seam: (25, 384).
        From bare points, the places on the panorama come first, and then those from above.
        """
        from mpo_jax.explain.occlusion import occlusion

        module, variables, image, label = self._map_inputs(pano, category)
        square = Patch(patch, stride, wrap, self.view.images)
        softmax = occlusion(module, variables, image, self.network.mean, square)
        return softmax[..., label].copy()

    def guided_backprop(self, pano: ModelInput, category: str) -> np.ndarray:
        """(H, W) signed: the logit's gradient when each ReLU passes only its positive part."""
        from mpo_jax.explain.gradients import guided_backprop

        return np.array(guided_backprop(*self._map_inputs(pano, category)))

    def saliency(self, pano: ModelInput, category: str) -> np.ndarray:
        """(H, W) the magnitude of the logit's gradient."""
        from mpo_jax.explain.gradients import saliency

        return np.array(saliency(*self._map_inputs(pano, category)))

    def grad_cam(self, pano: ModelInput, category: str) -> np.ndarray:
        """(H, W) where the last feature map speaks for the category."""
        from mpo_jax.explain.gradients import grad_cam

        return np.array(grad_cam(*self._map_inputs(pano, category), self.view.images))

    @property
    def network(self) -> NetworkClassifier:
        """The classifier, for work that only a network can do."""
        return self.classifier.as_network("a map")

    def _predict(self, scan: ModelInput, check: bool) -> Prediction:
        if isinstance(scan, Mapping) and scan.keys() >= {"counts", "bin_gaps"}:
            return self._prediction(*self.classifier.predict_histogram(scan))
        return self.predict_panorama(*self._panorama(scan, check))

    def _prediction(self, probabilities: np.ndarray, embedding: np.ndarray) -> Prediction:
        label = self.categories[int(probabilities.argmax())]
        if self.novelty and self.novelty.is_unknown(embedding):
            label = UNKNOWN
        return Prediction(label, probabilities, self.categories, self.simulated, embedding)

    def _panorama(self, scan: ModelInput, check: bool) -> tuple[Panorama, str]:
        """What the classifier reads, and its name in messages."""
        if isinstance(scan, Mapping):  # It does not say how it was projected.
            _check_grid(pano := example_panorama(scan), self.view, angles=False)
            return pano, "example"
        if isinstance(scan, Panorama):
            _check_grid(scan, self.view, angles=check)
            if check:
                self._check_coverage(scan, "panorama")
            return scan, "panorama"
        scan = _as_scan(scan)
        return self.project(scan, check), scan.source

    def _check_coverage(self, pano: Panorama, source: str) -> None:
        if self.view.projection == "beams":  # From bare points, a strange scan is unknown instead.
            check_coverage(self.classifier.picture(pano), self.coverage, source)

    def _map_inputs(self, pano: ModelInput, category: str) -> tuple[Any, Any, Any, int]:
        """The module, its variables, the image and the label."""
        classifier = self.network
        check_choice("category", category, self.categories)
        image = classifier.image(*self._panorama(pano, check=not isinstance(pano, Panorama)))
        return classifier.network, classifier.variables, image, self.categories.index(category)

    def save(self, folder: StrPath) -> None:
        """Writes model.npz and model.json, which together are the whole model."""
        folder = Path(folder).expanduser()
        learnt = {} if self.learnt is None else {"learnt": self.learnt}
        novelty = self.novelty.to_arrays() if self.novelty else {}
        write_arrays(folder / "model.npz", self.classifier.to_arrays() | learnt | novelty)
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
            "gain": self.gain,
        }

    def _warn_if_simulated(self) -> None:
        """Once for each model."""
        if self.simulated and not vars(self).get("_has_warned"):
            vars(self)["_has_warned"] = True  # The fields are frozen.
            message = "this model was trained on simulated scans only"
            warnings.warn(message, SimulatedModelWarning, stacklevel=3)


def _check_grid(pano: Panorama, view: View, angles: bool) -> None:
    """Refuses a panorama of another shape and, with `angles`, of other rows or another range."""
    has_rows = view.projection == "beams" and view.shape and pano.elevations is not None
    rows = view.row_elevations() if angles and has_rows else None
    if (pano.overhead is None) != (view.projection == "beams"):
        cause = "on the beams" if view.projection == "beams" else "from bare points"
    elif view.shape and pano.depth.shape != view.shape:
        cause = f"of shape {view.shape}, not {pano.depth.shape}"
    elif angles and not np.isclose(pano.max_range, view.range_scale):
        cause = f"with a max_range of {view.range_scale:g} m, not {pano.max_range:g}"
    elif rows and not np.allclose(np.asarray(pano.elevations), rows, atol=_ROWS_APART):
        cause = f"whose rows run from {rows[0]:.1f} to {rows[-1]:.1f} degrees"
    else:
        return
    raise InputError(f"the model reads panoramas {cause}; pass the scan, or model.project(scan)")


def _as_scan(scan: ScanLike) -> Scan:
    return read_scan(scan) if isinstance(scan, str | os.PathLike) else as_scan(scan)
