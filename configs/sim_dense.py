"""`dense` on simulated scans. docs/results.md has the result to expect.

python main.py --config=configs/sim_dense.py --fold=all
"""

from ml_collections import ConfigDict

from mpo_jax.jobs.config import default_config


def get_config() -> ConfigDict:
    return default_config("mpo_sim/dense")
