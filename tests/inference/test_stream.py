import warnings

import numpy as np
import pytest

import mpo_jax

pytestmark = pytest.mark.filterwarnings("ignore:this model was trained on simulated")


@pytest.fixture(scope="module")
def model(two_way_model):
    return mpo_jax.load(two_way_model)


@pytest.fixture(scope="module")
def forest(sweep):
    return sweep("forest")


@pytest.fixture(scope="module")
def urban(sweep):
    return sweep("urban")


@pytest.mark.parametrize("votes", [None, 5])
def test_one_odd_sweep_is_smoothed_and_a_change_is_followed(model, forest, urban, votes):
    stream = model.stream(votes)
    updates = [stream.update(points) for points in [forest] * 9 + [urban, forest] + [urban] * 15]
    np.testing.assert_allclose(updates[0].probabilities, model.predict(forest).probabilities)
    assert (updates[9].label, updates[9].unsmoothed) == ("forest", "urban")
    assert updates[-1].label == "urban"


def test_the_stored_gain_sharpens_the_mean(model, forest):
    stream = model.stream(votes=2)
    stream.update(forest)
    # Two scans take half of the gain of 2, so the scores' difference of 2 becomes 3.
    assert stream.update(forest).probabilities[0] == pytest.approx(1 / (1 + np.exp(-3)), abs=1e-3)


def test_unfit_sweeps_are_reported_and_leave_no_trace(model, forest, urban, caplog):
    clean, troubled = model.stream(), model.stream()
    for stream in (clean, troubled):
        stream.update(forest)
    for points in (urban * 1000, urban[:10], urban * np.nan, urban[:0]):
        update = troubled.update(points)
        assert (update.label, update.probabilities) == (None, None)
        assert update.refusal
    assert [record.getMessage().count("millimetres") for record in caplog.records] == [1]
    found, expected = (stream.update(urban).probabilities for stream in (troubled, clean))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(("time", "label"), [(104, "forest"), (106, "urban"), (0, "urban")])
def test_a_gap_in_time_starts_afresh(model, forest, urban, time, label):
    stream = model.stream()
    for i in range(5):
        stream.update(forest, time=99.6 + i / 10)
    assert stream.update(urban, time).label == label


def test_a_long_run_of_unfit_sweeps_is_a_gap(model, forest, urban):
    stream = model.stream(max_gap=1)
    for points in [forest] * 5 + [forest[:0]] * 11:
        stream.update(points)
    assert stream.update(urban).label == "urban"


def test_a_simulated_model_warns_once(two_way_model, forest):
    model = mpo_jax.load(two_way_model)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert model.predict(forest).simulated
        model.stream().update(forest)
    assert [(w.filename, "simulated" in str(w.message)) for w in caught] == [(__file__, True)]


@pytest.mark.parametrize("options", [{"votes": 0}, {"max_gap": 0}, {"max_gap": np.nan}])
def test_bad_settings_are_refused(model, options):
    with pytest.raises(mpo_jax.InputError):
        model.stream(**options)


@pytest.mark.parametrize("count", [100_000, 400_000])
def test_clouds_of_any_size_are_checked(model, urban, count):
    repeated = np.resize(urban, (count, urban.shape[1]))
    assert model.predict(repeated).label == model.predict(urban).label
    with pytest.raises(mpo_jax.InputError, match="millimetres"):
        model.predict(repeated * 1000)
