"""What the built-in model learns from: any site and sensor, as pipelines hand them on."""

import functools
import threading
import zlib

import numpy as np

from mpo_jax.categories import UNKNOWN
from mpo_jax.scans.scan import Scan
from mpo_jax.simulation.junk import random_junk
from mpo_jax.simulation.pipelines import handed_on
from mpo_jax.simulation.variety import random_scans

# Part of the fingerprint of a dataset of these. Raise it when the same arguments give other clouds.
VERSION = 1

_FORMS = 2  # Of each sweep. Another form takes a fifth of the time that another sweep does.
# A real sweep has up to 200,000 points, and more of them fill more of a crown's voxels.
_RAYS = 20_480, 20_480, 30_720, 65_536
_SITES_A_SEED = 10_000_000
_SCANNING = threading.Lock()  # So that threads which want the same site scan it once.
_scanned = functools.lru_cache(maxsize=4)(random_scans)


def simulate_cloud(category: str, site: int, position: int, count: int, seed: int = 0) -> Scan:
    """One of `count` clouds of a site, or of no place if the category is "unknown"."""
    rng = np.random.default_rng([seed, zlib.crc32(category.encode()), site, position])
    if category == UNKNOWN:
        xyz = random_junk(rng)
    else:
        number = seed * _SITES_A_SEED + site
        with _SCANNING:
            sweeps = _scanned(category, number, -(-count // _FORMS), _RAYS[site % len(_RAYS)])
        sweep = sweeps[position // _FORMS]
        xyz = handed_on(sweep.scan.xyz, sweep.height, rng)
    return Scan(xyz, source=f"simulated {category} {site}/{position}")
