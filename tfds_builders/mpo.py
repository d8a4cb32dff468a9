"""Finds MPO: where the user says, already prepared, or in TFDS's manual folder."""

import contextlib
import itertools
from typing import Any

from mpo_jax.data.dataset import Description
from mpo_jax.data.file_source import file_source
from mpo_jax.data.listing import NoScans, holds_mpo
from mpo_jax.data.settings import DataSettings
from mpo_jax.data.source import Source
from mpo_jax.descriptors.describe import JOINT_DESCRIPTORS
from mpo_jax.errors import InputError
from mpo_jax.geometry.beams.survey import infer_sensor
from tfds_builders.base import Found, ScanBuilder
from tfds_builders.prepared import prepared_datasets

MANUAL_INSTRUCTIONS = (
    "ask Kurazume's laboratory at Kyushu University (robotics.ait.kyushu-u.ac.jp) for it, then "
    "give the folder that holds Coast/, Forest/, ... or Data/ as --config.data.path=DIR"
)
_MANUAL = "downloads/manual"
_KINDS = {"hdl32e": "sparse", "focus3d": "dense"}


class MpoBuilder(ScanBuilder):
    """Never falls back to simulated data: a dataset made of such files is used only by its path."""

    MANUAL_DOWNLOAD_INSTRUCTIONS = f"MPO is not downloaded for you: {MANUAL_INSTRUCTIONS}."

    def _find(self, settings: DataSettings, prefix: str) -> tuple[DataSettings, Found]:
        if settings.path or settings.manifest:
            return settings.resolved(), file_source(settings)
        prepared = [p for p in prepared_datasets(self.folder) if not p.simulated]
        # Where the files are still there, they are listed again, since they may have changed.
        present: dict[str, tuple[DataSettings, Source]] = {}
        for place, about in {_place(about): about for about in reversed(prepared)}.items():
            there = settings.replace(
                **{key: getattr(settings, key) or value for key, value in about.location.items()}
            )
            with contextlib.suppress(NoScans):
                present[place] = there, file_source(there)
        if present:
            return present[self._only(list(present))]
        manual = self._path_in(self.data_root / _MANUAL)
        if manual.name == self.name or holds_mpo(manual):
            there = settings.replace(path=manual).resolved()
            with contextlib.suppress(NoScans):
                return there, file_source(there)
        fitting = [about for about in prepared if about.config.startswith(f"{prefix}_")]
        if self.histogram and self.histogram.name in JOINT_DESCRIPTORS:
            # Those of the first revision count returns beyond the range, against the paper.
            fitting = [about for about in fitting if about.view.get("revision", 1) > 1]
        if fitting:
            self._only(list(map(_place, fitting)))
        return settings, next(iter(fitting), None)

    def _only(self, places: list[str]) -> str:
        if len(set(places)) > 1:
            raise InputError(
                f"{self.name} has been prepared from {' and from '.join(sorted(set(places)))}; "
                f"give --config.data.path, or delete the others in {self.folder}"
            )
        return places[0]

    @property
    def source(self) -> Source | Description:
        if self._found is None:
            simulated = [p for p in prepared_datasets(self.folder) if p.simulated]
            hint = f"; the scans in {_place(simulated[0])} are simulated" if simulated else ""
            raise InputError(
                f"{self.name} is not prepared with these settings, nor in "
                f"{self.data_root / _MANUAL / self.name}{hint}; {MANUAL_INSTRUCTIONS}"
            )
        return self._found

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        try:
            super()._download_and_prepare(dl_manager, download_config)
        except InputError:
            if isinstance(self.source, Source):
                self._refuse_the_other_dataset(self.source)
            raise

    def _refuse_the_other_dataset(self, source: Source) -> None:
        """The projection's own remedy, to name the sensor, would pass one off as the other."""
        for job in itertools.islice(source.jobs(0), 1):
            scan = next(iter(job.scans()))
            sensor = infer_sensor(scan).name
            kind = _KINDS.get(sensor)
            if kind and self.name != f"mpo_{kind}" and sensor != self.settings.sensor:
                raise InputError(
                    f"{scan.source}: has the beams of {sensor}, as in {kind.title()} MPO, and this "
                    f"config is for {self.name}; use --config={kind}"
                )


def _place(about: Description) -> str:
    return about.location["manifest"] or about.location["path"]
