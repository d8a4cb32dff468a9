"""The run folder: its config, checkpoints and results."""
