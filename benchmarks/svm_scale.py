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
from mpo_jax.data.dataset import SparseCounts
from mpo_jax.descriptors.describe import DESCRIPTORS, JOINT_DESCRIPTORS
from mpo_jax.training.svm import fit_svm


def fill_in(simulated: scipy.sparse.csr_array, scans_per_set: int) -> SparseCounts:
    """Makes longer drives: a scan draws its pixels at random from the two simulated ones nearest.

    That keeps the sparsity, and the differences between sites, of the simulated scans.
    """
    rng = np.random.default_rng(0)
    places = np.linspace(0, SCANS_PER_SET - 1, scans_per_set, endpoint=False)
    histograms = SparseCounts(DRIVES * scans_per_set, simulated.shape[1])
    for scan, (drive, place) in enumerate(itertools.product(range(DRIVES), places)):
        row = np.zeros(simulated.shape[1], np.int32)
        first = drive * SCANS_PER_SET + int(place)
        for source, share in ((first, 1 - place % 1), (first + 1, place % 1)):
            own = slice(*simulated.indptr[source : source + 2])
            row[simulated.indices[own]] += rng.binomial(simulated.data[own], share)
        used = np.flatnonzero(row > 0)
        histograms.put(scan, np.diff(used, prepend=0), row[used])
    return histograms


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
    predictions = svm.probabilities(histograms, np.flatnonzero(sets < 2)).argmax(axis=1)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        f"{name:<8}{wall:6.0f} s{cpu:6.0f} CPU s"
        f"{peak / (1e9 if sys.platform == 'darwin' else 1e9 / 1024):6.2f} GB"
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
