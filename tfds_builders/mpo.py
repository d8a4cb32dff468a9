"""Finds MPO: where the user says, in TFDS's manual folder, or already prepared."""

from pathlib import Path
from typing import Any

from mpo_jax.categories import standard_category
from mpo_jax.data.dataset import FORMAT, Description
from mpo_jax.data.file_source import file_source
from mpo_jax.data.settings import DataSettings
from mpo_jax.data.source import Source
from mpo_jax.errors import InputError
from mpo_jax.storage import read_json
from tfds_builders.base import ScanBuilder

MANUAL_INSTRUCTIONS = (
    "ask Kurazume's laboratory at Kyushu University (robotics.ait.kyushu-u.ac.jp) for it, then "
    "give the folder that holds Coast/, Forest/, ... or Data/ as --config.data.path=DIR"
)


class MpoBuilder(ScanBuilder):
    """Never falls back to simulated data: such files are read only where the user names them."""

    def _find(
        self, settings: DataSettings, prefix: str
    ) -> tuple[DataSettings, Source | Description | None]:
        if not (settings.path or settings.manifest):
            if folder := self._manual_folder(self.data_root / "downloads" / "manual"):
                settings = settings.replace(path=folder)
            elif prepared := self._prepared():
                settings = settings.replace(**self._one_location(prepared))
                if not _has_files(settings):
                    fitting = (p for p in prepared if p.name.startswith(f"{self.name}/{prefix}_"))
                    return settings, next(fitting, None)
            else:
                return settings, None
        return settings.resolved(), file_source(settings)

    @property
    def source(self) -> Source | Description:
        if self._found is None:
            raise InputError(
                f"{self.name} is not prepared with these settings, nor in "
                f"{self.data_root / 'downloads' / 'manual' / self.name}; {MANUAL_INSTRUCTIONS}"
            )
        return self._found

    def download_and_prepare(self, *, download_config: Any = None, **kwargs: Any) -> None:
        """Also takes the files from the `manual_dir` of a `DownloadConfig`."""
        if manual_dir := download_config and download_config.manual_dir:
            folder = self._manual_folder(Path(manual_dir)) or manual_dir
            # The files decide the name of the dataset's folder, so this is another builder.
            self.__dict__ = vars(
                type(self)(
                    config=self.settings, histogram=self._histogram, path=folder, **self._arguments
                )
            )
        super().download_and_prepare(download_config=download_config, **kwargs)

    def _manual_folder(self, manual: Path) -> Path | None:
        if (manual / self.name).is_dir():
            return manual / self.name
        names = (path.name for path in manual.glob("*"))
        return manual if any(n == "Data" or standard_category(n) for n in names) else None

    def _prepared(self) -> list[Description]:
        """The finished datasets of real scans, newest first."""
        files = (self.data_root / self.name).glob("*/[0-9]*.[0-9]/metadata.json")
        newest_first = sorted(files, key=lambda file: -file.stat().st_mtime_ns)
        found = (Description.from_dict(read_json(file, FORMAT)) for file in newest_first)
        return [about for about in found if not about.simulated]

    def _one_location(self, prepared: list[Description]) -> dict[str, str]:
        places = {about.location["manifest"] or about.location["path"] for about in prepared}
        if len(places) > 1:
            raise InputError(
                f"{self.name} has been prepared from {' and from '.join(sorted(places))}; choose "
                f"with --config.data.path, or delete the others in {self.data_root / self.name}"
            )
        return prepared[0].location


def _has_files(settings: DataSettings) -> bool:
    """Whether the raw files are still there. They are large, so users delete or unmount them."""
    if settings.manifest and not Path(settings.manifest).is_file():
        return False
    folder = Path(settings.path) if settings.path else Path(settings.manifest).parent
    return any(path.is_dir() or not settings.manifest for path in folder.glob("*"))
