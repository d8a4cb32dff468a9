"""The network `pano` on the scans of `sim_dense`. docs/results.md has the result to expect.

python main.py --config=configs/sim_dense_pano.py --fold=all
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    config = default_config("mpo_sim/dense", "pano")
    config.data.blend_holes = False
    config.train.batch_size = 16
    config.train.max_epochs = 100
    return config
