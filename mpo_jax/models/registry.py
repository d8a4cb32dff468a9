"""Every method that `model.name` can name, with its default training. Quick to import."""

import abc
import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from mpo_jax.conversion import changed
from mpo_jax.data.examples import Histogram
from mpo_jax.descriptors.describe import CHANNELS, JOINT_DESCRIPTORS
from mpo_jax.errors import InputError, check_at_least, check_choice
from mpo_jax.models.train_settings import TrainSettings
from mpo_jax.plugins import check_registered, describe_fault, register

if TYPE_CHECKING:
    import flax.linen as nn

    from mpo_jax.geometry.view import View
    from mpo_jax.models.classifiers import Classifier

Channels = tuple[str, ...]
Arrays = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class ModelSettings:
    """The `model` part of a config.

    Attributes:
      name: A network, or a descriptor whose histograms go to an SVM.
      init: Whose default initialisation the CNN gets: "flax" or "torch".
      dimensions: How many the SVD of 2D-LTP and 2D-LQP keeps.
      without: The parts of a network to leave out, as in an ablation.
      dropout: A network's dropout rate; by default, its own.
      width: The channels of a network's first convolution; by default, its own.
    """

    name: str = "cnn"
    init: str = "flax"
    dimensions: int = 25
    without: tuple[str, ...] = ()
    dropout: float | None = None
    width: int | None = None

    def __post_init__(self) -> None:
        check_registered("model.name", self.name, METHODS)
        if extra := set(self.without) - set(self.method.parts):
            parts = ", ".join(self.method.parts) or "nothing"
            raise InputError(
                f"model.without has {min(extra)!r}; {self.name} can do without {parts}"
            )
        check_choice("model.init", self.init, ("flax", "torch"))
        check_at_least("model.dimensions", self.dimensions, 1)
        if self.width is not None:
            check_at_least("model.width", self.width, 1)
        if not 0 <= (self.dropout or 0) < 1:
            raise InputError(f"model.dropout must be from 0 to below 1, not {self.dropout}")

    @property
    def method(self) -> "Method":
        """What the name stands for."""
        return METHODS[self.name]

    @property
    def svd_dimensions(self) -> int | None:
        """`dimensions`, for a method that has an SVD."""
        return self.dimensions if isinstance(self.method, SvmMethod) and self.method.svd else None

    def inputs(self, channels: Channels) -> Channels:
        """The attributes of a `Panorama` that it reads for these channels."""
        return ("marked_depth", *channels[1:]) if self.method.marks_view else channels

    def histogram(self, channels: Channels) -> Histogram | None:
        """The descriptor that its dataset holds; None for panoramas."""
        return self.method.histogram(self, channels)

    def network(self, categories: int, view: "View") -> "nn.Module":
        """The Flax module, for a method that is a network."""
        assert isinstance(self.method, NetworkMethod)
        try:
            network = self.method.build(categories, view, self)
        except TypeError as error:
            raise InputError(f"the network {self.name} fails: {describe_fault(error)}") from error
        fields = {key: getattr(self, key) for key in ("dropout", "width")}
        fields = {key: value for key, value in fields.items() if value is not None}
        if missing := fields.keys() - {field.name for field in dataclasses.fields(network)}:
            key = min(missing)
            raise InputError(f"model.{key} is set, but {self.name}'s module has no field {key}")
        return network.clone(**fields)

    def restore(
        self, arrays: Arrays, categories: int, channels: Channels, view: "View"
    ) -> "Classifier":
        """The classifier whose `to_arrays` gave these. Raises ValueError if they are another's."""
        return self.method.restore(self, arrays, categories, channels, view)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method(abc.ABC):
    """A way to learn categories from panoramas.

    Attributes:
      training: Its default training.
      channels: Those that it reads by default.
      fixed_channels: Whether it can read no others.
      marks_view: Whether it reads depth with -1 outside the sensor's view.
      projection: The one that it reads, whatever `data.projection` says; None for either.
      parts: What `model.without` can take from it.
      smallest: The fewest rows and columns that it can pool.
    """

    training: TrainSettings = dataclasses.field(default_factory=TrainSettings)
    channels: Channels = ("depth",)
    fixed_channels: bool = False
    marks_view: bool = False
    projection: str | None = "beams"
    parts: tuple[str, ...] = ()
    smallest: int = 0

    @abc.abstractmethod
    def unused_settings(self, train: TrainSettings) -> list[str]:
        """The dotted keys of the settings that have no effect on it."""

    def histogram(self, model: ModelSettings, channels: Channels) -> Histogram | None:
        """See `ModelSettings.histogram`."""
        return None

    @abc.abstractmethod
    def restore(
        self, model: ModelSettings, arrays: Arrays, count: int, channels: Channels, view: "View"
    ) -> "Classifier":
        """See `ModelSettings.restore`."""


