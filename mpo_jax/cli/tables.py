"""Run a paper's whole comparison, and print its tables beside the published ones.

mpo-jax tables cnn --sparse=DIR --dense=DIR     Tables III to VI and figure 3, on MPO
mpo-jax tables cnn --simulated
mpo-jax tables ltp --simulated                  Tables 2 and 3 of the 2D-LTP paper
mpo-jax tables ltp --config=folder --config.data.path=DIR

Run the same command again to resume. Any --config.KEY=VALUE applies to every run.
"""

import argparse
from pathlib import Path

from mpo_jax.cli.console import Console, printable
from mpo_jax.cli.flags import add_plugin
from mpo_jax.cli.startup import import_event_writer
from mpo_jax.errors import InputError


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paper", choices=("cnn", "ltp"), help="Nakashima et al. (2017), or Jung et al. (2014)")
    add("--simulated", action="store_true", help="use simulated data of the paper's shape")
    for size in ("sparse", "dense"):
        add(
            f"--{size}",
            nargs="?",
            const="",
            metavar="DIR",
            help=f"cnn: run on {size.title()} MPO in this folder or, without one, as prepared",
        )
    add("--config", help="ltp: the config whose data to use, as that paper's is not public")
    add("--workdir", type=Path, metavar="DIR", help="holds the runs; by default runs/tables-PAPER")
    add_plugin(parser)


def run(flags: argparse.Namespace) -> None:
    paths = {size: path for size in ("sparse", "dense") if (path := vars(flags)[size]) is not None}
    if flags.paper == "ltp" and (paths or flags.simulated == bool(flags.config)):
        raise InputError("tables ltp takes either --simulated or --config")
    given_twice = flags.simulated and any(paths.values())
    unclear = given_twice or flags.config or "data.path" in flags.changes
    if flags.paper == "cnn" and (unclear or not (paths or flags.simulated)):
        raise InputError(
            "tables cnn takes its data as --sparse=DIR and --dense=DIR (with no DIR, as prepared), "
            "or as --simulated"
        )

    from mpo_jax.cli import paper_tables
    from mpo_jax.jobs import tables
    from mpo_jax.jobs.sweep import train_all
    from mpo_jax.report.votes_figure import save_votes_figure
    from mpo_jax.storage import fingerprint, replacing_together, write_text

    if flags.paper == "cnn":
        paths = paths or {"sparse": "", "dense": ""}
        runs = tables.cnn_paper_runs(paths, flags.simulated, flags.changes)
    else:
        runs = tables.ltp_paper_runs(flags.config or "sim_lms151", flags.changes)
    import_event_writer()
    folder = flags.workdir or Path("runs", f"tables-{flags.paper}")
    results = dict(zip(runs, train_all([*runs.values()], folder, "all", Console()), strict=True))

    text = (paper_tables.cnn_paper if flags.paper == "cnn" else paper_tables.ltp_paper)(results)
    # Another comparison in the same folder gets files of its own.
    name = fingerprint([Path(result["workdir"]).name for result in results.values()])
    voted = paper_tables.with_votes(results)
    written = [folder / f"tables-{name}.txt"]
    if voted:
        written.append(folder / f"figure3-{name}.png")
    with replacing_together(written) as partials:
        write_text(partials[0], text + "\n")
        if voted:
            save_votes_figure(voted, partials[1])
    print(f"{text}\n\nWrote {printable(' and '.join(map(str, written)))}")
