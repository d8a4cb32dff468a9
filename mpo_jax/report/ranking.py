"""Several runs side by side: their ranking, as a page and as a table."""

import dataclasses
import os
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

from mpo_jax.evaluation.comparison import Standing, shared_tests, standings
from mpo_jax.report.charts import Axis
from mpo_jax.report.html import render
from mpo_jax.report.record import Record
from mpo_jax.storage import fingerprint

# Simulated scans are named after their site alone, and these settings make them other scans.
_SIMULATION = ("seed", "sensor", "rays", "height", "scans_per_set", "like")


@dataclasses.dataclass(frozen=True)
class Ranking:
    """Runs, and how they compare.

    Attributes:
      records: The runs, as they were given.
      names: A name for each that no other has.
      scores: For each, the CCR of its finished folds, in order.
      standings: From the best.
      shared: How many folds they are ranked on; 0 if they have no test scans in common.
      differing: Each run's value of each setting that is not the same in all.
    """

    records: Sequence[Record]
    names: list[str]
    scores: list[dict[Hashable, float]]
    standings: list[Standing]
    shared: int
    differing: dict[str, list[str]]

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Ranking":
        """Compares two or more runs."""
        scores = [_scores(record) for record in records]
        settings = [record.settings() for record in records]
        # A run from an earlier release lacks the settings that came later.
        values = {key: [own.get(key, "n/a") for own in settings] for one in settings for key in one}
        differing = {key: row for key, row in values.items() if len(set(row)) > 1}
        names = _names([record.run.path.resolve() for record in records])
        # Of K folds' sets, one tests, one validates and the others train.
        share = 1 / max(min(record.results["fold_count"] for record in records) - 2, 1)
        ranked = standings(scores, test_share=share)
        return cls(records, names, scores, ranked, len(shared_tests(scores)), differing)

    @property
    def is_uneven(self) -> bool:
        """Whether some run has done folds that the ranking leaves out."""
        return any(0 < self.shared < len(record.tested) for record in self.records)

    @property
    def folds(self) -> list[int]:
        """Those that any run has finished."""
        return sorted({fold for record in self.records for fold in record.tested})

    def differences(self, standing: Standing) -> dict[int, float]:
        """A run's paired differences, by its folds."""
        gaps = standing.difference.by_test if standing.difference else {}
        tests = zip(self.records[standing.run].tested, self.scores[standing.run], strict=True)
        return {fold: gaps[test] for fold, test in tests if test in gaps}

    def rows(self) -> list[dict[str, Any]]:
        """The table, from the best run, with None for a figure that does not exist."""
        return [self._row(standing) for standing in self.standings]

    def page(self) -> str:
        """The HTML of the comparison."""
        differences = [s.difference for s in self.standings if s.difference]
        reach = [value for d in differences for value in (*d.by_test.values(), *(d.interval or ()))]
        return render(
            "comparison.html",
            ranking=self,
            entries=[(s, self.names[s.run], self.records[s.run]) for s in self.standings],
            axis=Axis.around([0, *reach]) if differences else None,
            folds=self.folds,
            categories=list(dict.fromkeys(c for r in self.records for c in r.about.categories)),
        )

    def _row(self, standing: Standing) -> dict[str, Any]:
        results, difference = self.records[standing.run].results, standing.difference
        low, high = (difference and difference.interval) or (None, None)
        by_fold = self.differences(standing)
        return {
            "rank": standing.rank,
            "run": self.names[standing.run],
            **{key: values[standing.run] for key, values in self.differing.items()},
            "simulated": results["simulated"],
            "folds": len(results["folds"]),
            "ccr_mean": results["ccr_mean"],
            "ccr_std": results["ccr_std"] if len(results["folds"]) > 1 else None,
            "ccr_ranked": standing.score,
            "validation_ccr": self.records[standing.run].validation_ccr,
            "voted_ccr_mean": results.get("voted_ccr_mean"),
            "published_ccr": results["published"] and results["published"]["ccr_mean"],
            "against": None if standing.against is None else self.names[standing.against],
            "paired_folds": difference and len(difference.by_test),
            "difference": difference and difference.mean,
            "difference_low": low,
            "difference_high": high,
            **{f"difference_fold_{fold}": by_fold.get(fold) for fold in self.folds},
        }


def _scores(record: Record) -> dict[Hashable, float]:
    """Each fold's CCR, under a key that stands for its test scans and their categories."""
    data, names = record.config["data"], record.about.categories
    origin = [data.get(key) for key in _SIMULATION] if data["dataset"] == "mpo_sim" else None
    scores: dict[Hashable, float] = {}
    for result in record.results["folds"]:
        tested = record.tested[result["fold"]]
        scans = sorted(zip(tested.sources.tolist(), (names[i] for i in tested.labels), strict=True))
        scores[fingerprint([origin, record.about.simulated, scans])] = result["ccr"]
    return scores


def _names(paths: list[Path]) -> list[str]:
    """The folders' names, or as much of their paths as tells them apart."""
    if len({path.name for path in paths}) == len(paths):
        return [path.name for path in paths]
    return [os.path.relpath(path, os.path.commonpath(paths)) for path in paths]
