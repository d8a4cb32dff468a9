"""A user's own scans and recordings."""

from mpo_jax.data.file_source import file_source
from mpo_jax.data.settings import DataSettings
from mpo_jax.data.source import Source
from mpo_jax.errors import InputError
from tfds_builders.base import ScanBuilder, presets


class ScanFolder(ScanBuilder):
    """See README.md."""

    BUILDER_CONFIGS = presets("scan_folder")

    def _find(self, settings: DataSettings, prefix: str) -> tuple[DataSettings, Source]:
        if not (settings.path or settings.manifest):
            raise InputError(
                "give your scans as --config.data.path=DIR, laid out as <category>/<set>/<scans>, "
                "or as --config.data.manifest=FILE.csv with the columns path,category,set"
            )
        return settings.resolved(), file_source(settings)
