"""Ranks cross-validated runs, and compares them fold by fold."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

# A run's CCR in percent for each of its tests. Equal keys stand for the same test scans.
Scores = Mapping[Hashable, float]


@dataclasses.dataclass(frozen=True)
class Difference:
    """One run's CCR minus another's, in points, on the tests that both have done.

    Attributes:
      by_test: The difference on each.
      mean: Their mean.
      interval: The corrected 95% interval of that mean; None from a single test.
    """

    by_test: dict[Hashable, float]
    mean: float
    interval: tuple[float, float] | None

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]


@dataclasses.dataclass(frozen=True)
class Standing:
    """A run's place among others.

    Attributes:
      run: Its index.
      rank: From 1, and the same for equal scores; None if it has tested nothing.
      score: The mean CCR that it is ranked by.
      against: The index of the best run above it that shares a test with it, if there is one.
      difference: From that run.
    """

    run: int
    rank: int | None = None
    score: float | None = None
    against: int | None = None
    difference: Difference | None = None


def paired_difference(
    scores: Scores, reference: Scores, test_share: float | None = None
) -> Difference | None:
    """`scores` minus `reference`; None if they share no test.

    Folds share training scans, so their differences vary less than independent ones would.
    Nadeau and Bengio (2003) correct the variance of the mean of k folds from s² / k to
    s² (1 / k + test_share).

    Args:
      scores: One run's.
      reference: The other's.
      test_share: A fold's test scans over its training scans. By default, that of k folds which
        each test on one part and validate on another: 1 / (k - 2).
    """
    from scipy.special import stdtrit

    by_test = {test: ccr - reference[test] for test, ccr in scores.items() if test in reference}
    if not (gaps := list(by_test.values())):
        return None
    mean, count = float(np.mean(gaps)), len(gaps)
    if count == 1:
        return Difference(by_test, mean, None)
    variance = np.var(gaps, ddof=1) * (1 / count + (test_share or 1 / max(count - 2, 1)))
    reach = float(stdtrit(count - 1, 0.975) * np.sqrt(variance))
    return Difference(by_test, mean, (mean - reach, mean + reach))


def shared_tests(runs: Sequence[Scores]) -> list[Hashable]:
    """The tests that all runs have done, apart from runs that have done none."""
    tested = [scores for scores in runs if scores]
    return [test for test in next(iter(tested), ()) if all(test in scores for scores in tested)]


def standings(runs: Sequence[Scores], test_share: float | None = None) -> list[Standing]:
    """The runs from the best, by their mean on the shared tests, or on their own if none is shared.

    Folds differ more than most models do, so an unfinished run must not win by an easy fold.
    `test_share` is as in `paired_difference`.
    """
    shared = shared_tests(runs)
    means = {
        run: round(float(np.mean([scores[test] for test in shared or scores])), 9)
        for run, scores in enumerate(runs)
        if scores
    }
    order = sorted(means, key=lambda run: -means[run])
    table = []
    for place, run in enumerate(order):
        rank = 1 + sum(mean > means[run] for mean in means.values())
        against = next((other for other in order[:place] if runs[other].keys() & runs[run]), None)
        reference = {} if against is None else runs[against]
        difference = paired_difference(runs[run], reference, test_share)
        table.append(Standing(run, rank, means[run], against, difference))
    return table + [Standing(run) for run, scores in enumerate(runs) if not scores]
