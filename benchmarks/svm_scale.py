"""Time and peak memory of one fold of each descriptor at the size of Sparse MPO.

python -m benchmarks.svm_scale [--scans 34200] [DESCRIPTOR...]
"""

import argparse
import itertools
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import scipy.sparse

from benchmarks.histograms import DRIVES, SCANS_PER_SET, labels_and_sets, simulated_histograms
from mpo_jax.categories import CATEGORIES
from mpo_jax.descriptors.describe import DESCRIPTORS, JOINT_DESCRIPTORS
from mpo_jax.training.svm import fit_svm


def fill_in(simulated: scipy.sparse.csr_array, scans_per_set: int) -> scipy.sparse.csr_array:
    """Makes longer drives: a scan draws its pixels at random from the two simulated ones nearest.

    That keeps the sparsity, and the differences between sites, of the simulated scans.
    """
    rng = np.random.default_rng(0)
    places = np.linspace(0, SCANS_PER_SET - 1, scans_per_set, endpoint=False)
    room = DRIVES * scans_per_set * 2 * int(np.diff(simulated.indptr).max())
    # Pages that are never written take no memory.
    counts, bins = np.empty(room, np.uint16), np.empty(room, np.int32)
    ends = [0]
    for drive, place in itertools.product(range(DRIVES), places):
        row = np.zeros(simulated.shape[1], np.int32)
        first = drive * SCANS_PER_SET + int(place)
        for source, share in ((first, 1 - place % 1), (first + 1, place % 1)):
            own = slice(*simulated.indptr[source : source + 2])
            row[simulated.indices[own]] += rng.binomial(simulated.data[own], share)
        used = np.flatnonzero(row > 0)
        ends.append(ends[-1] + len(used))
        counts[ends[-2] : ends[-1]], bins[ends[-2] : ends[-1]] = row[used], used
    # Trimmed in place, because SciPy would copy arrays that have much room to spare.
    counts.resize(ends[-1], refcheck=False)
    bins.resize(ends[-1], refcheck=False)
    shape = (len(ends) - 1, simulated.shape[1])
    return scipy.sparse.csr_array((counts, bins, np.array(ends, np.int32)), shape)


def measure_fold(name: str, scans: int) -> str:
    """Trains on 8 sets of each category and predicts the other 2."""
    histograms = fill_in(simulated_histograms(name), scans // DRIVES)
    labels, sets = labels_and_sets(scans // DRIVES)
    dimensions = 100 if name in JOINT_DESCRIPTORS else None  # The most that the paper tries.
    wall, cpu = time.perf_counter(), time.process_time()
    svm, summary = fit_svm(
        histograms,
        labels,
        sets,
        np.flatnonzero(sets >= 2),
        categories=len(CATEGORIES),
        dimensions=dimensions,
        seed=0,
    )
    predictions = svm.probabilities(histograms[sets < 2]).argmax(axis=1)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        f"{name:<8}{wall:6.0f} s{cpu:6.0f} CPU s"
        f"{peak / (1e9 if sys.platform == 'darwin' else 1e9 / 1024):6.2f} GB"
        f"{histograms.nnz // len(labels):7} non-zero bins a scan"
        f"{100 * np.mean(predictions == labels[sets < 2]):6.1f}% CCR  {summary}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=34_200)
    parser.add_argument("descriptors", nargs="*", default=DESCRIPTORS)
    options = parser.parse_args()
    # A process for each, so that each has its own peak, and none includes the simulation's.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        pool.submit(simulated_histograms, "spin").result()
        for name in options.descriptors:
            print(pool.submit(measure_fold, name, options.scans).result(), flush=True)


if __name__ == "__main__":
    main()
