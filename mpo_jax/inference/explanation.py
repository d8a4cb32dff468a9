"""A model's maps of one scan, with their figure."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from mpo_jax.categories import UNKNOWN
from mpo_jax.errors import check_choice
from mpo_jax.explain.budget import quick_patch
from mpo_jax.explain.figure import Heading, legible, scan_figure
from mpo_jax.explain.maps import Maps, all_maps
from mpo_jax.explain.patch import Patch
from mpo_jax.explain.points import panorama_points
from mpo_jax.geometry.panorama import Panorama

if TYPE_CHECKING:
    from mpo_jax.inference.model import Model


@dataclasses.dataclass(frozen=True, eq=False)
class Explanation:
    """The `maps` of `category` in a panorama that the model takes for `predicted`."""

    model: "Model"
    pano: Panorama
    source: str
    category: str
    predicted: str
    patch: Patch
    maps: Maps

    def figure(self, points: np.ndarray | None = None) -> Figure:
        """The maps beside (N, 3) points from above; by default, the panorama's own."""
        score = 1 / (1 + np.exp(-float(self.maps.arrays["log_odds"])))
        title, fact = f"Why {self.category}?", f"score {score:.3f}"
        if self.predicted == UNKNOWN and UNKNOWN not in self.model.categories:
            title = "Unknown: unlike any place that the model has learnt"
            fact = f"mapped for {self.category}"
        elif self.predicted != self.category:
            title += f" The model says {self.predicted}."
        heading = self.heading(title, legible(self.source, 80), fact)
        points = panorama_points(self.pano) if points is None else points
        return scan_figure(self.pano, points, self.maps, heading)

    def heading(self, title: str, *facts: str) -> Heading:
        """Adds the model's name and the patch to the facts."""
        line = "  ·  ".join(filter(None, (*facts, self.model.settings.name, str(self.patch))))
        return Heading(title, line, self.model.simulated)


def explain(
    model: "Model", pano: Panorama, source: str, category: str | None, patch: Patch
) -> Explanation:
    """The maps of a category; without one, of the most probable, even in an unknown place."""
    names, net = model.categories, model.network
    said = model.predict_panorama(pano, source)
    category = names[int(said.probabilities.argmax())] if category is None else category
    check_choice("category", category, names)
    image, label = net.image(pano, source), names.index(category)
    maps = all_maps(net.network, net.variables, image, label, net.mean, patch)
    if pano.elevations is None:  # As in a TFDS example, whose axes are those of the view.
        rows = np.array(model.view.row_elevations()) if pano.overhead is None else None
        pano = dataclasses.replace(pano, elevations=rows, max_range=model.view.range_scale)
    return Explanation(model, pano, source, category, said.label, patch, maps)


def choose_patch(model: "Model", size: int | None, stride: int | None, wrap: bool) -> Patch:
    """The patch with these settings, and defaults that take only seconds for the others."""
    network, shape = model.network.network, model.view.shape
    assert shape
    if stride is None:
        patch = quick_patch(network, shape, size, wrap)
    else:
        patch = Patch(min(Patch.size, *shape) if size is None else size, stride, wrap)
        patch.places(shape)  # Refuses one that is too large, before any scan is read.
    return dataclasses.replace(patch, views=model.view.images)
