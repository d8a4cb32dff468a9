"""The paper's CNN on small simulated panoramas: about a minute, and over 80% on unseen sites.

python main.py --config=configs/demo.py --fold=0
"""

from ml_collections import ConfigDict

from mpo_jax.experiment.config import default_config


def get_config() -> ConfigDict:
    config = default_config("mpo_sim/sparse")
    config.data.rays = (32, 384)
    config.data.shape = (32, 192)
    config.data.sets = 30
    config.data.scans_per_set = 15
    config.train.learning_rate = 1e-3
    config.train.max_epochs = 20
    return config
