"""Configs. A user edits a `ConfigDict`, and jobs read the `Experiment` that it is checked into."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict, FieldReference

from mpo_jax.conversion import changed, convert, unknown_setting
from mpo_jax.data.settings import PRESETS, DataSettings
from mpo_jax.descriptors.describe import CHANNELS
from mpo_jax.errors import InputError
from mpo_jax.models.registry import METHODS, ModelSettings
from mpo_jax.models.train_settings import TrainSettings
from mpo_jax.plugins import describe_fault, run_plugin
from mpo_jax.runs.folder import CONFIG_FORMAT
from mpo_jax.storage import read_json

_SECTIONS = ("data", "model", "train")
_FOR_FILES = [
    f"data.{key}"
    for key in ("set_pattern", "topic", "frame", "layout", "units", "scans_in", "intensity_max")
]
_FOR_SIMULATOR = [
    f"data.{key}"
    for key in ("seed", "categories", "sets", "scans_per_set", "sites_per_set", "rays", "like")
]

# A wheel holds the configs inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
_SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

Settings = Mapping[str, Any]  # By dotted key, as in {"train.batch_size": 32}.


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A config that has been checked, with every default filled in."""

    name: str = "run"
    seed: int = 0
    data: DataSettings = dataclasses.field(default_factory=DataSettings)
    model: ModelSettings = dataclasses.field(default_factory=ModelSettings)
    train: TrainSettings = dataclasses.field(default_factory=TrainSettings)

    @classmethod
    def of(cls, config: "Config", changes: Settings | None = None) -> "Experiment":
        """Checks a config, or the one with that name or path, after these changes."""
        typed = _typed({**_given(config), **(changes or {})})
        model, train, least = typed.model, typed.train, typed.model.method.smallest
        if not 0 <= typed.seed < 2**31:
            raise InputError(f"seed must be from 0 to {2**31 - 1}, not {typed.seed}")
        if min(typed.data.shape, default=0) < least:
            raise InputError(f"{model.name} needs a data.shape of {least},{least} or more")
        if train.start_from not in ("", "built-in"):
            start = Path(train.start_from).expanduser().resolve()
            train = dataclasses.replace(train, start_from=str(start))
        elif model.name != "polar" or model.width not in (None, 32):
            train = dataclasses.replace(train, start_from="")  # The built-in weights do not fit.
        data = _projected(model, typed.data.resolved())
        if train.distort and data.projection == "points":
            raise InputError(
                f"train.distort changes a panorama on the beams, and {model.name} reads bare "
                "points here; set it to false"
            )
        data = data.replace(channels=_channels(model, data.channels))
        return dataclasses.replace(typed, data=data, train=train)

    def to_dict(self) -> dict[str, Any]:
        """What a run's config.json holds."""
        return {"format": CONFIG_FORMAT, **dataclasses.asdict(self)}

    def settings(self) -> dict[str, Any]:
        """All that it holds but the name, by dotted key."""
        values = _flat(dataclasses.asdict(self))
        return {key: value for key, value in values.items() if key != "name"}

    def unused_settings(self) -> list[str]:
        """The keys of those that were changed, but that this method or this data cannot heed.

        They are no error, since one config may serve several methods, as in a sweep.
        """
        keys = self.model.method.unused_settings(self.train)
        keys += _FOR_FILES if self.data.dataset == "mpo_sim" else _FOR_SIMULATOR
        if self.data.projection == "points":
            keys.append("data.blend_holes")
            if self.data.dataset != "mpo_sim":  # There it is the sensor to simulate.
                keys.append("data.sensor")
        defaults = [
            Experiment(data=data, train=self.model.method.training).settings()
            for data in _presets(self.data)
        ]
        values = self.settings()
        return [key for key in keys if all(values[key] != own[key] for own in defaults)]


Config: TypeAlias = Experiment | ConfigDict | Mapping[str, Any] | str | os.PathLike[str]


class _MethodDefault(FieldReference):
    """A training setting that reads as the default of `model.name` until it is set."""

    def __init__(self, model: ConfigDict, key: str) -> None:
        super().__init__(None, object)
        self._model, self._key = model, key

    def get(self) -> Any:
        method = METHODS.get(self._model.name, METHODS["cnn"])  # A bad name is refused later.
        return getattr(method.training, self._key) if self.empty() else super().get()


def default_config(data: str = "mpo_sim/sparse", model: str = "cnn") -> ConfigDict:
    """A method with its default training, on the data of that TFDS name."""
    defaults = Experiment(data=PRESETS[data], model=ModelSettings(model))
    config = ConfigDict(dataclasses.asdict(defaults), type_safe=False)
    training = {key: _MethodDefault(config.model, key) for key in config.train}
    config.train = ConfigDict(training, type_safe=False)
    return config.lock()


