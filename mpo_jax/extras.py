"""Optional dependencies."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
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


@contextlib.contextmanager
def without(module: str) -> Iterator[None]:
    """Spans the import of a library that would load this module merely because it is installed."""
    is_loaded = module in sys.modules
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if not is_loaded:
            del sys.modules[module]
