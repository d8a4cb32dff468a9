"""TFDS builders. Importing this package registers mpo_sparse, mpo_dense, mpo_sim, scan_folder."""

from tfds_builders.mpo_dense.mpo_dense_dataset_builder import MpoDense
from tfds_builders.mpo_sim.mpo_sim_dataset_builder import MpoSim
from tfds_builders.mpo_sparse.mpo_sparse_dataset_builder import MpoSparse
from tfds_builders.scan_folder.scan_folder_dataset_builder import ScanFolder
from tfds_builders.splits import fold_splits

BUILDERS = {builder.name: builder for builder in (MpoSparse, MpoDense, MpoSim, ScanFolder)}

__all__ = ["BUILDERS", "MpoDense", "MpoSim", "MpoSparse", "ScanFolder", "fold_splits"]
