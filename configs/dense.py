"""The CNN of Nakashima et al. (2017) on Dense MPO, with AdamW. The paper reports 94.93%.

python main.py --config=configs/dense.py --fold=all --config.data.path=DIR
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    return default_config("mpo_dense/paper")
