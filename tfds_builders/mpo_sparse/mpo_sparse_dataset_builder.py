"""Sparse MPO, from the user's own copy."""

from tfds_builders.base import presets
from tfds_builders.mpo import MpoBuilder


class MpoSparse(MpoBuilder):
    """See README.md."""

    BUILDER_CONFIGS = presets("mpo_sparse")
