"""Chooses one scan of a file that may hold many."""

from pathlib import Path
from typing import Any

from mpo_jax.errors import InputError, check_at_least
from mpo_jax.scans.read import read_scan, read_scans
from mpo_jax.scans.scan import Scan


def pick_scan(path: Path, index: int | None, topic: str | None = None, **options: Any) -> Scan:
    """Scan number `index`, from 1; without one, what `read_scan` gives with these options."""
    if index is None:
        return read_scan(path, topic=topic, **options)
    check_at_least("--index", index, 1)
    count = 0
    for count, scan in enumerate(read_scans(path, topic=topic, **options), 1):
        if count == index:
            return scan
    raise InputError(f"{path}: has no scan {index}; choose --index from 1 to {count}")
