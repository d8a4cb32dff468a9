"""Keeps JAX's persistent cache of compiled code from coming to lasting harm."""

import contextlib
import os
import re
import warnings
from pathlib import Path
from typing import Any

_UNREADABLE = "Error reading persistent compilation cache entry"


def mend_cache_quietly() -> None:
    """From now on, an entry that cannot be read is removed, and no failure is shown.

    JAX writes an entry in place and never replaces one. So after a kill or a full disk it would
    warn, and compile anew, in every later process.
    """
    show = warnings.showwarning

    def mend(message: Warning | str, *place: Any, **options: Any) -> None:
        if not (named := re.match(rf"{_UNREADABLE} for '([\w.-]+)'", str(message))):
            show(message, *place, **options)
        elif folder := os.environ.get("JAX_COMPILATION_CACHE_DIR"):
            # JAX names only the function, so its entries for other shapes go too.
            with contextlib.suppress(OSError):
                for entry in Path(folder).glob(f"{named[1]}-*-cache"):
                    entry.unlink()

    warnings.showwarning = mend  # type: ignore[assignment]
    warnings.filterwarnings("always", _UNREADABLE)
    # Where the folder is read-only or full, JAX compiles as if there were none.
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
