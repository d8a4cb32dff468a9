"""Sparse MPO, from the user's own copy."""

from typing import ClassVar

from tfds_builders.base import presets
from tfds_builders.mpo import MANUAL_INSTRUCTIONS, MpoBuilder


class MpoSparse(MpoBuilder):
    """See README.md."""

    BUILDER_CONFIGS = presets("mpo_sparse")
    RELEASE_NOTES: ClassVar = {"1.0.0": "The first format."}
    MANUAL_DOWNLOAD_INSTRUCTIONS = f"Sparse MPO is not downloaded for you: {MANUAL_INSTRUCTIONS}."
