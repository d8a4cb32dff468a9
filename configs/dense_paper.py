"""`dense` with the paper's own optimizer and PyTorch's initialisation.

python main.py --config=configs/dense_paper.py --fold=all --config.data.path=DIR
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    config = default_config("mpo_dense/paper")
    config.model.init = "torch"
    config.train.optimizer = "adam_l2"
    return config
