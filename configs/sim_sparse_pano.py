"""The network `pano` on the scans of `sim_sparse`. docs/results.md has the result to expect.

python main.py --config=configs/sim_sparse_pano.py --fold=all
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    config = default_config("mpo_sim/sparse", "pano")
    config.data.blend_holes = False
    return config
