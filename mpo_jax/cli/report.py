"""Write a run's report.html again, or compare several runs.

mpo-jax report RUN
mpo-jax report RUN RUN... --output=sweep.html
mpo-jax report runs
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import Console, printable, table

if TYPE_CHECKING:
    from mpo_jax.report.ranking import Ranking


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="a run folder, or a folder of them"
    )
    parser.add_argument(
        "--output",
        type=Path,
        help="an .html file or a folder; by default, RUN/report.html for one run and "
        "comparison-ID.html for several, with the table as .csv and .tex beside it",
    )
    shared.add_plugin(parser)


def run(flags: argparse.Namespace) -> None:
    output = flags.output and flags.output.expanduser()
    is_folder = output and (output.is_dir() or not output.suffix)
    if output and not is_folder:
        shared.check_output(output, (".html",))

    from mpo_jax.jobs.report import REPORT, find_runs, write_comparison, write_report

    runs = find_runs(flags.runs)
    if len(runs) == 1:
        files = [write_report(runs[0], output / REPORT if is_folder else output, Console())]
    else:
        ranking, files = write_comparison(runs, output / "comparison.html" if is_folder else output)
        print(_describe(ranking), end="\n\n")
    print(printable(f"Wrote {', '.join(map(str, files))}"))


def _describe(ranking: "Ranking") -> str:
    header = ["rank", "run", *ranking.differing, "folds", "CCR [%]", "difference [95% interval]"]
    rows = ranking.rows()
    cells = [
        [
            row["rank"] or "-",
            f"{row['run']} (SIMULATED)" if row["simulated"] else row["run"],
            *(row[key] for key in ranking.differing),
            row["folds"],
            f"{row['ccr_ranked']:.2f}" if row["rank"] else "untested",
            _difference(row, rows[0]["run"]),
        ]
        for row in rows
    ]
    lines = [table([header, *cells], text_columns=2 + len(ranking.differing))]
    if ranking.is_uneven:
        lines.append(f"The CCR is over the folds that all runs have finished ({ranking.shared}).")
    elif rows[0]["rank"] and not ranking.shared:
        lines.append(
            "The runs were not all tested on the same scans; only those are paired that were."
        )
    return "\n".join(lines)


def _difference(row: dict[str, Any], best: str) -> str:
    if row["against"] is None:
        return ""
    text = f"{row['difference']:+z.2f}"
    if row["difference_low"] is not None:
        text += f" [{row['difference_low']:+z.2f}, {row['difference_high']:+z.2f}]"
    return text if row["against"] == best else f"{text} against {row['against']}"
