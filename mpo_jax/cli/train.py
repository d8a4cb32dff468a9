"""Train and test a model. Run the same command again to resume.

mpo-jax --config=demo --fold=0
mpo-jax --config=sparse --fold=all --config.data.path=DIR
mpo-jax --config=sim_sparse --fold=all --config.model.name=ltp_ni
mpo-jax --config=demo --fold=all --sweep=seed=0,1,2 --sweep=train.learning_rate=1e-4,1e-3
"""

import argparse
import atexit
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import Console, printable, table
from mpo_jax.cli.startup import import_event_writer, keep_freed_memory
from mpo_jax.data.sets import FoldId, parse_fold
from mpo_jax.errors import InputError


def add_flags(parser: argparse.ArgumentParser) -> None:
    shared.add_config(parser)
    parser.add_argument(
        "--fold", default="0", help="a number from 0 (the default), all, or final to deploy"
    )
    parser.add_argument(
        "--workdir", metavar="RUN", help="by default, a folder under runs/ for this config alone"
    )
    parser.add_argument(
        "--sweep",
        action="append",
        default=[],
        metavar="KEY=A,B",
        help="train with each value, in every combination if repeated; --workdir then holds the "
        "runs. A value with commas goes in brackets, as in data.shape=[32,384],[16,192]",
    )
    hosts = parser.add_argument_group("across hosts: start the same command on each").add_argument
    hosts("--coordinator", metavar="ADDRESS:PORT", help="where process 0 listens")
    hosts("--processes", type=int, default=1, metavar="N", help="how many there are")
    hosts("--process", type=int, default=0, metavar="K", help="which this is, from 0")


def run(flags: argparse.Namespace) -> None:
    fold, values = parse_fold(flags.fold), _swept_values(flags)
    if not 0 <= flags.process < flags.processes or (flags.processes > 1) != bool(flags.coordinator):
        raise InputError(
            "across hosts, give --coordinator=ADDRESS:PORT, --processes=N of at least 2, "
            "and --process from 0 to N - 1"
        )
    from mpo_jax.parallel import cores

    # XLA would start a thread for each of the host's cores, whatever a container's limit.
    os.environ.setdefault("PJRT_NPROC", str(cores()))
    import_event_writer()
    with _hosts(flags) if flags.coordinator else contextlib.nullcontext():
        if values:
            _sweep(flags, values, fold)
        else:
            _train(flags, fold)


def _train(flags: argparse.Namespace, fold: FoldId) -> None:
    experiment = shared.experiment(flags)
    keep_freed_memory()

    from mpo_jax.cli.results import describe_results
    from mpo_jax.jobs.train import train

    if results := train(experiment, flags.workdir, fold, Console()):
        print(describe_results(results))


def _sweep(flags: argparse.Namespace, values: dict[str, list[str]], fold: FoldId) -> None:
    from mpo_jax.jobs.config import get_config
    from mpo_jax.jobs.sweep import sweep

    config, folder = get_config(flags.config, flags.changes), flags.workdir and Path(flags.workdir)
    keep_freed_memory()
    result, written = sweep(config, values, folder, fold, Console())
    if not written:
        return
    if result.simulated:
        print("SIMULATED data: these are not MPO results.\n")
    print(table(result.cells(), text_columns=1 + len(result.keys)))
    print("\nThe mean CCR and its standard deviation over seeds, ranked by validation.")
    print(printable(f"Wrote {' and '.join(map(str, written))}"))


def _swept_values(flags: argparse.Namespace) -> dict[str, list[str]]:
    values = {}
    for text in flags.sweep:
        key, _, listed = text.partition("=")
        key = key.strip().removeprefix("config.")
        if key in values or key in flags.changes:
            raise InputError(f"{key} is given twice; list all its values in one --sweep={key}=A,B")
        parts = re.findall(r"\[.*?\]|\(.*?\)|[^,\s][^,]*", listed)
        if not parts:
            raise InputError(f"--sweep={text} needs values, as in --sweep=seed=0,1,2")
        values[key] = [part.strip() for part in parts]
    return values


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
