"""Cuts a drive into stretches where its embedding changes, and groups the stretches that are alike.

Embeddings of different models have no common scale. So every distance is measured against the
drive's own `variation`: how much the embedding changes within one place.
"""

import heapq
import itertools
from collections.abc import Sequence

import numpy as np

# Chosen on simulated tours (benchmarks/drive_page.py). A cut or a group too many costs the user a
# keystroke, and one too few costs wrong labels.
PENALTY = 4.0  # Variations that a cut must explain, for each independent look at the places.
ALIKE = 1.0  # Variations between the stretches of a group, on average.

_ENOUGH_LOOKS = 8  # More do not count, or a long drive would be cut at the faintest change.
_LEAST_VARIATION = 1e-6  # Of the embeddings' squared length. Less is rounding.


def variation(embeddings: np.ndarray, lag: int) -> float:
    """The variance within a place, from (N, D) embeddings that are independent `lag` apart.

    It is a median, so the few pairs that span a change of place do not count.
    """
    least = _LEAST_VARIATION * float(np.square(embeddings).sum(axis=1).mean())
    squares = np.square(embeddings[lag:] - embeddings[:-lag]).sum(axis=1)
    return max(float(np.median(squares)) / 2 if len(squares) else 0.0, least, 1e-30)


def find_starts(embeddings: np.ndarray, lag: int, variance: float, most: int) -> list[int]:
    """The index at which each stretch of (N, D) embeddings starts, from 0 up.

    Neighbouring stretches are merged, the cheapest first, by Ward's cost: how much the merger adds
    to the squared distances from the stretches' means. Each cut that is left then moves to the
    best place between its neighbours.

    Args:
      embeddings: In the order of driving.
      lag: How many in a row amount to one independent look. No stretch is shorter.
      variance: Their `variation`.
      most: The most stretches to return.
    """
    count = len(embeddings)
    sums = np.cumsum(np.vstack([np.zeros_like(embeddings[:1]), embeddings]), axis=0, dtype=float)
    before = {cut: cut - 1 for cut in range(1, count + 1)}
    after = {cut: cut + 1 for cut in range(count)}

    def entry(cut: int) -> tuple[bool, float, int, int, int]:
        start, end = before[cut], after[cut]
        left, right = cut - start, end - cut
        gap = (sums[cut] - sums[start]) / left - (sums[end] - sums[cut]) / right
        looks = min(left * right / (left + right) / lag, _ENOUGH_LOOKS)
        cost = looks * float(gap @ gap) / variance
        return cost > PENALTY and min(left, right) >= lag, cost, start, cut, end

    heap = sorted(map(entry, range(1, count)))
    while heap:
        is_worth_a_cut, _, start, cut, end = heapq.heappop(heap)
        if (before.get(cut), after.get(cut)) != (start, end):
            continue  # A neighbour has been merged since.
        if is_worth_a_cut and len(after) <= most:
            break
        del before[cut], after[cut]
        after[start], before[end] = end, start
        for neighbour in {start, end} - {0, count}:
            heapq.heappush(heap, entry(neighbour))

    edges = [*sorted(after), count]
    for i in range(1, len(edges) - 1):
        edges[i] = _best_cut(sums, edges[i - 1], edges[i + 1], lag)
    return edges[:-1]


def group_stretches(embeddings: np.ndarray, starts: Sequence[int], variance: float) -> list[int]:
    """The group of each stretch, numbered in the order of their first appearance."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(starts) == 1:
        return [0]
    edges = itertools.pairwise([*starts, len(embeddings)])
    means = np.array([embeddings[start:end].mean(axis=0) for start, end in edges])
    tree = linkage(means, "average", "sqeuclidean")
    clusters = fcluster(tree, ALIKE * variance, "distance").tolist()
    order = list(dict.fromkeys(clusters))
    return [order.index(cluster) for cluster in clusters]


def _best_cut(sums: np.ndarray, start: int, end: int, shortest: int) -> int:
    """The cut that leaves the least squared distance from the two means."""
    margin = min(shortest, (end - start) // 2)
    cuts = np.arange(start + margin, end - margin + 1)
    left = np.square(sums[cuts] - sums[start]).sum(axis=1) / (cuts - start)
    right = np.square(sums[end] - sums[cuts]).sum(axis=1) / (end - cuts)
    return int(cuts[np.argmax(left + right)])
