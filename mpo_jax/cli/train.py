"""Train and test a model. Run the same command again to resume.

mpo-jax --config=demo --fold=0
mpo-jax --config=sparse --fold=all --config.data.path=DIR
mpo-jax --config=sim_sparse --fold=all --config.model.name=ltp_ni
"""

import argparse

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import Console
from mpo_jax.data.sets import parse_fold


def add_flags(parser: argparse.ArgumentParser) -> None:
    shared.add_config(parser)
    parser.add_argument(
        "--fold", default="0", help="a number from 0 (the default), all, or final to deploy"
    )
    parser.add_argument(
        "--workdir", metavar="RUN", help="by default, a folder under runs/ for this config alone"
    )


def run(flags: argparse.Namespace) -> None:
    experiment, fold = shared.experiment(flags), parse_fold(flags.fold)

    from mpo_jax.cli.results import describe_results
    from mpo_jax.experiment.train import train

    print(describe_results(train(experiment.to_dict(), flags.workdir, fold, Console())))
