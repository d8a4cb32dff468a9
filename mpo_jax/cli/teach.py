"""Teach a model your own categories from a few labelled scans.

mpo-jax teach manifest.csv --workdir=RUN
mpo-jax teach FOLDER --workdir=RUN --model=OTHER_RUN --replace

Five scans of a category will do. To be tested, a category needs a second drive.
Scans of the category "unknown" teach what to answer so.
"""

import argparse
from pathlib import Path
from typing import Any

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import Console, printable, table
from mpo_jax.cli.reading import read_options
from mpo_jax.progress import counted


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "labelled",
        type=Path,
        metavar="LABELLED",
        help="a manifest, as the drive page saves it, or a folder of <category>/<set>/<files>",
    )
    add("--workdir", required=True, type=Path, metavar="RUN", help="a new folder for the model")
    add("--replace", action="store_true", help="drop the categories that LABELLED lacks")
    shared.add_model(parser)
    shared.add_sensor(parser)


def run(flags: argparse.Namespace) -> None:
    options, model = read_options(flags).keywords(), shared.model(flags)

    from mpo_jax.data.sets import FINAL
    from mpo_jax.jobs.report import REPORT
    from mpo_jax.jobs.teach import teach
    from mpo_jax.runs.folder import Run

    folder = flags.workdir.expanduser()
    teach(flags.labelled, folder, model, replace=flags.replace, progress=Console(), **options)
    print(_describe(Run(folder).result(FINAL), Run(folder).dataset().simulated))
    print(f"\nRun folder: {printable(str(folder))}\nReport: {printable(str(folder / REPORT))}")


def _describe(result: dict[str, Any], simulated: bool) -> str:
    tested, kept = result["held_out"], result["kept"]
    rates = {
        name: f"{tested['confusion'][label][label]:.1f}"
        for label, name in enumerate(tested["categories"] if tested else ())
        if any(tested["confusion_counts"][label])
    }
    rows = [
        [c["category"], c["was"], f"{c['scans']:,}", c["sets"], rates.get(c["category"], "-")]
        for c in result["taught"]
    ]
    lines = [f"Kept: {', '.join(kept)}."] if kept else []
    if rivals := [c for c in result["taught"] if c["new"] and c["was"] in kept]:
        lines.append(
            f"If {rivals[0]['category']} is your name for {rivals[0]['was']}, the two compete; "
            "--replace keeps your categories alone."
        )
    if tested:
        lines.append(
            f"CCR {tested['ccr']:.2f}% over {counted(tested['scans'], 'scan')} of "
            f"{counted(tested['drives'], 'drive')}, each tested without learning from it."
        )
        if simulated:
            lines.append("SIMULATED scans: this does not show how it does on real ones.")
    else:
        lines.append(
            "Its accuracy cannot be measured: that takes a category on two drives, one of them "
            "new to the model."
        )
    header = ["category", "taken for", "scans", "drives", "held-out CCR [%]"]
    return "\n".join([table([header, *rows], text_columns=2), "", *map(printable, lines)])
