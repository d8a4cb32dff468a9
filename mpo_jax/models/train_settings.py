"""The `train` part of a config, and the losses, augmentations and optimizers that it can name."""

import dataclasses
from collections.abc import Callable
from typing import Any

from mpo_jax.errors import InputError, check_at_least, check_choice
from mpo_jax.plugins import check_registered, register

Function = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class TrainSettings:
    """How a network is trained. The numbers are those of the CNN paper, section IV-B.

    Attributes:
      optimizer: "adamw"; "adam_l2" for Adam with the L2 term in the loss, as in the paper; "sgd",
        with that term and a momentum of 0.9; "muon"; or a registered one.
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
      loss: "cross_entropy", or a registered one. Validation always uses the cross-entropy.
      augmentations: "hide_sector" or registered ones, which follow `augment` and `distort`.
      start_from: A saved model of the same network, whose weights replace the random ones.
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
    loss: str = "cross_entropy"
    augmentations: tuple[str, ...] = ()
    start_from: str = ""

    def __post_init__(self) -> None:
        check_registered("train.optimizer", self.optimizer, OPTIMIZERS)
        check_registered("train.loss", self.loss, LOSSES)
        for name in self.augmentations:
            check_registered("train.augmentations", name, AUGMENTATIONS)
        check_choice("train.schedule", self.schedule, ("constant", "cosine"))
        check_choice("train.precision", self.precision, ("float32", "bfloat16"))
        if not 0 <= self.smoothing < 1:
            raise InputError(f"train.smoothing must be from 0 to below 1, not {self.smoothing}")
        for key in ("learning_rate", "weight_decay"):
            check_at_least(f"train.{key}", getattr(self, key), 0)
        for key in ("batch_size", "max_epochs", "patience"):
            check_at_least(f"train.{key}", getattr(self, key), 1)

    @property
    def stops_early(self) -> bool:
        """Whether the validation loss picks the epoch. A schedule runs to its end instead."""
        return self.schedule == "constant"


def register_loss(name: str, loss: Function) -> None:
    """Lets `train.loss` name `loss(logits, targets)`, which gives one value for each scan.

    Both arguments are (N, categories), as for `optax.softmax_cross_entropy`, and the targets are
    one-hot after smoothing. An ensemble's members, or the forms that an augmentation makes, add a
    leading axis to both.
    """
    register(LOSSES, name, loss)


def register_augmentation(name: str, augmentation: Function) -> None:
    """Lets `train.augmentations` name `augmentation(key, images)`, written in JAX.

    It takes and gives (N, rows, columns, channels) images. The last one may instead give several
    forms of each, as (forms, N, rows, columns, channels), for a loss that compares them.
    """
    register(AUGMENTATIONS, name, augmentation)


def register_optimizer(name: str, optimizer: Function) -> None:
    """Lets `train.optimizer` name `optimizer(learning_rate=..., weight_decay=...)`.

    It gives an Optax transformation, as `optax.lion` does. The rate is that of the current step.
    """
    register(OPTIMIZERS, name, optimizer)


def _optax() -> Any:
    import optax  # Reading a config or loading a model must not wait for it.

    return optax


def _with_l2(weight_decay: float, optimizer: Any) -> Any:
    """Descends the loss plus weight_decay / 2 x the sum of squared weights."""
    return _optax().chain(_optax().add_decayed_weights(weight_decay), optimizer)


def _muon(learning_rate: Any, weight_decay: float) -> Any:
    """Orthogonalised updates for the kernels, but AdamW for a last layer that is named "logits"."""
    import jax

    def axes(path: Any, weights: Any) -> Any:
        names, last = [part.key for part in path], weights.ndim - 1
        is_hidden = names[-1] == "kernel" and "logits" not in names and last > 0
        return (
            _optax().contrib.MuonDimensionNumbers(tuple(range(last)), last) if is_hidden else None
        )

    return _optax().contrib.muon(
        learning_rate,
        beta=0.9,
        weight_decay=weight_decay,
        adam_weight_decay=weight_decay,
        muon_weight_dimension_numbers=lambda params: jax.tree.map_with_path(axes, params),
        consistent_rms=0.2,  # So that AdamW's learning rates suit it.
    )


def _hide_sector(key: Any, images: Any) -> Any:
    from mpo_jax.geometry.augment import hide_sector

    return hide_sector(key, images)


LOSSES: dict[str, Function] = {
    "cross_entropy": lambda logits, targets: _optax().softmax_cross_entropy(logits, targets)
}
AUGMENTATIONS: dict[str, Function] = {"hide_sector": _hide_sector}
OPTIMIZERS: dict[str, Function] = {
    "adamw": lambda **settings: _optax().adamw(**settings),
    "muon": _muon,
    "adam_l2": lambda learning_rate, weight_decay: _with_l2(
        weight_decay, _optax().adam(learning_rate)
    ),
    "sgd": lambda learning_rate, weight_decay: _with_l2(
        weight_decay, _optax().sgd(learning_rate, momentum=0.9)
    ),
}
