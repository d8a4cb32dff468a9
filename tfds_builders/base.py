"""What the four builders share."""

import abc
import dataclasses
import functools
import inspect
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import tensorflow_datasets as tfds

from mpo_jax.data.dataset import Description
from mpo_jax.data.encoding import Encoder, settle_view
from mpo_jax.data.examples import Histogram
from mpo_jax.data.sets import fold_count, split_name
from mpo_jax.data.settings import LOCATION, PRESETS, DataSettings
from mpo_jax.data.source import Source
from mpo_jax.progress import SILENT, Progress
from mpo_jax.storage import fingerprint
from tfds_builders.features import features
from tfds_builders.tensorflow_reader import read_with_tensorflow


def presets(name: str) -> list[tfds.core.BuilderConfig]:
    """The named configs of a builder."""
    names = (preset.split("/") for preset in PRESETS)
    return [tfds.core.BuilderConfig(name=config) for builder, config in names if builder == name]


class _OfflineInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would look the dataset up online."""


class ScanBuilder(tfds.core.ShardBasedBuilder):
    """Prepares scans as panoramas, or as a descriptor's histograms, with a split for each set.

    A named config is only a starting point. The data goes under a config whose name holds one
    fingerprint of the settings and one of the files, so a change never meets a stale dataset.

    Args:
      config: A name from `BUILDER_CONFIGS`, or the settings themselves.
      histogram: The descriptor to store in place of the panorama.
      progress: Told how preparing goes.
      data_dir: TFDS's folder.
      version: As in TFDS.
      file_format: As in TFDS; array_record unless given, since that needs no TensorFlow.
      **changes: Any field of `DataSettings`.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(
        self,
        *,
        config: str | DataSettings | None = None,
        histogram: Histogram | None = None,
        progress: Progress = SILENT,
        data_dir: Any = None,
        version: Any = None,
        file_format: Any = None,
        **changes: Any,
    ) -> None:
        if not isinstance(config, DataSettings):
            config = PRESETS[f"{self.name}/{config or self.BUILDER_CONFIGS[0].name}"]
        settings = config.replace(**changes)
        if histogram:
            settings = settings.replace(shape=(), elevations=())
        file_format = tfds.core.FileFormat.from_value(file_format or "array_record")
        self._histogram, self._progress = histogram, progress
        self._arguments = {"data_dir": data_dir, "version": version, "file_format": file_format}

        recipe = {k: v for k, v in settings.changes().items() if k not in (*LOCATION, "channels")}
        kind = histogram.name if histogram else "x".join(map(str, settings.shape)) or "native"
        prefix = (
            f"{kind}_{fingerprint([recipe, histogram and histogram.channels, file_format.value])}"
        )
        self.data_root = Path(data_dir or tfds.core.constants.get_default_data_dir())
        self.settings, found = self._find(settings, prefix)
        if isinstance(found, Source):
            name = f"{prefix}_{fingerprint([found.identity, found.simulated, settings.view().to_dict()])}"
        else:
            name = found.name.partition("/")[2] if found else prefix
        self._found = found
        super().__init__(config=tfds.core.BuilderConfig(name=name), **self._arguments)

    @abc.abstractmethod
    def _find(
        self, settings: DataSettings, prefix: str
    ) -> tuple[DataSettings, Source | Description | None]:
        """The settings with their location filled in, and the scans or a dataset made of them."""

    @property
    def dataset_name(self) -> str:
        """The TFDS name and config of the data, known before preparing."""
        return f"{self.name}/{self.builder_config_name}"

    @property
    def about(self) -> Description:
        """What the prepared dataset holds."""
        return Description.from_dict(self.info.metadata)

    @property
    def source(self) -> Source | Description:
        """The categories and the sets, which are known before preparing."""
        assert self._found is not None
        return self._found

    def _create_builder_config(self, builder_config: Any, version: Any) -> Any:
        return builder_config  # TFDS would warn that it is none of the named ones.

    def _info(self) -> tfds.core.DatasetInfo:
        folder = Path(inspect.getfile(type(self))).parent
        categories = self._found.categories if self._found else self.settings.categories
        return _OfflineInfo(
            builder=self,
            description=(folder / "README.md").read_text("utf-8"),
            citation=(folder.parent / "CITATIONS.bib").read_text("utf-8"),
            features=features(categories, self.settings.shape, self._histogram is not None),
            supervised_keys=("depth", "label"),
            disable_shuffling=True,
            metadata=tfds.core.MetadataDict(),
        )

    def download_and_prepare(self, *, download_config: Any = None, **kwargs: Any) -> None:
        """Prepares the dataset unless that is done. Of several processes, one does the work."""
        _ = self.source
        folder = Path(self.data_dir)
        if not self.is_prepared():
            offline = dataclasses.replace(
                download_config or tfds.download.DownloadConfig(), try_download_gcs=False
            )
            folder.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(folder.parent / ".lock"):
                for interrupted in folder.parent.glob("incomplete*"):
                    shutil.rmtree(interrupted)
                # TFDS writes to another folder, and renames it once the dataset is whole.
                super().download_and_prepare(download_config=offline, **kwargs)
        if not self.info.initialized:
            self.info.read_from_directory(folder)

    def _log_download_bytes(self) -> None:
        self._progress.note(f"Preparing {self.info.full_name} in {self.data_root}")

    def _log_download_done(self) -> None:
        """TFDS would print."""

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        source, settings = self.source, self.settings
        assert isinstance(source, Source)
        view = settle_view(settings.view(), source, settings.check)
        self._encoder = encoder = Encoder(source, view, self._histogram, settings.check)
        with self._progress.task("preparing", source.size, "scan") as self._advance:
            super()._download_and_prepare(dl_manager, download_config)
        about = Description(
            name=self.dataset_name,
            categories=source.categories,
            sets=tuple(
                dataclasses.replace(s, scans=encoder.scans[i]) for i, s in enumerate(source.sets)
            ),
            view=view.to_dict(),
            simulated=source.simulated,
            drives=settings.drives,
            location={key: getattr(settings, key) for key in LOCATION},
            skipped=sum(map(len, encoder.skipped.values())),
        )
        self.info.metadata.update(about.to_dict())

    def _shard_iterators_per_split(self, dl_manager: Any) -> Mapping[str, list[Callable]]:
        splits = range(fold_count(self.source.sets))
        return {split_name(split): [functools.partial(self._shard, split)] for split in splits}

    def _shard(self, split: int) -> Iterator[tuple[int, dict[str, Any]]]:
        for key, example in enumerate(self._encoder.examples(split)):
            yield key, example
            example.clear()  # TFDS keeps every example of a shard, only to count them at its end.
            self._advance(1)

    def _as_dataset(self, split: Any, **options: Any) -> Any:
        if self.info.file_format != tfds.core.FileFormat.ARRAY_RECORD:
            return super()._as_dataset(split, **options)
        return read_with_tensorflow(self, split, **options)
