"""Test a model on labelled scans.

mpo-jax evaluate --model=RUN FOLDER
mpo-jax evaluate --model=RUN manifest.csv --output=scores.json

A refusal, "unknown", and a category that the model lacks count as errors.
If a file cannot be read, the exit status is 2.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import Console, printable, table
from mpo_jax.cli.reading import read_options
from mpo_jax.progress import counted

if TYPE_CHECKING:
    from mpo_jax.report.evaluation import Evaluation

_REFUSALS_SHOWN = 5


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "labelled",
        type=Path,
        metavar="LABELLED",
        help="a folder (<category>/<set>/<files> or <category>/<files>), a manifest, or MPO",
    )
    shared.add_model(parser)
    add("--output", type=Path, help="an .html report, or a .json file with the report beside it")
    add("--no_check", action="store_true", help="classify scans that do not fit the model, too")
    shared.add_sensor(parser)


def run(flags: argparse.Namespace) -> int:
    from mpo_jax.report.evaluation import evaluation_files

    if flags.output:
        evaluation_files(flags.output)
    options, console = read_options(flags).keywords(), Console()
    model = shared.model(flags)

    from mpo_jax.jobs.evaluate import evaluate

    result = evaluate(model, flags.labelled, check=not flags.no_check, progress=console, **options)
    written = result.save(flags.output) if flags.output else []
    for refusal in result["refusals"][:_REFUSALS_SHOWN]:
        console.note(f"refused: {refusal}")
    print(_describe(result))
    if written:
        console.note(f"Wrote {' and '.join(map(str, written))}.")
    return 2 if result["unreadable"] else 0


def _describe(result: "Evaluation") -> str:
    from mpo_jax.evaluation.scoring import CONFIDENT

    (rows, columns), names = result.shown(), result["answers"]
    matrix = [
        [
            names[row],
            f"{sum(result['confusion_counts'][row]):,}",
            *(f"{result['confusion'][row][column]:.1f}" for column in columns),
        ]
        for row in rows
    ]
    lines = [
        table([["Confusion [%]", "scans", *(names[column] for column in columns)], *matrix]),
        "",
        f"CCR {result['ccr']:.2f}% over {counted(result['scans'], 'scan')}, and "
        f"{result['ccr_by_set']:.2f}% as the mean over {counted(len(result['sets']), 'set')}.",
        f"The errors include {result['refused']:,} refused and {result['unknown']:,} unknown. "
        f"Wrong at a probability of {CONFIDENT} or more: {result['confidently_wrong']:.2f}%.",
        *map(printable, result.caveats()),
    ]
    return "\n".join(lines)
