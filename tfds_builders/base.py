"""What the four builders share."""

import abc
import dataclasses
import functools
import inspect
import json
import shutil
from pathlib import Path
from typing import Any

import filelock
import tensorflow_datasets as tfds
from google.protobuf.json_format import ParseError
from tensorflow_datasets.core.dataset_builder import FileReaderBuilder

from mpo_jax.data.dataset import Description
from mpo_jax.data.encoding import Encoder, Tally, settle_view
from mpo_jax.data.examples import Histogram
from mpo_jax.data.sets import fold_count, split_name
from mpo_jax.data.settings import LOCATION, PRESETS, DataSettings
from mpo_jax.data.source import Source
from mpo_jax.errors import InputError, check_choice
from mpo_jax.progress import Progress
from mpo_jax.storage import fingerprint
from tfds_builders.beam import write_with_beam
from tfds_builders.features import features
from tfds_builders.prepared import Configs, damaged, is_stored_name, name_default, prepared_dataset
from tfds_builders.progress import BARS
from tfds_builders.shards import ShardWriter
from tfds_builders.tensorflow_reader import read_with_tensorflow

Found = Source | Description | None


def presets(name: str) -> list[tfds.core.BuilderConfig]:
    """The named configs of a builder."""
    names = (preset.split("/") for preset in PRESETS)
    return [tfds.core.BuilderConfig(name=config) for builder, config in names if builder == name]


