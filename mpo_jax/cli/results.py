"""A run's results as text."""

from collections.abc import Sequence
from typing import Any

from mpo_jax.cli.console import printable, table
from mpo_jax.evaluation import published


def describe_results(results: dict[str, Any]) -> str:
    """The CCR of each finished fold, their mean and spread, and the confusion matrix."""
    parts = ["SIMULATED data: these are not MPO results."] if results["simulated"] else []
    if results["folds"]:
        parts += [_folds(results["folds"]), _means(results)]
        parts.append(confusion("Confusion [%]", results["categories"], results["confusion"]))
        if matrix := published.confusion_for(results):
            parts.append(confusion("Published [%]", results["categories"], matrix))
    if final := results["final"]:
        checked = "validation_ccr" in final
        rate = f", {final['validation_ccr']:.2f}% on its validation sets" if checked else ""
        parts.append(f"Final model: trained on {final['train_scans']:,} scans{rate}; not tested.")
    where = f"Run folder: {printable(results['workdir'])}\nReport: {printable(results['report'])}"
    return "\n\n".join(["", *parts, where])[1:]


def confusion(title: str, categories: Sequence[str], percent: Sequence[Sequence[float]]) -> str:
    """A row for each true category, and a column for each predicted one."""
    rows = zip(categories, percent, strict=True)
    return table(
        [
            [title, *categories],
            *([name, *(f"{v:.2f}" if any(row) else "-" for v in row)] for name, row in rows),
        ]
    )


def _folds(folds: list[dict[str, Any]]) -> str:
    columns = {"fold": ("fold", "{}"), "ccr": ("CCR [%]", "{:.2f}")}
    if "votes" in folds[0]:
        columns |= {"voted_ccr": ("voted [%]", "{:.2f}"), "votes": ("votes", "{}")}
    columns |= {"train_scans": ("trained on", "{:,}"), "test_scans": ("tested on", "{:,}")}
    if "best_epoch" in folds[0]:
        columns["epochs"] = ("epochs", "{}")
    rows = [[form.format(fold[key]) for key, (_, form) in columns.items()] for fold in folds]
    return table([[title for title, _ in columns.values()], *rows])


def _means(results: dict[str, Any]) -> str:
    done, paper = len(results["folds"]), results["published"]
    spread = f" +/- {results['ccr_std']:.2f}" if done > 1 else ""
    lines = [f"CCR {results['ccr_mean']:.2f}%{spread} over {done} of {results['fold_count']} folds"]
    if paper:
        lines[0] += f" (published: {paper['ccr_mean']:.2f}% +/- {paper['ccr_std']:.2f})"
    if not all(any(row) for fold in results["folds"] for row in fold["confusion"]):
        lines.append(
            f"Not every fold tests every category; over all scans: {results['ccr_pooled']:.2f}%"
        )
    if "votes" in results:
        lines.append(f"Voted {results['voted_ccr_mean']:.2f}%, with the votes chosen on validation")
        if paper and paper["votes"]:
            lines[-1] += f" (published: {paper['voted_ccr']:.2f}% with {paper['votes']})"
    return "\n".join(lines)
