"""`sparse_paper` on simulated scans. docs/results.md has the result to expect.

python main.py --config=configs/sim_sparse_paper.py --fold=all
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    config = default_config("mpo_sim/sparse")
    config.model.init = "torch"
    config.train.optimizer = "adam_l2"
    return config
