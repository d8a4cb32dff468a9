"""Histograms of simulated HDL-32E scans, kept on disk for the SVM's benchmarks."""

import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse

import mpo_jax
from mpo_jax.categories import CATEGORIES
from mpo_jax.descriptors.describe import DESCRIPTORS
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.simulation.drives import VERSION, simulate_scan

SETS = 10
DRIVES = len(CATEGORIES) * SETS
SCANS_PER_SET = 50
CACHE = Path(tempfile.gettempdir()) / f"mpo-jax-histograms-{VERSION}"


def labels_and_sets(scans_per_set: int) -> tuple[np.ndarray, np.ndarray]:
    """Of scans in the order category, set, position."""
    return np.divmod(np.repeat(np.arange(DRIVES), scans_per_set), SETS)


def simulated_histograms(name: str) -> scipy.sparse.csr_array:
    """One descriptor's counts. The first call simulates the scans, for all descriptors at once."""
    path = CACHE / f"{name}.npz"
    if not path.exists():
        _fill_cache()
    return scipy.sparse.load_npz(path)


def _fill_cache() -> None:
    sensor = get_sensor("hdl32e")
    rows: dict[str, list[scipy.sparse.csr_array]] = {name: [] for name in DESCRIPTORS}
    for category in CATEGORIES:
        for set_index, position in np.ndindex(SETS, SCANS_PER_SET):
            scan = simulate_scan(category, set_index, position, SCANS_PER_SET, sensor)
            pano = mpo_jax.project(scan, sensor)
            for name in DESCRIPTORS:
                counts = mpo_jax.describe(name, pano).astype(np.uint16)
                rows[name].append(scipy.sparse.csr_array(counts[None]))
    CACHE.mkdir(exist_ok=True)
    for name, parts in rows.items():
        scipy.sparse.save_npz(CACHE / "partial.npz", scipy.sparse.vstack(parts), compressed=False)
        (CACHE / "partial.npz").replace(CACHE / f"{name}.npz")