@dataclasses.dataclass(frozen=True)
class NetworkMethod(Method):
    """A Flax module on panoramas.

    Attributes:
      build: Makes it from the number of categories, the view and the settings.
      has_init: Whether it follows `model.init`.
    """

    build: Callable[[int, "View", ModelSettings], "nn.Module"]
    has_init: bool = False

    def unused_settings(self, train: TrainSettings) -> list[str]:
        used = {"model.init": self.has_init, "train.patience": train.stops_early}
        return ["model.dimensions", *(key for key, is_used in used.items() if not is_used)]

    def restore(
        self, model: ModelSettings, arrays: Arrays, count: int, channels: Channels, view: "View"
    ) -> "Classifier":
        from mpo_jax.models.classifiers import NetworkClassifier

        network, shape = model.network(count, view), view.input_shape(channels)
        return NetworkClassifier.from_arrays(arrays, network, model.inputs(channels), shape)


@dataclasses.dataclass(frozen=True)
class SvmMethod(Method):
    """The descriptor of the same name, then with `svd` a reduction, and then an SVM."""

    svd: bool = False

    def unused_settings(self, train: TrainSettings) -> list[str]:
        model = ["init", "dropout", "width", *([] if self.svd else ["dimensions"])]
        keys = [f"model.{key}" for key in model] + [f"train.{key}" for key in vars(train)]
        return [*keys, "data.shape", "data.elevations"]  # It reads the sensor's own grid.

    def histogram(self, model: ModelSettings, channels: Channels) -> Histogram:
        return Histogram(model.name, channels)

    def restore(
        self, model: ModelSettings, arrays: Arrays, count: int, channels: Channels, view: "View"
    ) -> "Classifier":
        from mpo_jax.models.classifiers import SvmClassifier

        return SvmClassifier.from_arrays(arrays, self.histogram(model, channels), count)


def register_network(name: str, module: Callable[..., "nn.Module"], **training: Any) -> None:
    """Lets `model.name` name a Flax module: `module(categories=6)(images, train)` gives logits.

    Args:
      name: All that a run stores of the module, so register it again before loading that run.
      module: The class. Its images are (N, rows, columns, channels), and its logits
        (N, categories). Fields called `dropout` and `width` follow those settings.
      **training: The `train` settings whose defaults differ from the CNN's.
    """
    defaults = changed(TrainSettings(), "train", training)
    method = NetworkMethod(
        lambda count, *_: module(categories=count), training=defaults, projection=None
    )
    register(METHODS, name, method)


def _cnn(categories: int, view: "View", settings: ModelSettings) -> "nn.Module":
    from mpo_jax.models.cnn import CNN

    return CNN(categories, settings.init)


def _vgg11(categories: int, view: "View", settings: ModelSettings) -> "nn.Module":
    from mpo_jax.models.vgg import VGG11

    return VGG11(categories, "wrap" not in settings.without, "pooling" not in settings.without)


def _pano(categories: int, view: "View", settings: ModelSettings) -> "nn.Module":
    from mpo_jax.models.pano import Pano

    return Pano(categories, view.row_elevations(), view.range_scale, frozenset(settings.without))


def _polar(categories: int, view: "View", settings: ModelSettings) -> "nn.Module":
    from mpo_jax.models.polar import Polar

    return Polar(categories)


METHODS: dict[str, Method] = {
    "cnn": NetworkMethod(_cnn, has_init=True, smallest=4),
    "vgg11": NetworkMethod(
        _vgg11, training=TrainSettings(optimizer="sgd"), parts=("wrap", "pooling"), smallest=32
    ),
    "pano": NetworkMethod(
        _pano,
        training=TrainSettings(
            learning_rate=3e-3,
            schedule="cosine",
            weight_decay=0.05,
            max_epochs=50,
            distort=True,
            smoothing=0.1,
        ),
        marks_view=True,
        parts=("wrap", "pooling", "geometry", "masks"),
        smallest=16,
    ),
    "polar": NetworkMethod(
        _polar,
        training=TrainSettings(
            optimizer="muon",
            learning_rate=3e-3,
            schedule="cosine",
            weight_decay=0.05,
            max_epochs=20,
            smoothing=0.1,
            augmentations=("hide_sector",),
        ),
        fixed_channels=True,
        projection="points",
    ),
    "spin": SvmMethod(fixed_channels=True),
    "lbp": SvmMethod(channels=CHANNELS),
    "lbp_u4": SvmMethod(channels=CHANNELS),
    **dict.fromkeys(JOINT_DESCRIPTORS, SvmMethod(svd=True, channels=CHANNELS, fixed_channels=True)),
}
