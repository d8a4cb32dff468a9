"""Your own scans, with any categories and any mix of sensors.

python main.py --config=configs/folder.py --fold=all --config.data.path=DIR
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    config = default_config("scan_folder/points", "polar")
    config.train.start_from = "built-in"  # Another network or width starts from random weights.
    return config
