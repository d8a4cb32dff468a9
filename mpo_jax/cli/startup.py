"""What makes a command start quickly."""

import contextlib
import gc
import os
from collections.abc import Iterator
from pathlib import Path

from mpo_jax.compilations import mend_cache_quietly


def cache_compilations() -> None:
    """Turns on JAX's persistent cache, in the user's own cache folder. Call it before JAX loads.

    The cache holds machine code, so it never goes into a run folder, which may be passed on.
    JAX's own variables take precedence, and JAX_ENABLE_COMPILATION_CACHE=0 turns it off.
    """
    base = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if base.is_absolute():
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(base / "mpo-jax"))
        # By default JAX keeps only what took a second, and prediction is many shorter compilations.
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    mend_cache_quietly()


@contextlib.contextmanager
def collecting_rarely() -> Iterator[None]:
    """Spans a command. Its old objects are modules and lists of files, and hardly ever garbage.

    Searching them again and again, and once more on the way out, is a third of a short command.
    """
    gc.set_threshold(2000, 100, 10)
    try:
        yield
    finally:
        gc.freeze()


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Spans imports. They leave no garbage, so the collector need never search their objects."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
