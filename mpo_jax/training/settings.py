"""The `train` part of a config."""

import dataclasses

from mpo_jax.errors import check_at_least, check_choice


@dataclasses.dataclass(frozen=True)
class TrainSettings:
    """How a network is trained. The numbers are those of the CNN paper, section IV-B.

    Attributes:
      optimizer: "adamw", or "adam_l2" for Adam with the L2 term in the loss, as in the paper.
      learning_rate: Adam's step size.
      weight_decay: The coefficient of the decay, or of the L2 term.
      batch_size: Scans a step, over all devices together.
      max_epochs: Where to stop if the validation loss still improves.
      patience: Stop after this many epochs without a better validation loss.
      augment: Whether to flip and shift the training panoramas at random.
    """

    optimizer: str = "adamw"
    learning_rate: float = 1e-4
    weight_decay: float = 5e-4
    batch_size: int = 64
    max_epochs: int = 300
    patience: int = 10
    augment: bool = True

    def __post_init__(self) -> None:
        check_choice("train.optimizer", self.optimizer, ("adamw", "adam_l2"))
        for key in ("learning_rate", "weight_decay"):
            check_at_least(f"train.{key}", getattr(self, key), 0)
        for key in ("batch_size", "max_epochs", "patience"):
            check_at_least(f"train.{key}", getattr(self, key), 1)
