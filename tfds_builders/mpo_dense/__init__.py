"""The mpo_dense dataset."""
