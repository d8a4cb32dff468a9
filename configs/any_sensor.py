"""The built-in model: `polar` on simulated clouds of ten categories. See docs/model-card.md.

python main.py --config=configs/any_sensor.py --fold=final
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    config = default_config("mpo_sim/points", "polar")
    config.train.max_epochs = 4
    return config
