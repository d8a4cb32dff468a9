import contextlib
import io
import json

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from mpo_jax import InputError
from mpo_jax.models.svm import Svm, category_margins
from mpo_jax.progress import Progress
from mpo_jax.training import svm as training
from mpo_jax.training import svm_search
from mpo_jax.training.svm import fit_svm
from mpo_jax.training.svm_search import CrossValidation, pair_weights, set_folds, subsample
from mpo_jax.training.svm_svd import mean_frequencies, principal_axes


def dataset(sets_per_category, scans, site_spread=0.4, bins=40):
    """Counts whose rates depend on the category, the set and the scan."""
    rng = np.random.default_rng(0)
    pairs = [(label, s) for label, count in enumerate(sets_per_category) for s in range(count)]
    site = np.repeat(np.arange(len(pairs)), scans)
    labels, sets = np.array(pairs)[site].T
    causes = rng.normal(size=(len(sets_per_category), 6))[labels]
    causes += site_spread * (rng.normal(size=(len(pairs), 6))[site] + rng.normal(size=causes.shape))
    rates = 50 * np.exp(0.2 * causes @ rng.normal(size=(6, bins)))
    return rng.poisson(rates).astype(np.uint16), labels, sets


def fit(histograms, labels, sets, rows, dimensions=5, **options):
    options |= {"categories": int(labels.max()) + 1, "dimensions": dimensions, "seed": 0}
    return fit_svm(histograms, labels, sets, rows, **options)


def frequencies(histograms):
    return histograms / histograms.sum(axis=1)[:, None]


@pytest.fixture(scope="module")
def fitted():
    histograms, labels, sets = dataset([5, 4, 3], 6)
    return histograms, labels, sets, *fit(histograms, labels, sets, np.flatnonzero(sets > 0))


def test_classifies_unseen_sets(fitted):
    histograms, labels, sets, svm, summary = fitted
    probabilities = svm.probabilities(histograms)[sets == 0]
    assert np.mean(probabilities.argmax(axis=1) == labels[sets == 0]) > 0.85
    assert 0.7 < probabilities.max(axis=1).mean() < 0.995
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert json.loads(json.dumps(summary)) == summary
    assert summary["grid_scans"] == summary["fit_scans"] == summary["train_scans"] == 54


def test_other_rows_have_no_say_and_the_fit_repeats(fitted):
    histograms, labels, sets, svm, summary = fitted
    rows = np.flatnonzero(sets > 0)
    again, same = fit(histograms[rows], labels[rows], sets[rows], np.arange(len(rows)))
    assert same == summary
    np.testing.assert_equal(again.to_arrays(), svm.to_arrays())


def test_the_form_and_the_number_of_pixels_do_not_matter(fitted):
    histograms, _, _, svm, _ = fitted
    expected = svm.probabilities(histograms)
    np.testing.assert_allclose(svm.probabilities(histograms * 7.0), expected, atol=1e-5)
    np.testing.assert_allclose(svm.probabilities(histograms[[3]]), expected[[3]], atol=1e-5)
    assert svm.probabilities(histograms[:0]).shape == (0, 3)
    with pytest.raises(InputError, match=r"\(N, 40\)"):
        svm.probabilities(np.ones((2, 41)))


def test_survives_a_file_without_pickle(fitted):
    histograms, _, _, svm, _ = fitted
    file = io.BytesIO()
    np.savez(file, **svm.to_arrays())
    file.seek(0)
    loaded = Svm.from_arrays(np.load(file, allow_pickle=False))
    np.testing.assert_array_equal(loaded.probabilities(histograms), svm.probabilities(histograms))
    with pytest.raises(InputError, match="later release"):
        Svm.from_arrays(svm.to_arrays() | {"format": np.array(99)})
    with pytest.raises(InputError, match="lacks mean"):
        Svm.from_arrays({})


@pytest.mark.parametrize("categories", [2, 4])
def test_predicts_what_scikit_learns_pipeline_does(categories):
    histograms, labels, sets = dataset([4] * categories, 4, site_spread=1)
    rows = np.flatnonzero(sets > 1)
    svm, summary = fit(histograms, labels, sets, rows, dimensions=None)
    features = MinMaxScaler(clip=True).fit(frequencies(histograms[rows]))
    features = features.transform(frequencies(histograms))
    svc = SVC(C=summary["C"], gamma=summary["gamma"]).fit(features[rows], labels[rows])
    assert svm.probabilities(histograms).argmax(axis=1).tolist() == svc.predict(features).tolist()


def test_the_top_score_is_libsvms_answer_when_the_pairs_disagree():
    rng = np.random.default_rng(0)
    svc = SVC(gamma=20).fit(rng.random((100, 2)), np.arange(100) % 5)
    points = rng.random((6000, 2))
    kernel = np.exp(-20 * np.square(points[:, None] - svc.support_vectors_).sum(axis=2))
    weights, biases = pair_weights(svc)
    scores = category_margins(kernel @ weights + biases, 5)
    assert np.sum(scores.max(axis=1) < 0) > 50, "too few points without an unbeaten category"
    np.testing.assert_array_equal(scores.argmax(axis=1), svc.predict(points))


