"""Place categorization from 360-degree LiDAR scans."""

import importlib
from typing import Any

__version__ = "0.3.1"

# Imported on first use, so that `--help` and `read_scan` do not wait for JAX.
_EXPORTS = {
    "InputError": "mpo_jax.errors",
    "Panorama": "mpo_jax.geometry.panorama",
    "Scan": "mpo_jax.scans.scan",
    "describe": "mpo_jax.descriptors.describe",
    "evaluate": "mpo_jax.jobs.evaluate",
    "get_config": "mpo_jax.jobs.config",
    "load": "mpo_jax.inference.loading",
    "project": "mpo_jax.geometry.projection",
    "read_scan": "mpo_jax.scans.read",
    "read_scans": "mpo_jax.scans.read",
    "register_augmentation": "mpo_jax.models.train_settings",
    "register_loss": "mpo_jax.models.train_settings",
    "register_network": "mpo_jax.models.registry",
    "register_optimizer": "mpo_jax.models.train_settings",
    "teach": "mpo_jax.jobs.teach",
    "train": "mpo_jax.jobs.train",
}
__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
