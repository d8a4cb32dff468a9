import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mpo_jax.data.dataset import Description
from mpo_jax.data.sets import ScanSet, assign_splits, fold_count, make_fold, parse_fold
from mpo_jax.errors import InputError

NAMES = ("a", "b", "c")
# Table II of Nakashima et al. (2017).
MPO = ("coast", "forest", "indoor_parking", "outdoor_parking", "residential", "urban")
SPARSE_SCANS = (4298, 6479, 4780, 5445, 7464, 5734)


def separate(*counts):
    """Categories with so many sets each, no two of them from one drive."""
    places = [(label, k) for label, count in enumerate(counts) for k in range(count)]
    return [ScanSet(label, f"{NAMES[label]}{k}", i, k) for i, (label, k) in enumerate(places)]


def roles(sets, fold):
    categories = NAMES[: sets[-1].category + 1]
    return [" ".join(sets[i].name for i in role) for role in make_fold(sets, categories, fold)]


@pytest.mark.parametrize(
    ("fold", "expected"),
    [
        (0, ["a2 a3 a4 b2", "a1 b1", "a0 b0"]),
        (2, ["a0 a1 a4 b1", "a3 b0", "a2 b2"]),
        (3, ["a0 a1 a2 b2", "a4 b1", "a3 b0"]),
        (4, ["a1 a2 a3 b0", "a0 b2", "a4 b1"]),
        ("final", ["a1 a2 a3 a4 b1 b2", "a0 b0", ""]),
    ],
)
def test_fold_k_tests_the_kth_set_and_a_short_category_wraps_round(fold, expected):
    assert roles(separate(5, 3), fold) == expected


@settings(max_examples=100)
@given(st.lists(st.sets(st.integers(0, 2), min_size=1), max_size=6), st.randoms())
def test_no_drive_is_parted_and_every_set_is_tested(crossing, random):
    drives = crossing + [{label} for label in range(3) for _ in range(3)]
    random.shuffle(drives)
    places = sorted((label, group) for group, labels in enumerate(drives) for label in labels)
    splits = assign_splits(*zip(*places, strict=True))
    sets = [ScanSet(c, str(g), g, split) for (c, g), split in zip(places, splits, strict=True)]
    tested = set()
    for fold in range(fold_count(sets)):
        train, validation, test = parts = make_fold(sets, NAMES, fold)
        assert sorted(train + validation + test) == list(range(len(sets)))
        assert sum(len({sets[i].group for i in part}) for part in parts) == len(drives)
        assert {sets[i].category for i in train} == {0, 1, 2}
        assert validation
        tested.update(test)
    assert len(tested) == len(sets)


@pytest.mark.parametrize(
    ("counts", "fold", "message"),
    [
        ((3, 2), 0, r"'b' has too few sets: 2 \(b0, b1\); it needs 3"),
        ((3, 1), "final", "'b' has too few sets: 1"),
        ((3,), 0, "only the category 'a'"),
        ((4, 3), 4, "choose 0 to 3"),
        ((4, 3), -1, "out of range"),
    ],
)
def test_impossible_folds_are_refused(counts, fold, message):
    with pytest.raises(InputError, match=message):
        roles(separate(*counts), fold)


def test_folds_as_typed():
    assert [parse_fold(text) for text in ("3", 3, " ALL", "Final")] == [3, 3, "all", "final"]
    with pytest.raises(InputError, match="give a number"):
        parse_fold("1.5")


def sparse_mpo(scans, name="mpo_sparse/x", simulated=False):
    sets = [
        ScanSet(label, str(k), 10 * label + k, k, total - 9 if k == 0 else 1)
        for label, total in enumerate(scans)
        for k in range(10)
    ]
    return Description(name, MPO, tuple(sets), {}, simulated, True, {})


def test_counts_are_compared_with_table_ii():
    assert sum(SPARSE_SCANS) == 34_200
    assert sparse_mpo(SPARSE_SCANS).table_ii() == "The counts match Table II of the paper."
    assert sparse_mpo((4297, *SPARSE_SCANS[1:])).table_ii() == (
        "The counts differ from Table II (10 sets each): "
        "coast 4,297 scans in 10 sets (paper: 4,298)."
    )
    assert sparse_mpo(SPARSE_SCANS, "scan_folder/x").table_ii() is None


def test_only_real_scans_of_mpos_builders_count_as_mpo():
    assert sparse_mpo(SPARSE_SCANS).mpo == "mpo_sparse"
    assert sparse_mpo(SPARSE_SCANS, simulated=True).mpo is None
    assert sparse_mpo(SPARSE_SCANS, "scan_folder/x").mpo is None
