"""The paper's CNN on small simulated panoramas: about a minute, and over 80% on 60 unseen sites.

python main.py --config=configs/demo.py --fold=0
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    config = default_config("mpo_sim/sparse")
    config.data.rays = (32, 192)
    config.data.shape = (32, 96)
    config.data.sites_per_set = 10
    config.data.scans_per_set = 40
    config.train.learning_rate = 2e-3
    config.train.schedule = "cosine"
    config.train.batch_size = 32
    config.train.max_epochs = 20
    return config
