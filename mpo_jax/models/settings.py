"""The `model` part of a config."""

import dataclasses
from typing import TYPE_CHECKING

from mpo_jax.descriptors.describe import CHANNELS, DESCRIPTORS, JOINT_DESCRIPTORS
from mpo_jax.errors import check_at_least, check_choice

if TYPE_CHECKING:
    import flax.linen as nn

NETWORKS = ("cnn",)


@dataclasses.dataclass(frozen=True)
class ModelSettings:
    """Which model to train.

    Attributes:
      name: A network, or a descriptor whose histograms go to an SVM.
      init: Whose default initialisation a network gets: "flax" or "torch".
      dimensions: How many the SVD of 2D-LTP and 2D-LQP keeps.
    """

    name: str = "cnn"
    init: str = "flax"
    dimensions: int = 25

    def __post_init__(self) -> None:
        check_choice("model.name", self.name, NETWORKS + DESCRIPTORS)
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

    def network(self, categories: int) -> "nn.Module":
        """The Flax module, for a model that is a network."""
        from mpo_jax.models.cnn import CNN

        return CNN(categories, self.init)
