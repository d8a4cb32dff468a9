"""Simulated scans of MPO's six categories."""

from mpo_jax.data.settings import DataSettings
from mpo_jax.data.simulated_source import simulated_source
from mpo_jax.data.source import Source
from tfds_builders.base import ScanBuilder, presets


class MpoSim(ScanBuilder):
    """See README.md."""

    BUILDER_CONFIGS = presets("mpo_sim")

    def _find(self, settings: DataSettings, prefix: str) -> tuple[DataSettings, Source]:
        return settings, simulated_source(settings)
