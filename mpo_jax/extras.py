"""Optional dependencies."""

import importlib
from types import ModuleType

from mpo_jax.errors import InputError


def require(module: str, extra: str) -> ModuleType:
    """Imports `module`, or says how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'cannot import {module} ({error}); run pip install ".[{extra}]" in the checkout'
        ) from error
