"""The network `pano` on Dense MPO. It has not been measured there.

python main.py --config=configs/dense_pano.py --fold=all --config.data.path=DIR
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    config = default_config("mpo_dense/paper", "pano")
    config.data.blend_holes = False
    config.train.batch_size = 16
    config.train.max_epochs = 100
    return config
