"""The network `pano` on Sparse MPO. It has not been measured there.

python main.py --config=configs/sparse_pano.py --fold=all --config.data.path=DIR
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    config = default_config("mpo_sparse/paper", "pano")
    config.data.blend_holes = False
    return config