class _OfflineInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would look the dataset up online."""


class ScanBuilder(FileReaderBuilder):
    """Prepares scans as panoramas, or as a descriptor's histograms, with a split for each set.

    A named config is only a starting point. The data goes under a stored name that holds one
    fingerprint of the settings and one of the files, so a change never meets a stale dataset.

    Args:
      config: A name from `BUILDER_CONFIGS`, the settings themselves, or a stored name.
      histogram: The descriptor to store in place of the panorama.
      progress: Told how preparing goes.
      data_dir: TFDS's folder.
      version: As in TFDS.
      file_format: "array_record", which needs no TensorFlow, or "tfrecord".
      **changes: Any field of `DataSettings`.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.builder_configs = Configs({config.name: config for config in cls.BUILDER_CONFIGS})

    def __init__(
        self,
        *,
        config: str | DataSettings | tfds.core.BuilderConfig | None = None,
        histogram: Histogram | None = None,
        progress: Progress = BARS,
        data_dir: Any = None,
        version: Any = None,
        file_format: Any = None,
        **changes: Any,
    ) -> None:
        config = getattr(config, "name", config) or self.BUILDER_CONFIGS[0].name
        data_dir = data_dir or tfds.core.constants.get_default_data_dir()
        self.data_root = Path(data_dir).expanduser().absolute()
        self._histogram, self._progress = histogram, progress
        self._found: Found
        if isinstance(config, str) and is_stored_name(config):
            if changes:
                raise InputError(f"{config} is stored data, whose {min(changes)} cannot change")
            self._found, name = prepared_dataset(self.data_root / self.name, config), config
        else:
            file_format = tfds.core.FileFormat.from_value(file_format or "array_record").value
            check_choice("file_format", file_format, ("array_record", "tfrecord"))
            name = self._locate(self._settings(config, changes), file_format)
            config = self.settings
        arguments = {"data_dir": self.data_root, "version": version, "file_format": file_format}
        try:
            super().__init__(config=tfds.core.BuilderConfig(name=name), **arguments)
        except (ParseError, json.JSONDecodeError) as error:
            raise damaged(self.data_root / self.name / name) from error
        self._original_state = {"config": config, "histogram": histogram, **arguments}

    def _settings(self, config: str | DataSettings, changes: dict[str, Any]) -> DataSettings:
        if isinstance(config, str):
            check_choice(f"the config of {self.name}", config, list(self.builder_configs))
            config = PRESETS[f"{self.name}/{config}"]
        settings = config.replace(**changes)
        return settings.replace(shape=(), elevations=()) if self._histogram else settings

    def _locate(self, settings: DataSettings, file_format: str) -> str:
        """Finds the scans, or a dataset made of them, and returns its stored name."""
        histogram = self._histogram
        recipe = {k: v for k, v in settings.changes().items() if k not in (*LOCATION, "channels")}
        kind = histogram.name if histogram else "x".join(map(str, settings.shape)) or "native"
        prefix = f"{kind}_{fingerprint([recipe, histogram and histogram.channels, file_format])}"
        self.settings, self._found = self._find(settings, prefix)
        if isinstance(found := self._found, Source):
            scans = [found.identity, found.simulated, settings.view().to_dict()]
            return f"{prefix}_{fingerprint(scans)}"
        return found.name.partition("/")[2] if found else prefix

    @abc.abstractmethod
    def _find(self, settings: DataSettings, prefix: str) -> tuple[DataSettings, Found]:
        """The settings with their location filled in, and the scans or a dataset made of them."""

    def _become(self, **changes: Any) -> None:
        """Starts again with other arguments, as the files and the format decide the folder."""
        arguments = {**self._original_state, "progress": self._progress, **changes}
        self.__dict__ = {}
        ScanBuilder.__init__(self, **arguments)

    @property
    def dataset_name(self) -> str:
        """The TFDS name and config of the data, known before preparing."""
        return f"{self.name}/{self.builder_config_name}"

    @property
    def about(self) -> Description:
        """What the prepared dataset holds."""
        return prepared_dataset(self.data_root / self.name, self.builder_config_name)

    @property
    def source(self) -> Source | Description:
        """The categories and the sets, which are known before preparing."""
        assert self._found is not None
        return self._found

    @functools.cached_property
    def info(self) -> tfds.core.DatasetInfo:
        """As in TFDS, whose cache would outlive `_become`, and the builder itself."""
        return self._info()

    def is_prepared(self) -> bool:
        """As in TFDS, which warns of a folder that is not there yet."""
        return Path(self.data_dir).is_dir() and super().is_prepared()

    def _create_builder_config(self, builder_config: Any, version: Any) -> Any:
        return builder_config  # TFDS would warn that it is none of the named ones.

    def _info(self) -> tfds.core.DatasetInfo:
        folder = Path(inspect.getfile(type(self))).parent
        content = None  # TFDS then reads the stored features.
        if not isinstance(self._found, Description):
            categories = (self._found or self.settings).categories
            content = features(categories, self.settings.shape, self._histogram is not None)
        return _OfflineInfo(
            builder=self,
            description=(folder / "README.md").read_text("utf-8"),
            citation=(folder.parent / "CITATIONS.bib").read_text("utf-8"),
            features=content,
            supervised_keys=("depth", "label"),
            disable_shuffling=True,
            metadata=tfds.core.MetadataDict(),
        )

    def download_and_prepare(
        self, *, download_config: Any = None, file_format: Any = None, **kwargs: Any
    ) -> None:
        """Prepares the dataset unless that is done. Of several processes, one does the work."""
        if file_format:
            self._become(file_format=file_format)
        config = download_config or tfds.download.DownloadConfig()
        again, folder = config.download_mode.overwrite_dataset, Path(self.data_dir)
        if isinstance(self.source, Description) and again:
            raise InputError(f"{self.dataset_name}: cannot be prepared again without its files")
        try:
            if again or not self.is_prepared():
                offline = dataclasses.replace(config, try_download_gcs=False)
                with self._lock(folder.parent):
                    for interrupted in folder.parent.glob("incomplete*"):
                        shutil.rmtree(interrupted)
                    super().download_and_prepare(download_config=offline, **kwargs)
        finally:
            name_default(self.data_root / self.name)
        if not self.info.initialized:
            self.info.read_from_directory(folder)

    def _lock(self, folder: Path) -> filelock.AcquireReturnProxy:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / ".lock")
        try:
            return lock.acquire(blocking=False)
        except filelock.Timeout:
            self._progress.note(f"Waiting for another process to prepare {self.dataset_name}")
            return lock.acquire()

    def _log_download_bytes(self) -> None:
        self._progress.note(f"Preparing {self.dataset_name} in {self.data_root}")

    def _log_download_done(self) -> None:
        """TFDS would print."""

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        source, settings = self.source, self.settings
        assert isinstance(source, Source)
        view = settle_view(settings.view(), source, settings.check)
        # With data.rays, simulated scans have fewer beams than the sensor that they stand for.
        projection = dataclasses.replace(view, adapt=settings.dataset == "mpo_sim")
        encoder = Encoder(projection, self._histogram, settings.check)
        tallies = self._write(source, encoder, download_config)
        about = Description(
            name=self.dataset_name,
            categories=source.categories,
            sets=tuple(
                dataclasses.replace(s, scans=tallies[i].scans) for i, s in enumerate(source.sets)
            ),
            view=view.to_dict(),
            simulated=source.simulated,
            drives=settings.drives,
            location={key: getattr(settings, key) for key in LOCATION},
            skipped=sum(tally.skipped for tally in tallies.values()),
        )
        self.info.metadata.update(about.to_dict())

    def _write(self, source: Source, encoder: Encoder, config: Any) -> dict[int, Tally]:
        """Writes the shards, and records the splits."""
        splits = {
            split_name(split): [i for i, s in enumerate(source.sets) if s.split == split]
            for split in range(fold_count(source.sets))
        }
        paths: dict[int, Path] = {}
        for name, indices in splits.items():
            files = self._get_filename_template(name).sharded_filepaths(len(indices))
            paths.update(zip(indices, map(Path, files), strict=True))
        writer = ShardWriter(source, encoder, self.info.features, self.info.file_format)
        if config.beam_runner or config.beam_options:
            tallies = write_with_beam(writer, paths, config)
        else:
            with self._progress.task("preparing", source.size, "scan") as advance:
                tallies = writer.write_all(paths, advance)
        infos = [
            tfds.core.SplitInfo(
                name=name,
                shard_lengths=[tallies[index].scans for index in indices],
                num_bytes=sum(paths[index].stat().st_size for index in indices),
                filename_template=self._get_filename_template(name),
            )
            for name, indices in splits.items()
        ]
        self.info.set_splits(tfds.core.SplitDict(infos))
        return tallies

    def _as_dataset(self, split: Any, **options: Any) -> Any:
        if self.info.file_format != tfds.core.FileFormat.ARRAY_RECORD:
            return super()._as_dataset(split, **options)
        return read_with_tensorflow(self, split, **options)