def shipped_configs() -> list[str]:
    """The names that `get_config` finds anywhere."""
    return sorted(path.stem for path in _SHIPPED.glob("[a-z]*.py"))


def get_config(name: Config, changes: Settings | None = None) -> ConfigDict:
    """A shipped config, a Python file that defines `get_config()`, or a run's config.json.

    A `train` setting that nobody has set follows `model.name`, whenever and however that changes.

    Args:
      name: Its name or path.
      changes: New values by dotted key, as in {"train.batch_size": 32}. Text is converted.
    """
    given, config = {**_given(name), **(changes or {})}, default_config()
    typed = _flat(dataclasses.asdict(_typed(given)))
    config.update_from_flattened_dict({key: typed[key] for key in given})
    return config


def _given(config: Config) -> dict[str, Any]:
    """The settings that a config has chosen, by dotted key."""
    if isinstance(config, Experiment):
        config = config.to_dict()
    elif isinstance(config, str | os.PathLike):
        path = _find(config)
        if path.suffix != ".json":
            return _run_file(path) | {"name": path.stem}
        config = read_json(path, CONFIG_FORMAT)
    given = _flat(config)
    if given.pop("format", None):  # A run spells out its method's defaults too.
        stored = _typed(given)
        method, values = stored.model.method, stored.settings()
        defaults = _flat({"train": vars(method.training), "data": {"channels": method.channels}})
        return {k: v for k, v in given.items() if k not in defaults or values[k] != defaults[k]}
    return given


def _flat(config: ConfigDict | Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    options = {"preserve_field_references": True} if isinstance(config, ConfigDict) else {}
    flat: dict[str, Any] = {}
    for key, value in config.items(**options):
        if isinstance(value, ConfigDict | Mapping):
            flat |= _flat(value, f"{prefix}{key}.")
        elif not (isinstance(value, _MethodDefault) and value.empty()):
            flat[f"{prefix}{key}"] = config[key]
    return flat


def _find(name: str | os.PathLike[str]) -> Path:
    path = Path(name).expanduser()
    if path.suffix and path.is_file():
        return path.absolute()
    like_shipped = path.suffix in ("", ".py") and path.parent.parts in ((), ("configs",))
    if not (like_shipped and path.stem in shipped_configs()):
        raise InputError(f"{name}: no such config; choose from {', '.join(shipped_configs())}")
    return _SHIPPED / f"{path.stem}.py"


def _run_file(path: Path) -> dict[str, Any]:
    if "get_config" not in (names := run_plugin(path)):
        raise InputError(f"{path}: defines no get_config(); a file that only registers is a plugin")
    try:
        return _flat(names["get_config"]())
    except Exception as error:  # The file is the user's own code.
        raise InputError(f"{path}: get_config() fails: {describe_fault(error)}") from error


def _typed(given: Settings) -> Experiment:
    """Settings that are not given, as an earlier release's run lacks some, keep their defaults."""
    defaults = Experiment()
    if unknown := sorted(given.keys() - {"name", *defaults.settings()}):
        raise unknown_setting(unknown[0], defaults.settings())
    own = {
        section: {k.split(".")[1]: v for k, v in given.items() if k.startswith(f"{section}.")}
        for section in _SECTIONS
    }
    model = changed(defaults.model, "model", own["model"])
    return Experiment(
        name=str(given.get("name", defaults.name)),
        seed=convert("seed", given.get("seed", defaults.seed), int),
        data=changed(defaults.data, "data", own["data"]),
        model=model,
        train=changed(model.method.training, "train", own["train"]),
    )


def _projected(model: ModelSettings, data: DataSettings) -> DataSettings:
    """The data on the method's projection. A setting that only beams can heed is not dropped."""
    data = data.replace(projection=model.method.projection or data.projection)
    for key in ("shape", "elevations", "max_range", "channels"):
        defaults = {getattr(preset, key) for preset in _presets(data)}
        if data.projection == "points" and getattr(data, key) not in (*defaults, ("depth",)):
            remedy = "model.name=pano" if model.method.projection else "data.projection=beams"
            raise InputError(
                f"data.{key} is for the projection on the beams, and {model.name} reads bare "
                f"points here; leave it unset, or give --config.{remedy}"
            )
    return data


def _presets(data: DataSettings) -> list[DataSettings]:
    """Those that a config on this dataset may have started from."""
    return [preset for preset in PRESETS.values() if preset.dataset == data.dataset]


def _channels(model: ModelSettings, asked: tuple[str, ...]) -> tuple[str, ...]:
    method = model.method
    channels = tuple(c for c in CHANNELS if c in asked) or method.channels
    if method.fixed_channels and channels != method.channels:
        raise InputError(
            f"{model.name} reads {' and '.join(method.channels)}; leave data.channels unset"
        )
    if method.marks_view and "depth" not in channels:
        raise InputError(
            f"{model.name} reads depth, with or without reflectance; see data.channels"
        )
    return channels
