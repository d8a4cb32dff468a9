"""Chooses one scan of a file that may hold many."""

from pathlib import Path

from mpo_jax.errors import InputError, check_at_least
from mpo_jax.scans.read import read_scan, read_scans
from mpo_jax.scans.scan import Scan


def pick_scan(path: Path, index: int | None, topic: str | None) -> Scan:
    """Scan number `index`, from 1; without one, what `read_scan` gives."""
    if index is None:
        return read_scan(path, topic=topic)
    check_at_least("--index", index, 1)
    count = 0
    for count, scan in enumerate(read_scans(path, topic=topic), 1):
        if count == index:
            return scan
    raise InputError(f"{path}: has no scan {index}; choose --index from 1 to {count}")
