"""Train and test a model. Run the same command again to resume.

mpo-jax --config=demo --fold=0
mpo-jax --config=sparse --fold=all --config.data.path=DIR
mpo-jax --config=sim_sparse --fold=all --config.model.name=ltp_ni
"""

import argparse
import atexit
import contextlib
import os
from collections.abc import Iterator

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import Console
from mpo_jax.data.sets import parse_fold
from mpo_jax.errors import InputError


def add_flags(parser: argparse.ArgumentParser) -> None:
    shared.add_config(parser)
    parser.add_argument(
        "--fold", default="0", help="a number from 0 (the default), all, or final to deploy"
    )
    parser.add_argument(
        "--workdir", metavar="RUN", help="by default, a folder under runs/ for this config alone"
    )
    hosts = parser.add_argument_group("across hosts: start the same command on each").add_argument
    hosts("--coordinator", metavar="ADDRESS:PORT", help="where process 0 listens")
    hosts("--processes", type=int, default=1, metavar="N", help="how many there are")
    hosts("--process", type=int, default=0, metavar="K", help="which this is, from 0")


def run(flags: argparse.Namespace) -> None:
    experiment, fold = shared.experiment(flags), parse_fold(flags.fold)
    if not 0 <= flags.process < flags.processes or (flags.processes > 1) != bool(flags.coordinator):
        raise InputError(
            "across hosts, give --coordinator=ADDRESS:PORT, --processes=N of at least 2, "
            "and --process from 0 to N - 1"
        )

    from mpo_jax.cli.results import describe_results
    from mpo_jax.jobs.train import train

    with _hosts(flags) if flags.coordinator else contextlib.nullcontext():
        results = train(experiment.to_dict(), flags.workdir, fold, Console())
    if results:
        print(describe_results(results))


@contextlib.contextmanager
def _hosts(flags: argparse.Namespace) -> Iterator[None]:
    from mpo_jax.training.hosts import join

    join(flags.coordinator, flags.processes, flags.process)
    try:
        yield
    except (InputError, OSError, KeyboardInterrupt) as error:
        # On its way out, JAX would wait minutes for hosts that are gone or waiting for this one.
        atexit.register(os._exit, 2 if isinstance(error, InputError) else 1)
        raise
