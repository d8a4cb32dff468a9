"""The run folder, and the trained models that are loaded from it."""
