"""TFDS builders. Importing this package registers mpo_sparse, mpo_dense, mpo_sim, scan_folder."""

from tfds_builders.mpo_dense.builder import MpoDense
from tfds_builders.mpo_sim.builder import MpoSim
from tfds_builders.mpo_sparse.builder import MpoSparse
from tfds_builders.scan_folder.builder import ScanFolder
from tfds_builders.splits import fold_splits

BUILDERS = {builder.name: builder for builder in (MpoSparse, MpoDense, MpoSim, ScanFolder)}

__all__ = ["BUILDERS", "MpoDense", "MpoSim", "MpoSparse", "ScanFolder", "fold_splits"]
