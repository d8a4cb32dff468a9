"""Writes the report of a run, and the comparison of several."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from mpo_jax.errors import InputError
from mpo_jax.jobs.mistakes import keep_pictures
from mpo_jax.progress import SILENT, Progress
from mpo_jax.report.latex import latex_table
from mpo_jax.report.mistakes import most_confident
from mpo_jax.report.ranking import Ranking
from mpo_jax.report.record import Record
from mpo_jax.report.run_page import run_page
from mpo_jax.runs.folder import Run
from mpo_jax.storage import (
    check_replaceable,
    fingerprint,
    replacing_together,
    write_csv,
    write_text,
)

REPORT = "report.html"


def find_runs(paths: Sequence[Path]) -> list[Run]:
    """Each run once. A path is a run, one of its folds, or a folder of runs."""
    runs: dict[Path, Run] = {}
    for path in paths:
        if not path.is_dir():
            raise InputError(f"{path}: {'is a file' if path.exists() else 'no such run folder'}")
        if _is_run(path):
            found = [path]
        elif _is_run(path.resolve().parent):
            found = [path.resolve().parent]
        elif not (found := sorted(filter(_is_run, path.iterdir()))):
            raise InputError(f"{path}: is no run folder, and holds none")
        for folder in found:
            runs.setdefault(folder.resolve(), Run(folder))
    return list(runs.values())


def write_report(run: Run, output: Path | None = None, progress: Progress = SILENT) -> Path:
    """Writes the run's page, by default as its report.html, and returns the path."""
    page = output or run.path / REPORT
    is_own = page.resolve() == (run.path / REPORT).resolve()
    if not is_own:
        _check_page(page)
    # Read under the lock, the page that is written last shows every fold that has finished.
    with run.lock() if is_own else contextlib.nullcontext():
        record = Record.read(run)
        try:
            keep_pictures(run, most_confident(record))
        except (InputError, OSError) as error:
            progress.note(f"The report lacks some pictures of mistakes: {error}")
        write_text(page, run_page(record))
    return page


def write_comparison(runs: Sequence[Run], output: Path | None = None) -> tuple[Ranking, list[Path]]:
    """Writes a page, and beside it the table as .csv and .tex.

    The default is in the working folder, with a name that only these runs get.
    """
    key = fingerprint(sorted(str(run.path.resolve()) for run in runs))
    page = output or Path(f"comparison-{key}.html")
    sheet, table = page.with_suffix(".csv"), page.with_suffix(".tex")
    _check_page(page)
    check_replaceable(sheet)
    check_replaceable(table)

    ranking = Ranking.of([Record.read(run) for run in runs])
    rows = ranking.rows()
    cells = ([round(v, 4) if isinstance(v, float) else v for v in row.values()] for row in rows)
    with replacing_together([page, sheet, table]) as (new_page, new_sheet, new_table):
        write_text(new_page, ranking.page())
        write_csv(new_sheet, list(rows[0]), cells)
        write_text(new_table, latex_table(ranking))
    return ranking, [page, sheet, table]


def _is_run(folder: Path) -> bool:
    return Run(folder).config_file.is_file() and Run(folder).dataset_file.is_file()


def _check_page(page: Path) -> None:
    if page.name.lower() == REPORT and _is_run(page.parent):
        raise InputError(f"{page}: is that run's own report; choose another --output")
    check_replaceable(page)
