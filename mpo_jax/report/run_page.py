"""The report of one run."""

from typing import Any

import numpy as np

from mpo_jax.evaluation import published
from mpo_jax.evaluation.metrics import row_percent
from mpo_jax.report.charts import Chart, Line
from mpo_jax.report.html import render
from mpo_jax.report.mistakes import load_pictures, most_confident
from mpo_jax.report.record import Record
from mpo_jax.report.strips import strips


def run_page(record: Record) -> str:
    """The HTML of report.html."""
    about, results = record.about, record.results
    mistakes = most_confident(record)
    pictures = {m.fold: load_pictures(record.run.fold_folder(m.fold)) for m in mistakes}
    return render(
        "run.html",
        about.simulated,
        record=record,
        about=about,
        names=about.categories,
        results=results,
        folds=results["folds"],
        commonest=commonest_confusion(results.get("confusion_counts", [[0]])),
        paper=published.CNN_PAPER,
        paper_methods={m: row for (data, m), row in published.CCR.items() if data == about.mpo},
        paper_confusion=published.confusion_for(results),
        voting=_voting(results),
        strips=strips(record),
        mistakes=[(m, pictures[m.fold].get(m.index)) for m in mistakes],
        learning=_learning(record),
    )


def commonest_confusion(counts: list[list[int]]) -> tuple[int, int, float] | None:
    """The true and the given category of the most errors, and the percentage of the true one."""
    errors = np.array(counts) * (1 - np.eye(len(counts), dtype=int))
    if not errors.any():
        return None
    label, given = divmod(int(errors.argmax()), len(errors))
    return label, given, float(row_percent(counts)[label, given])


def _voting(results: dict[str, Any]) -> Chart | None:
    if "ccr_by_votes" not in results:
        return None
    folds, paper = results["folds"], results["published"]
    style = "faint" if len(folds) > 1 else "main"
    lines = [Line(fold["ccr_by_votes"], style, fold["votes"]) for fold in folds]
    if len(folds) > 1:
        lines.append(Line(results["ccr_by_votes"], "main"))
    return Chart.of(lines, [paper["voted_ccr"]] if paper and paper["votes"] else [])


def _learning(record: Record) -> dict[str, Chart]:
    """The loss and the CCR of every fold's network, with a dot at its best epoch."""
    logs = [
        (history, fold["best_epoch"] if record.stops_early else None)
        for fold in record.trained
        if "best_epoch" in fold and (history := record.history(fold["fold"]))
    ]
    weight = " thin" if len(logs) > 1 else ""

    def lines(figure: str) -> list[Line]:
        return [
            Line([epoch[f"{role}_{figure}"] for epoch in history], style + weight, mark)
            for history, best in logs
            for role, style, mark in (("train", "second", None), ("validation", "main", best))
        ]

    return {"loss": Chart.of(lines("loss"), [0]), "ccr": Chart.of(lines("ccr"))} if logs else {}
