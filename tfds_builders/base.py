"""What the four builders share."""

import abc
import functools
import json
import shutil
from pathlib import Path
from typing import Any, ClassVar

import filelock
import tensorflow_datasets as tfds
from google.protobuf.json_format import ParseError
from tensorflow_datasets.core.dataset_builder import FileReaderBuilder

from mpo_jax.data.dataset import Description
from mpo_jax.data.examples import Histogram, schema
from mpo_jax.data.settings import PRESETS, DataSettings
from mpo_jax.data.source import Source
from mpo_jax.errors import InputError, check_choice
from mpo_jax.progress import Progress, as_progress
from tfds_builders import prepared
from tfds_builders.shards import write_dataset
from tfds_builders.tensorflow_reader import read_with_tensorflow

Found = Source | Description | None


def presets(name: str) -> list[tfds.core.BuilderConfig]:
    """The named configs of a builder."""
    names = (preset.split("/") for preset in PRESETS)
    return [tfds.core.BuilderConfig(name=config) for builder, config in names if builder == name]


class _Configs(dict[str, tfds.core.BuilderConfig]):
    """Also claims every stored name, as TFDS asks without saying in which `data_dir`.

    It would open the rest with a builder of its own, which cannot give array_record to tf.data.
    """

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or prepared.is_stored_name(name)


