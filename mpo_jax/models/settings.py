"""The `model` part of a config."""

import dataclasses
from typing import TYPE_CHECKING

from mpo_jax.descriptors.describe import CHANNELS, DESCRIPTORS, JOINT_DESCRIPTORS
from mpo_jax.errors import InputError, check_at_least, check_choice

if TYPE_CHECKING:
    import flax.linen as nn

    from mpo_jax.geometry.view import View

# Each network, and the parts that `without` can take from it.
NETWORKS = {
    "cnn": (),
    "vgg11": ("wrap", "pooling"),
    "pano": ("wrap", "pooling", "geometry", "masks"),
}


@dataclasses.dataclass(frozen=True)
class ModelSettings:
    """Which model to train.

    Attributes:
      name: A network, or a descriptor whose histograms go to an SVM.
      init: Whose default initialisation the CNN gets: "flax" or "torch".
      dimensions: How many the SVD of 2D-LTP and 2D-LQP keeps.
      without: The parts of a network to leave out, as in an ablation.
    """

    name: str = "cnn"
    init: str = "flax"
    dimensions: int = 25
    without: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_choice("model.name", self.name, (*NETWORKS, *DESCRIPTORS))
        if extra := set(self.without) - set(NETWORKS.get(self.name, ())):
            parts = ", ".join(NETWORKS.get(self.name, ())) or "nothing"
            raise InputError(
                f"model.without has {min(extra)!r}; {self.name} can do without {parts}"
            )
        check_choice("model.init", self.init, ("flax", "torch"))
        check_at_least("model.dimensions", self.dimensions, 1)

    @property
    def is_network(self) -> bool:
        return self.name in NETWORKS

    @property
    def usual_channels(self) -> tuple[str, ...]:
        """The channels that its paper gives it."""
        return ("depth",) if self.is_network or self.name == "spin" else CHANNELS

    @property
    def svd_dimensions(self) -> int | None:
        """None for the descriptors that keep all their bins."""
        return self.dimensions if self.name in JOINT_DESCRIPTORS else None

    def inputs(self, channels: tuple[str, ...]) -> tuple[str, ...]:
        """The attributes of a `Panorama` that it reads for these channels."""
        return ("marked_depth", *channels[1:]) if self.name == "pano" else channels

    def network(self, categories: int, view: "View") -> "nn.Module":
        """The Flax module, for a model that is a network."""
        if self.name == "pano":
            from mpo_jax.models.pano import Pano

            return Pano(
                categories, view.row_elevations(), view.range_scale, frozenset(self.without)
            )
        if self.name == "vgg11":
            from mpo_jax.models.vgg import VGG11

            return VGG11(categories, "wrap" not in self.without, "pooling" not in self.without)
        from mpo_jax.models.cnn import CNN

        return CNN(categories, self.init)
