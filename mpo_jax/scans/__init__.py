"""Files to scans: one reader per format. Nothing here imports JAX."""