class _OfflineInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would look the dataset up online."""


class ScanBuilder(FileReaderBuilder):
    """Prepares scans as panoramas, or as a descriptor's histograms, with a split for each set.

    A named config is only a starting point. The data goes under a stored name that holds one
    fingerprint of the settings and one of the scans, so a change never meets a stale dataset.

    Args:
      config: A name from `BUILDER_CONFIGS`, the settings themselves, or a stored name.
      histogram: The descriptor to store in place of the panorama.
      progress: Told how preparing goes.
      earlier: The dataset of a run that is being resumed. It is kept if no scan has changed.
      data_dir: TFDS's folder.
      version: As in TFDS.
      file_format: "array_record", which needs no TensorFlow, or "tfrecord".
      max_examples_per_split: Makes a short dataset for trials, under a name of its own.
      **changes: Any field of `DataSettings`.
    """

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar = {"1.0.0": "The first format."}

    def __init__(
        self,
        *,
        config: str | DataSettings | tfds.core.BuilderConfig | None = None,
        histogram: Histogram | None = None,
        progress: Progress | bool = True,
        earlier: Description | None = None,
        data_dir: Any = None,
        version: Any = None,
        file_format: Any = None,
        max_examples_per_split: int | None = None,
        **changes: Any,
    ) -> None:
        config = getattr(config, "name", config) or self.BUILDER_CONFIGS[0].name
        data_dir = data_dir or tfds.core.constants.get_default_data_dir()
        self.data_root = Path(data_dir).expanduser().absolute()
        self.folder = self.data_root / self.name
        self.histogram, self._limit = histogram, max_examples_per_split
        self._progress = as_progress(progress)
        self._found: Found
        if isinstance(config, str) and prepared.is_stored_name(config):
            if changes:
                raise InputError(f"{config} is stored data, whose {min(changes)} cannot change")
            self._found, name = prepared.open_dataset(self.folder, config), config
        else:
            file_format = tfds.core.FileFormat.from_value(file_format or "array_record").value
            check_choice("file_format", file_format, ("array_record", "tfrecord"))
            name = self._locate(self._settings(config, changes), file_format, earlier)
            config = self.settings
        arguments = {"data_dir": self.data_root, "version": version, "file_format": file_format}
        own = {"config": config, "histogram": histogram, "max_examples_per_split": self._limit}
        self._arguments: dict[str, Any] = arguments | own
        self._cached_info = None
        try:
            super().__init__(config=name, **arguments)
        except (ParseError, json.JSONDecodeError) as error:
            raise prepared.damaged(self.folder / name) from error

    def __reduce__(self) -> tuple[Any, ...]:
        """A loader's workers open the stored data, and list no files."""
        stored = {"config": self.builder_config_name} if self.is_prepared() else {}
        return functools.partial(type(self), **self._arguments | stored), ()

    @tfds.core.utils.classproperty
    @classmethod
    def builder_configs(cls) -> dict[str, tfds.core.BuilderConfig]:
        """The named configs."""
        return _Configs({config.name: config for config in cls.BUILDER_CONFIGS})

    @classmethod
    def get_builder_config(cls, name: str, version: Any = None) -> tfds.core.BuilderConfig:
        """Any stored name is a config, also before it is prepared."""
        return tfds.core.BuilderConfig(name=name)

    def _settings(self, config: str | DataSettings, changes: dict[str, Any]) -> DataSettings:
        if isinstance(config, str):
            names = [preset.name for preset in self.BUILDER_CONFIGS]
            check_choice(f"the config of {self.name}", config, names)
            config = PRESETS[f"{self.name}/{config}"]
        settings = config.replace(**changes)
        return settings.replace(shape=(), elevations=()) if self.histogram else settings

    def _locate(self, settings: DataSettings, file_format: str, earlier: Description | None) -> str:
        """Finds the scans, or a dataset made of them, and returns its stored name."""
        prefix = prepared.name_prefix(settings, self.histogram, file_format, self._limit)
        self.settings, found = self._find(settings, prefix)
        if earlier and not earlier.name.startswith(f"{self.name}/{prefix}_"):
            earlier = None
        if earlier and prepared.can_resume(self.folder, earlier, found, self.settings):
            found = earlier
        self._found = found
        if isinstance(found, Source):
            view = settings.view().to_dict()
            return prepared.name_for(self.folder, prefix, found, view, earlier, self._progress)
        return found.config if found else prefix

    @abc.abstractmethod
    def _find(self, settings: DataSettings, prefix: str) -> tuple[DataSettings, Found]:
        """The settings with their location filled in, and the scans or a dataset made of them."""

    @property
    def dataset_name(self) -> str:
        """The TFDS name and config of the data, known before preparing."""
        return f"{self.name}/{self.builder_config_name}"

    @property
    def about(self) -> Description:
        """What the prepared dataset holds."""
        return prepared.open_dataset(self.folder, self.builder_config_name)

    @property
    def source(self) -> Source | Description:
        """The categories and the sets, which are known before preparing."""
        assert self._found is not None
        return self._found

    @property
    def info(self) -> tfds.core.DatasetInfo:
        """As in TFDS, whose cache would not follow a change of the stored name."""
        self._cached_info = self._cached_info or self._info()
        return self._cached_info

    def is_prepared(self) -> bool:
        """As in TFDS, which warns of a folder that is not there yet."""
        return Path(self.data_dir).is_dir() and super().is_prepared()

    def download_and_prepare(
        self, *, download_config: Any = None, file_format: Any = None, **_: Any
    ) -> None:
        """Prepares the dataset unless that is done. Of several processes, one does the work.

        TFDS's own method would go online, print, and store a short dataset as if it were whole.
        """
        config = download_config or tfds.download.DownloadConfig()
        changes = {
            "file_format": file_format,
            "max_examples_per_split": config.max_examples_per_split,
            "path": config.manual_dir and self._path_in(Path(config.manual_dir)),
        }
        if changes := {key: value for key, value in changes.items() if value is not None}:
            # They decide the stored name, and with it the folder.
            ScanBuilder.__init__(self, **self._arguments | changes, progress=self._progress)
        if isinstance(self.source, Source) and self.source.passed_over:
            self._progress.note(self.source.passed_over)
        if config.download_mode.overwrite_dataset or not self.is_prepared():
            self._download_and_prepare(None, config)
        if not self.info.initialized:
            self.info.read_from_directory(self.data_dir)

    def _path_in(self, manual_dir: Path) -> Path:
        return manual_dir / self.name if (manual_dir / self.name).is_dir() else manual_dir

    # TFDS's three hooks for subclasses.

    def _info(self) -> tfds.core.DatasetInfo:
        features = None  # TFDS then reads the stored ones.
        if not isinstance(self._found, Description):
            fields = schema(self.settings.view(), self.histogram is not None)
            features = {
                name: tfds.features.Tensor(shape=shape, dtype=dtype, encoding="bytes")
                if shape
                else dtype
                for name, (dtype, shape) in fields.items()
            }
            names = list((self._found or self.settings).categories)
            features.update(label=tfds.features.ClassLabel(names=names))
            features.update(source=tfds.features.Text())
        return _OfflineInfo(
            builder=self,
            description=Path(__file__)
            .with_name(self.name)
            .joinpath("README.md")
            .read_text("utf-8"),
            citation=Path(__file__).with_name("CITATIONS.bib").read_text("utf-8"),
            features=features and tfds.features.FeaturesDict(features),
            supervised_keys=("depth", "label"),
            disable_shuffling=True,
            metadata=tfds.core.MetadataDict(),
        )

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        if not isinstance(source := self.source, Source):
            raise InputError(f"{self.dataset_name}: cannot be prepared again without its files")
        again, folder = download_config.download_mode.overwrite_dataset, Path(self.data_dir)
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder.parent / ".lock")
        try:
            held = lock.acquire(blocking=False)
        except filelock.Timeout:
            self._progress.note(f"Waiting for another process to prepare {self.dataset_name}")
            held = lock.acquire()
        with held:
            if folder.exists() and not again:
                return
            for interrupted in folder.parent.glob("incomplete*"):
                shutil.rmtree(interrupted)
            self._progress.note(f"Preparing {self.dataset_name} in {self.data_root}")
            with tfds.core.utils.incomplete_dir(folder, overwrite=again) as partial:
                what = source, self.settings, self.histogram, self._limit
                write_dataset(self.info, Path(partial), *what, download_config, self._progress)
        self.info.update_data_dir(self.data_dir)
        prepared.name_default(self.folder)

    def _as_dataset(self, split: Any, **options: Any) -> Any:
        if self.info.file_format != tfds.core.FileFormat.ARRAY_RECORD:
            return super()._as_dataset(split, **options)
        return read_with_tensorflow(self, split, **options)
