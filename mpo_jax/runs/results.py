"""The figures of a fold, and of a run's finished folds together."""

from typing import Any

import numpy as np

from mpo_jax.data.sets import FINAL, fold_count
from mpo_jax.evaluation import published
from mpo_jax.evaluation.metrics import ccr, confusion_counts, row_percent
from mpo_jax.evaluation.voting import ccr_by_votes
from mpo_jax.runs.folder import FORMAT, Run, holding_keys
from mpo_jax.runs.predictions import FoldPredictions
from mpo_jax.storage import write_json

MAX_VOTES = 50


def score_fold(tested: FoldPredictions, votes: int | None) -> dict[str, Any]:
    """CCR and confusion in percent; with the number of votes chosen, also the voted CCR."""
    counts = confusion_counts(tested.labels, tested.predicted, tested.probabilities.shape[1])
    figures: dict[str, Any] = {
        "ccr": ccr(counts),
        "confusion": row_percent(counts).tolist(),
        "confusion_counts": counts.tolist(),
        "test_scans": len(tested.labels),
    }
    if votes is not None:
        curve = ccr_by_votes(tested.predicted, tested.labels, tested.drives, MAX_VOTES).tolist()
        figures |= {"votes": votes, "voted_ccr": curve[votes - 1], "ccr_by_votes": curve}
    return figures


def write_results(run: Run) -> dict[str, Any]:
    """Brings results.json up to the finished folds, and returns what it holds."""
    with run.lock():
        write_json(run.results_file, results := summarize(run))
    return results


def summarize(run: Run) -> dict[str, Any]:
    """What results.json holds. The final fold tests nothing, so it stands apart."""
    with holding_keys(run.path):
        return _summarize(run)


def _summarize(run: Run) -> dict[str, Any]:
    about, config, finished = run.dataset(), run.config(), run.finished_folds()
    folds = [run.result(fold) for fold in finished if fold != FINAL]
    model = config["model"]["name"]
    paper = published.result_for(about.mpo, model, config["data"]["channels"])
    results: dict[str, Any] = {
        "format": FORMAT,
        "simulated": about.simulated,
        "dataset": about.name,
        "model": model,
        "categories": list(about.categories),
        "fold_count": fold_count(about.sets),
        "ccr_mean": None,
        "ccr_std": None,
        "published": paper and paper._asdict(),
    }
    if folds:
        rates = [fold["ccr"] for fold in folds]
        counts = _pooled_counts(run, [fold["fold"] for fold in folds], len(about.categories))
        results |= {
            "ccr_mean": float(np.mean(rates)),
            "ccr_std": float(np.std(rates)),
            "ccr_pooled": ccr(counts),
            "confusion": row_percent(counts).tolist(),
            "confusion_counts": counts.tolist(),
        }
    if folds and all("votes" in fold for fold in folds):
        results |= {
            "votes": int(np.median([fold["votes"] for fold in folds])),
            "voted_ccr_mean": float(np.mean([fold["voted_ccr"] for fold in folds])),
            "ccr_by_votes": np.mean([fold["ccr_by_votes"] for fold in folds], axis=0).tolist(),
        }
    return results | {"folds": folds, "final": run.result(FINAL) if FINAL in finished else None}


def _pooled_counts(run: Run, folds: list[int], categories: int) -> np.ndarray:
    """Where a category with fewer sets wraps round, a scan counts in its first fold alone."""
    tested = [FoldPredictions.load(run.fold_folder(fold)) for fold in folds]
    _, first = np.unique(np.concatenate([t.indices for t in tested]), return_index=True)
    labels = np.concatenate([t.labels for t in tested])[first]
    predicted = np.concatenate([t.predicted for t in tested])[first]
    return confusion_counts(labels, predicted, categories)