def test_cross_validation_scores_as_grid_search_does():
    histograms, labels, sets = dataset([3, 3, 3], 8, site_spread=1)
    features = MinMaxScaler().fit_transform(frequencies(histograms))
    grid = {"C": [1.0, 16.0, 1024.0, 2.0**18], "gamma": [2.0**-9, 2.0**-4, 1.0]}
    peer = GridSearchCV(SVC(), grid, cv=PredefinedSplit(sets)).fit(features, labels).cv_results_
    points = [(point["C"], point["gamma"]) for point in peer["params"]]
    ranked = CrossValidation(features, labels, sets).rank(points, lambda _: None)
    expected = dict(zip(points, 100 * peer["mean_test_score"], strict=True))
    assert {(score.c, score.gamma): score.ccr for score in ranked} == pytest.approx(expected)
    assert ranked[0].ccr == pytest.approx(max(expected.values()))


def test_folds_keep_sets_whole():
    labels = np.array([0, 0, 0, 0, 0, 0, 1, 1, 1])
    sets = np.array([2, 2, 5, 6, 9, 9, 4, 1, 4])
    assert set_folds(labels, sets).tolist() == [0, 0, 1, 2, 0, 0, 1, 0, 1]


def test_a_subsample_keeps_shares_and_rare_categories():
    labels, folds = np.repeat([0, 1, 2], [800, 198, 2]), np.arange(1000) % 2
    assert np.bincount(labels[subsample(labels, folds, 100)]).tolist() == [80, 20, 2]
    assert subsample(labels, folds, 1000).tolist() == list(range(1000))


def test_the_svd_equals_an_exact_one():
    histograms, _, _ = dataset([3, 3], 50, bins=200)
    rows = np.arange(10, 300)
    axes, kept = principal_axes(histograms, rows, mean_frequencies(histograms, rows), 6, seed=0)
    exact = PCA(6, svd_solver="full").fit(frequencies(histograms[rows]))
    np.testing.assert_allclose(np.abs(exact.components_ @ axes), np.eye(6), atol=1e-3)
    assert kept == pytest.approx(exact.explained_variance_ratio_.sum(), rel=1e-4)


@pytest.mark.parametrize(("copies", "dimensions"), [([0, 0, 0, 0], 1), ([0, 1, 2] * 9, 2)])
def test_the_svd_keeps_no_axis_of_rounding_errors(copies, dimensions):
    histograms, rows = dataset([3], 1, bins=3000)[0], np.array(copies)
    axes, kept = principal_axes(histograms, rows, mean_frequencies(histograms, rows), 25, seed=0)
    assert (axes.shape[1], kept) == (dimensions, pytest.approx(1))


def test_two_sets_of_one_scan_are_enough():
    histograms, labels, sets = dataset([3, 3], 1, site_spread=0.1)
    svm, summary = fit(histograms, labels, sets, np.flatnonzero(sets < 2), dimensions=25)
    assert (summary["dimensions"], summary["dimensions_asked"], summary["cv_folds"]) == (3, 25, 2)
    probabilities = svm.probabilities(histograms)
    assert probabilities.argmax(axis=1).tolist() == labels.tolist()
    assert probabilities.max() < 0.95


def test_subsampling_is_stated_and_progress_ends_at_its_total(monkeypatch):
    monkeypatch.setattr(svm_search, "GRID_SCANS", 18)
    monkeypatch.setattr(svm_search, "FINALIST_SCANS", 60)
    monkeypatch.setattr(training, "MAX_FIT_SCANS", 90)
    histograms, labels, sets = dataset([3, 3], 20)
    totals, steps = [], []

    class Counting(Progress):
        @contextlib.contextmanager
        def task(self, title, total, unit):
            totals.append(total)
            yield steps.append

    svm, summary = fit(histograms, labels, sets, np.arange(120), progress=Counting())
    stages = ("grid", "finalist", "fit", "train")
    assert [summary[f"{stage}_scans"] for stage in stages] == [18, 60, 90, 120]
    assert [sum(steps)] == totals == [19 * 21 + 16]
    assert np.mean(svm.probabilities(histograms).argmax(axis=1) == labels) > 0.9


def test_too_little_to_choose_from_is_refused():
    with pytest.raises(InputError, match="category 1 has 1"):
        fit(*dataset([2, 1], 2), np.arange(6))
    with pytest.raises(InputError, match="2 categories"):
        fit(*dataset([2], 2), np.arange(4))
    with pytest.raises(InputError, match="1 dimension"):
        fit(*dataset([2, 2], 2), np.arange(8), dimensions=0)
