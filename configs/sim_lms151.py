"""2D-LTP NI of Jung et al. (2014) on 143 simulated scans shaped like that paper's data.

python main.py --config=configs/sim_lms151.py --fold=all
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    config = default_config("mpo_sim/lms151")
    config.model.name = "ltp_ni"
    return config
