"""The VGG11 of Nakashima et al. (2018) on Sparse MPO. It needs a GPU to finish in good time.

python main.py --config=configs/sparse_vgg11.py --fold=all --config.data.path=DIR
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    return default_config("mpo_sparse/paper", "vgg11")
