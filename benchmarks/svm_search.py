"""Our search for C and gamma against GridSearchCV: the same features, grid, folds and cores.

python -m benchmarks.svm_search
"""

import time

import numpy as np
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.svm import SVC

from benchmarks.histograms import SCANS_PER_SET, labels_and_sets, simulated_histograms
from benchmarks.timing import print_comparison
from mpo_jax.training.svm import fit_features
from mpo_jax.training.svm_search import C_VALUES, GAMMAS, search, set_folds

# Descriptor, dimensions, and the stride through the training scans. At a stride of 4 there are few
# enough for our search to take them all.
CASES = (("lbp", None, 4), ("ltp_ni", 25, 4), ("ltp_ni", 25, 1))


def compare(name: str, dimensions: int | None, stride: int) -> None:
    histograms = simulated_histograms(name).toarray()
    labels, sets = labels_and_sets(SCANS_PER_SET)
    rows, unseen = np.flatnonzero(sets >= 2)[::stride], np.flatnonzero(sets < 2)
    transform, features, _ = fit_features(histograms, rows, dimensions, seed=0)
    folds = set_folds(labels[rows], sets[rows])
    grid = {"C": C_VALUES, "gamma": GAMMAS}
    peer = GridSearchCV(SVC(), grid, cv=PredefinedSplit(folds), n_jobs=-1, refit=False)
    # Starts the peer's worker processes, so that it is not timed for that.
    GridSearchCV(SVC(), {"C": [1]}, n_jobs=-1).fit(features, labels[rows])

    start = time.perf_counter()
    ours = search(features, labels[rows], folds)
    middle = time.perf_counter()
    peer.fit(features, labels[rows])
    seconds = {"mpo-jax": middle - start, "GridSearchCV": time.perf_counter() - middle}

    print_comparison(f"{name}, {len(rows)} scans, our whole grid on {ours.grid_scans}", seconds)
    unseen_features = np.concatenate(list(transform.blocks(histograms, unseen)))
    choices = [SVC(C=ours.c, gamma=ours.gamma), SVC(**peer.best_params_)]
    for who, svc in zip(seconds, choices, strict=True):
        held_out = np.mean(
            cross_val_predict(svc, features, labels[rows], cv=peer.cv) == labels[rows]
        )
        fresh = svc.fit(features, labels[rows]).score(unseen_features, labels[unseen])
        print(
            f"  {who}: C 2^{np.log2(svc.C):.0f}, gamma 2^{np.log2(svc.gamma):.0f}; "
            f"CCR {held_out:.1%} in cross-validation, {fresh:.1%} on unseen sets"
        )


if __name__ == "__main__":
    for case in CASES:
        compare(*case)
