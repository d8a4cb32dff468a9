import csv

import numpy as np
import pytest

from mpo_jax.errors import InputError
from mpo_jax.evaluation.comparison import paired_difference, standings
from mpo_jax.jobs.report import find_runs, write_comparison, write_report
from mpo_jax.report.latex import escape


def right(*counts):
    """Two categories of 5 scans, of which each fold has so many right."""
    labels = np.repeat([0, 1], 5)
    return [np.where(np.arange(10) < count, labels, 1 - labels).reshape(2, 5) for count in counts]


def compare(runs, page):
    _, (_, sheet, table) = write_comparison(runs, page)
    with sheet.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file)), table.read_text("utf-8")


def test_one_fold_gives_no_interval_and_none_no_difference():
    found = paired_difference({"a": 90, "b": 10}, {"a": 92, "c": 0})
    assert (found.mean, found.interval, found.is_clear) == (-2, None, False)
    assert paired_difference({"a": 90}, {"b": 90}) is None


def test_an_unfinished_run_does_not_win_by_an_easy_fold():
    table = standings([{}, {"easy": 95}, {"easy": 99, "hard": 70}, {"easy": 95, "hard": 90}])
    assert [(s.run, s.rank, s.against) for s in table] == [
        (2, 1, None),
        (1, 2, 2),
        (3, 2, 2),
        (0, None, None),
    ]


def test_a_sweep_is_ranked_and_paired(tmp_path, make_run, read_page):
    slow = make_run(tmp_path / "slow", right(8, 6, 7), train_learning_rate=1e-4)
    fast = make_run(tmp_path / "fast", right(9, 8, 10), train_learning_rate=1e-3)
    rows, latex = compare([slow, fast], tmp_path / "sweep.html")
    assert [list(row.values())[:4] for row in rows] == [
        ["1", "fast", "0.001", "False"],
        ["2", "slow", "0.0001", "False"],
    ]
    assert [rows[1][f"difference_fold_{fold}"] for fold in range(3)] == ["-10.0", "-20.0", "-30.0"]
    # -20 -+ 4.3027 * 10 * sqrt(1 / 3 + 1), as a fold tests as many scans as it trains on.
    assert (rows[1]["difference_low"], rows[1]["difference_high"]) == ("-69.6828", "29.6828")
    assert r"$2$ & slow & 0.0001 & $3$ & $70.00 \pm 8.16$" in latex
    assert "$-20.00$ $[-69.68, +29.68]$" in latex
    page = read_page(tmp_path / "sweep.html")
    assert "cannot tell it apart from slow" in page.text
    assert page.rows[0][-1] == "train.learning_rate"
    assert "\N{MINUS SIGN}69.68 to +29.68" in page.text


@pytest.mark.parametrize(
    ("change", "paired"),
    [
        ({"source": "other"}, False),
        ({"data_seed": 1}, False),
        ({"names": ("town", "field")}, False),
        ({"data_shape": [16, 48], "model_name": "lbp"}, True),
    ],
)
def test_only_folds_of_the_same_scans_are_paired(tmp_path, make_run, read_page, change, paired):
    data = {"dataset": "mpo_sim", "simulated": True}
    runs = [
        make_run(tmp_path / "a", right(9, 9, 9), **data),
        make_run(tmp_path / "b", right(8, 8, 8), **data, **change),
    ]
    rows, latex = compare(runs, tmp_path / "c.html")
    assert rows[1]["difference"] == ("-10.0" if paired else "")
    for text in (latex, read_page(tmp_path / "c.html").text):
        assert ("not all tested on the same scans" in text) != paired
        assert "simulated data" in text.lower()


def test_runs_without_test_folds_are_listed_unranked(tmp_path, make_run, read_page):
    runs = [make_run(tmp_path / n / "run", right(9, 9, 9), unfinished=range(3)) for n in "ab"]
    rows, _ = compare(runs, tmp_path / "c.html")
    assert [(row["rank"], row["run"]) for row in rows] == [("", "a/run"), ("", "b/run")]
    assert "nothing to rank" in read_page(tmp_path / "c.html").text


def test_names_stay_text_in_all_three_files(tmp_path, make_run, read_page):
    name = '=1+1 <b> & "森"_50%'
    runs = [
        make_run(tmp_path / n, right(9, 9, 9), data_path=rf"\input{{{n}}}") for n in (name, "b")
    ]
    rows, latex = compare(runs, tmp_path / "c.html")
    assert rows[0]["run"] == rows[1]["against"] == f"'{name}"
    assert escape(name) in latex and r"\input" not in latex
    assert f"{name} ranks first" in read_page(tmp_path / "c.html").text
    assert escape("a_b & 5% #{$} \\~^\n") == (
        r"a\_b \& 5\% \#\{\$\} \textbackslash{}\textasciitilde{}\textasciicircum{} "
    )


def test_no_file_of_a_run_or_a_user_is_replaced(tmp_path, make_run, monkeypatch):
    runs = [make_run(tmp_path / name, right(9, 9, 9)) for name in "abc"]
    (tmp_path / "manifest.csv").write_text("path,category,set\n")
    for page in ("a/report.html", "a/fold_0/predictions.html", "manifest.html"):
        with pytest.raises(InputError, match="choose another --output"):
            write_comparison(runs, tmp_path / page)
    with pytest.raises(InputError, match="own report"):
        write_report(runs[0], tmp_path / "b" / "report.html")
    monkeypatch.chdir(tmp_path)
    pages = [write_comparison(some)[1][0] for some in (runs, runs[::-1], runs[:2])]
    assert pages[0] == pages[1] != pages[2]


def test_runs_are_found_by_a_fold_or_the_folder_above(tmp_path, make_run):
    a, b = (make_run(tmp_path / name, right(9, 9, 9)) for name in "ab")
    (tmp_path / "empty").mkdir()
    assert find_runs([b.fold_folder(1), tmp_path, a.path]) == [b, a]
    with pytest.raises(InputError, match="no run folder"):
        find_runs([tmp_path / "empty"])
