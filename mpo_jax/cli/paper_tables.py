"""The two papers' tables as text, with our figures beside the published ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mpo_jax.categories import CATEGORIES
from mpo_jax.cli.console import table
from mpo_jax.cli.results import confusion
from mpo_jax.evaluation import published

Results = Mapping[tuple[Any, ...], dict[str, Any]]

_VOTES_SHOWN = (1, 2, 3, 5, 7, 10, 15, 20, 30, 40, 50)


def with_votes(results: Results) -> dict[str, dict[str, Any]]:
    """The results that Table VI and figure 3 show, by model."""
    return {m: r for (name, m), r in results.items() if name == "mpo_sparse" and "votes" in r}


def cnn_paper(results: Results) -> str:
    """Tables III to VI and figure 3, from results by TFDS name and model."""
    parts = [_heading(results, published.CNN_PAPER, "MPO")]
    for name, number in (("mpo_sparse", "III"), ("mpo_dense", "IV")):
        if ours := results.get((name, "cnn")):
            parts += [
                f"Table {number}: the CNN's confusion on {_data(name, ours)} [%]",
                confusion("ours", ours["categories"], ours["confusion"]),
                confusion("published", CATEGORIES, published.CONFUSION[name]),
            ]
    rows = [
        [_data(name, ours), model, _spread(ours), _spread(published.CCR[name, model]._asdict())]
        for (name, model), ours in results.items()
    ]
    parts += ["Table V: CCR [%]", table([["data", "method", "ours", "published"], *rows], 2)]

    if voted := with_votes(results):
        papers = {model: published.CCR["mpo_sparse", model] for model in voted}
        rows = [
            [m, r["votes"], f"{r['voted_ccr_mean']:.2f}", papers[m].votes, papers[m].voted_ccr]
            for m, r in voted.items()
        ]
        curves = [
            [model, *(f"{ours['ccr_by_votes'][n - 1]:.1f}" for n in _VOTES_SHOWN)]
            for model, ours in voted.items()
        ]
        parts += [
            "Table VI: voted CCR [%]. The votes are the median of the folds' choices.",
            table([["method", "votes", "ours", "published votes", "published"], *rows]),
            "Figure 3: CCR [%] against the number of votes",
            table([["method", *_VOTES_SHOWN], *curves]),
        ]
    return "\n\n".join(parts)


def ltp_paper(results: Results) -> str:
    """Tables 2 and 3, from results by model and SVD dimensions."""
    rows = []
    for model, paper in published.LTP_CCR.items():
        ours = results.get((model, None)) or results[model, published.LTP_DIMENSIONS[0]]
        searches = [fold["search"] for fold in ours["folds"]]
        variance = np.mean([search["variance_kept"] for search in searches])
        kept = min(search["dimensions"] for search in searches)
        rows.append([model, kept, f"{variance:.1f}", _spread(ours), f"{paper:.2f}"])
    by_dimensions = [
        [
            model,
            *(
                f"{results[model, dimensions]['ccr_mean']:.2f} ({paper:.2f})"
                for dimensions, paper in zip(published.LTP_DIMENSIONS, papers, strict=True)
            ),
        ]
        for model, papers in published.LTP_CCR_BY_DIMENSIONS.items()
    ]
    parts = [
        _heading(results, published.LTP_PAPER, "that paper's own scans"),
        "Table 2: CCR [%]",
        table([["feature", "dimensions", "variance [%]", "ours", "published"], *rows]),
        "Table 3: CCR [%] by dimensions, with the published in brackets",
        table([["feature", *published.LTP_DIMENSIONS], *by_dimensions]),
    ]
    most = published.LTP_DIMENSIONS[-1]
    if (kept := min(f["search"]["dimensions"] for f in results["ltp_ni", most]["folds"])) < most:
        parts.append(f"An SVD cannot keep more dimensions than it has scans: one fold kept {kept}.")
    return "\n\n".join(parts)


def _heading(results: Results, paper: str, data: str) -> str:
    simulated = any(ours["simulated"] for ours in results.values())
    ours = "Ours is on SIMULATED data, so the two do not compare. " if simulated else ""
    return f"Published figures are from {paper}, on {data}.\n{ours}".strip()


def _data(name: str, ours: dict[str, Any]) -> str:
    size = name.removeprefix("mpo_")
    return f"simulated {size}" if ours["simulated"] else f"{size.title()} MPO"


def _spread(figures: Mapping[str, Any]) -> str:
    return f"{figures['ccr_mean']:.2f} +/- {figures['ccr_std']:5.2f}"
