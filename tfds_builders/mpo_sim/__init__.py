"""The mpo_sim dataset."""
