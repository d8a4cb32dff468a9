"""The mpo_sparse dataset."""
