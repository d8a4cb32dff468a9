"""The `train` part of a config."""

import dataclasses

from mpo_jax.errors import InputError, check_at_least, check_choice


@dataclasses.dataclass(frozen=True)
class TrainSettings:
    """How a network is trained. The numbers are those of the CNN paper, section IV-B.

    Attributes:
      optimizer: "adamw"; "adam_l2" for Adam with the L2 term in the loss, as in the paper; or
        "sgd", with that term and a momentum of 0.9.
      learning_rate: The step size.
      schedule: "constant", with early stopping; or "cosine", which warms up, falls to 0 over
        `max_epochs` and keeps the last weights.
      weight_decay: The coefficient of the decay, or of the L2 term.
      batch_size: Scans a step, over all devices together.
      max_epochs: Where to stop if the validation loss still improves.
      patience: Stop after this many epochs without a better validation loss.
      augment: Whether to flip and shift the training panoramas at random.
      distort: Whether to also scale, tilt and thin them at random.
      smoothing: The share of each label that is spread over all categories.
      precision: "float32", or "bfloat16" for the layers' arithmetic while training.
    """

    optimizer: str = "adamw"
    learning_rate: float = 1e-4
    schedule: str = "constant"
    weight_decay: float = 5e-4
    batch_size: int = 64
    max_epochs: int = 300
    patience: int = 10
    augment: bool = True
    distort: bool = False
    smoothing: float = 0.0
    precision: str = "float32"

    def __post_init__(self) -> None:
        check_choice("train.optimizer", self.optimizer, ("adamw", "adam_l2", "sgd"))
        check_choice("train.schedule", self.schedule, ("constant", "cosine"))
        check_choice("train.precision", self.precision, ("float32", "bfloat16"))
        if not 0 <= self.smoothing < 1:
            raise InputError(f"train.smoothing must be from 0 to below 1, not {self.smoothing}")
        for key in ("learning_rate", "weight_decay"):
            check_at_least(f"train.{key}", getattr(self, key), 0)
        for key in ("batch_size", "max_epochs", "patience"):
            check_at_least(f"train.{key}", getattr(self, key), 1)

    def compiled(self) -> "TrainSettings":
        """Only what the compiled step depends on, so that a sweep over the rest reuses it."""
        return dataclasses.replace(
            self, learning_rate=1.0, schedule="constant", batch_size=1, max_epochs=1, patience=1
        )


# How each network is usually trained.
RECIPES = {
    "cnn": TrainSettings(),
    "vgg11": TrainSettings(optimizer="sgd"),
    "pano": TrainSettings(
        learning_rate=3e-3,
        schedule="cosine",
        weight_decay=0.05,
        max_epochs=50,
        distort=True,
        smoothing=0.1,
    ),
}
