"""`pano` on simulated scans from random sensors and mounts. docs/results.md has its figures.

python main.py --config=configs/any_sensor.py --fold=final
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    config = default_config("mpo_sim/any_sensor", "pano")
    config.train.max_epochs = 25
    return config
