"""A sweep's table: its runs grouped over seeds, and ranked by validation."""

import collections
import dataclasses
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mpo_jax.data.sets import FoldId
from mpo_jax.report.html import render
from mpo_jax.storage import check_replaceable, replacing_together, write_csv, write_text

FIGURES = {"validation_ccr": "validation [%]", "ccr": "test [%]", "voted_ccr": "voted [%]"}


def sweep_files(page: Path) -> list[Path]:
    """The page and the CSV file beside it. Neither may be foreign."""
    for file in (files := [page, page.with_suffix(".csv")]):
        check_replaceable(file, "--workdir")
    return files


@dataclasses.dataclass(frozen=True)
class SweepTable:
    """A row for each choice of the settings other than the seed, best first.

    Attributes:
      keys: The settings that differ between the rows.
      rows: Each has "rank", "settings", those keys, "seeds", the mean and the "_std" over seeds of
        each of `FIGURES`, and the folders of its "runs". A figure that does not exist is None.
      simulated: Whether any run is on simulated scans.
    """

    keys: list[str]
    rows: list[dict[str, Any]]
    simulated: bool

    @classmethod
    def of(
        cls, points: Sequence[Mapping[str, Any]], results: Sequence[dict[str, Any]], fold: FoldId
    ) -> "SweepTable":
        """From each run's swept values and results. Only the folds that `fold` names count."""
        keys = [key for key in points[0] if key != "seed" and len({p[key] for p in points}) > 1]
        groups = collections.defaultdict(list)
        for point, result in zip(points, results, strict=True):
            groups[*((key, point[key]) for key in keys)].append(result)
        rows = [_row(dict(settings), runs, fold) for settings, runs in groups.items()]
        rates = [row["validation_ccr"] for row in rows if row["validation_ccr"] is not None]
        for row in rows:
            if row["validation_ccr"] is not None:
                row["rank"] = 1 + sum(rate > row["validation_ccr"] for rate in rates)
        rows.sort(key=lambda row: row["rank"] or len(points) + 1)
        return cls(keys, rows, any(result["simulated"] for result in results))

    def cells(self) -> list[list[str]]:
        """The header and the rows as text."""
        shown = [name for name in FIGURES if any(row[name] is not None for row in self.rows)]
        lines = [
            [
                str(row["rank"] or "-"),
                *(str(row[key]) for key in self.keys),
                str(row["seeds"]),
                *(_spread(row[name], row[f"{name}_std"]) for name in shown),
            ]
            for row in self.rows
        ]
        return [["rank", *self.keys, "seeds", *(FIGURES[name] for name in shown)], *lines]

    def save(self, page: Path) -> list[Path]:
        """Writes a page, and the table as .csv beside it. The runs' folders lie there too."""
        lines = ([*{**row, "runs": " ".join(row["runs"])}.values()] for row in self.rows)
        with replacing_together(files := sweep_files(page)) as (new_page, new_sheet):
            write_text(new_page, render("sweep.html", self.simulated, table=self))
            write_csv(new_sheet, list(self.rows[0]), lines)
        return files


def _row(settings: dict[str, Any], runs: list[dict[str, Any]], fold: FoldId) -> dict[str, Any]:
    name = " ".join(f"{key}={value}" for key, value in settings.items())
    row = {"rank": None, "settings": name, **settings, "seeds": len(runs)}
    folds = [
        run["folds"]
        if fold == "all"
        else [each for each in (*run["folds"], run["final"]) if each and each["fold"] == fold]
        for run in runs
    ]
    for figure in FIGURES:
        by_seed: list[Any] = [_mean(each.get(figure) for each in own) for own in folds]
        row[figure] = mean = _mean(by_seed)
        has_spread = mean is not None and len(runs) > 1
        row[f"{figure}_std"] = round(statistics.stdev(by_seed), 6) if has_spread else None
    folders = [Path(run["workdir"]).name for run in runs]
    return row | {"simulated": any(run["simulated"] for run in runs), "runs": folders}


def _mean(values: Iterable[Any]) -> float | None:
    """None unless all exist."""
    values = list(values)
    return round(statistics.fmean(values), 6) if values and None not in values else None


def _spread(mean: float | None, deviation: float | None) -> str:
    if mean is None:
        return "-"
    return f"{mean:.2f}" if deviation is None else f"{mean:.2f} +/- {deviation:5.2f}"
