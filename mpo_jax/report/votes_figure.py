"""Figure 3 of the CNN paper: the CCR against the number of votes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mpo_jax.evaluation import published
from mpo_jax.storage import MARK, replacing


def save_votes_figure(results: Mapping[str, dict[str, Any]], path: Path) -> None:
    """A curve for each model's results, and the two points of it that the paper tabulates."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for model, ours in results.items():
        curve, paper = ours["ccr_by_votes"], published.CCR["mpo_sparse", model]
        (line,) = axes.plot(range(1, len(curve) + 1), curve, label=f"{model}, ours")
        points = [1, paper.votes or 1], [paper.ccr_mean, paper.voted_ccr or paper.ccr_mean]
        axes.plot(*points, "o", color=line.get_color(), label=f"{model}, published on MPO")
    simulated = any(ours["simulated"] for ours in results.values())
    title = "Our curves are on SIMULATED data" if simulated else "Sparse MPO"
    axes.set(xlabel="votes", ylabel="CCR [%]", title=title)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=130, metadata={"Creator": MARK})
