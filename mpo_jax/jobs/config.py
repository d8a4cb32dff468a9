"""Configs: the defaults, the shipped files, and changes to them. Quick to import."""

import dataclasses
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from mpo_jax.data.settings import PRESETS, DataSettings
from mpo_jax.descriptors.describe import CHANNELS, JOINT_DESCRIPTORS
from mpo_jax.errors import InputError
from mpo_jax.models.settings import ModelSettings
from mpo_jax.settings import changed, convert, unknown_setting
from mpo_jax.storage import read_json
from mpo_jax.training.settings import RECIPES, TrainSettings

FORMAT = 1
_SECTIONS = ("data", "model", "train")

# A wheel holds the configs inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
_SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A config that has been checked, and whose open choices have been made."""

    name: str = "run"
    seed: int = 0
    data: DataSettings = dataclasses.field(default_factory=DataSettings)
    model: ModelSettings = dataclasses.field(default_factory=ModelSettings)
    train: TrainSettings = dataclasses.field(default_factory=TrainSettings)

    @classmethod
    def of(cls, config: "ConfigDict | Mapping[str, Any] | str | Path") -> "Experiment":
        """Checks a config, or the one with that name or path."""
        if isinstance(config, str | Path):
            config = get_config(config)
        plain = _typed(config.to_dict() if isinstance(config, ConfigDict) else config)
        if not 0 <= plain.seed < 2**31:
            raise InputError(f"seed must be from 0 to {2**31 - 1}, not {plain.seed}")
        least = {"cnn": 4, "pano": 16, "vgg11": 32}.get(plain.model.name, 0)  # For its pooling.
        if min(plain.data.shape, default=0) < least:
            raise InputError(f"{plain.model.name} needs a data.shape of {least},{least} or more")
        data = plain.data.resolved().replace(channels=_channels(plain))
        return dataclasses.replace(plain, data=data)

    def to_dict(self) -> dict[str, Any]:
        """What a run's config.json holds."""
        return {"format": FORMAT, **dataclasses.asdict(self)}

    def settings(self) -> dict[str, Any]:
        """Every setting by its dotted key. The name is none."""
        sections = {section: dataclasses.asdict(getattr(self, section)) for section in _SECTIONS}
        dotted = {f"{s}.{key}": value for s in sections for key, value in sections[s].items()}
        return {"seed": self.seed, **dotted}


def default_config(data: str = "mpo_sim/sparse", network: str = "cnn") -> ConfigDict:
    """A network with its usual training, on the data of that TFDS name. Config files start here."""
    usual = Experiment(data=PRESETS[data], model=ModelSettings(network), train=RECIPES[network])
    return ConfigDict(dataclasses.asdict(usual), type_safe=False).lock()


def shipped_configs() -> list[str]:
    """The names that `get_config` finds anywhere."""
    return sorted(path.stem for path in _SHIPPED.glob("[a-z]*.py"))


def get_config(name: str | Path, changes: Mapping[str, Any] | None = None) -> ConfigDict:
    """A shipped config, a Python file that defines `get_config()`, or a run's config.json.

    Args:
      name: Its name or path.
      changes: New values by dotted key, as in {"train.batch_size": 32}. Text is converted.
        Another network brings its usual training, where the config has that of its own.
    """
    path = Path(name).expanduser()
    if not (path.suffix and path.is_file()):
        like_shipped = path.suffix in ("", ".py") and path.parent.parts in ((), ("configs",))
        if not (like_shipped and path.stem in shipped_configs()):
            raise InputError(f"{name}: no such config; choose from {', '.join(shipped_configs())}")
        path = _SHIPPED / f"{path.stem}.py"
    config = read_json(path, FORMAT) if path.suffix == ".json" else _run_file(path)
    experiment = _typed(config)
    known = experiment.settings()
    values = dataclasses.asdict(experiment)
    changes = changes or {}
    if (model := changes.get("model.name", experiment.model.name)) != experiment.model.name:
        old = RECIPES.get(experiment.model.name, TrainSettings())
        usual = (key for key, value in values["train"].items() if value == getattr(old, key))
        values["train"] |= {key: getattr(RECIPES.get(model, old), key) for key in usual}
        if path.suffix == ".json" and experiment.data.channels == experiment.model.usual_channels:
            values["data"]["channels"] = ()  # A run spells out the channels of its own model.
    for key, value in changes.items():
        if key not in (*known, "name"):
            raise unknown_setting(key, known)
        section, _, field = key.rpartition(".")
        (values[section] if section else values)[field] = value
    return ConfigDict(dataclasses.asdict(_typed(values)), type_safe=False).lock()


def _run_file(path: Path) -> dict[str, Any]:
    try:
        config = runpy.run_path(str(path))["get_config"]()
        return {**config.to_dict(), "name": path.stem}
    except Exception as error:  # The file is the user's own code.
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(f"{path}: cannot call its get_config() ({cause})") from error


def _typed(config: Mapping[str, Any]) -> Experiment:
    """Settings that the config lacks, as one from an earlier release may, keep their defaults."""
    usual = Experiment()
    if unknown := sorted(config.keys() - {"format", "name", "seed", *_SECTIONS}):
        raise unknown_setting(unknown[0], usual.settings())
    return Experiment(
        name=str(config.get("name", usual.name)),
        seed=convert("seed", config.get("seed", usual.seed), int),
        **{s: changed(getattr(usual, s), s, config.get(s) or {}) for s in _SECTIONS},
    )


def _channels(experiment: Experiment) -> tuple[str, ...]:
    model = experiment.model
    channels = tuple(c for c in CHANNELS if c in experiment.data.channels) or model.usual_channels
    if model.name in (*JOINT_DESCRIPTORS, "spin") and channels != model.usual_channels:
        raise InputError(
            f"{model.name} reads {' and '.join(model.usual_channels)}; leave data.channels unset"
        )
    if model.name == "pano" and "depth" not in channels:
        raise InputError("pano reads depth, with or without reflectance; see data.channels")
    return channels
