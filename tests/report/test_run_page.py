import json
import shutil

import numpy as np
import pytest

from mpo_jax.categories import CATEGORIES
from mpo_jax.errors import InputError
from mpo_jax.jobs.report import write_report
from mpo_jax.progress import Progress
from mpo_jax.report.mistakes import load_pictures, most_confident, save_pictures
from mpo_jax.report.record import Record
from mpo_jax.report.strips import strips
from mpo_jax.storage import write_arrays

# By fold, category and scan. The folds have 5, 8 and 7 of 8 right.
SAID = [
    [[0, 1, 1, 0], [1, 1, 1, 0]],
    [[0, 0, 0, 0], [1, 1, 1, 1]],
    [[0, 0, 1, 0], [1, 1, 1, 1]],
]
ALL_RIGHT = np.tile(np.arange(6)[:, None], (3, 1, 2))


class Notes(Progress):
    def __init__(self):
        self.lines = []

    def note(self, text):
        self.lines.append(text)


def test_figures_are_those_worked_out_by_hand(tmp_path, make_run, read_page):
    page = read_page(write_report(make_run(tmp_path, SAID)))
    assert "83.33% ± 15.59" in page.text
    assert "25.0% of field scans are taken for town" in page.text
    assert "3 of the 6 test drives are right throughout" in page.text
    assert ["field", "12", "75.00", ""] in page.rows
    assert ["town", "8.3", "91.7"] in page.rows
    assert ["0", "62.50", "62.50", "1", "8", "50.0", "75.0"] in page.rows
    assert "SIMULATED" not in page.text


def test_learning_curves_pass_through_the_logged_losses(tmp_path, make_run, read_page):
    page = read_page(write_report(make_run(tmp_path, SAID)))
    assert "0,0 50,50 100,25" in page.values("points")  # 1, 0.5 and 0.75 on an axis from 0 to 1.
    assert ("circle", {"class": "dot", "r": "4", "cx": "50.0%", "cy": "50.0%"}) in page.tags


def test_strips_show_each_drive_from_the_hardest(tmp_path, make_run):
    found = strips(Record.read(make_run(tmp_path, SAID, votes=3)))
    assert [strip.ccr for strip in found] == [50, 75, 75, 100, 100, 100]
    assert (found[0].errors, found[0].voted_errors) == ({1: "M1 0h2"}, {1: "M1 0h3"})
    assert (found[1].fold, found[1].errors, found[1].voted_errors) == (2, {1: "M2 0h1"}, {})


def test_mistakes_are_the_surest_of_each_drive(tmp_path, make_run):
    mistakes = most_confident(Record.read(make_run(tmp_path, SAID)))
    found = [(m.fold, m.index, m.label, m.predicted) for m in mistakes]
    assert found == [(2, 18, 0, 1), (0, 7, 1, 0), (0, 2, 0, 1)]


def test_a_set_that_two_folds_test_is_shown_once(tmp_path, make_run):
    run = make_run(tmp_path, SAID)
    shutil.copy(run.fold_folder(0) / "predictions.npz", run.fold_folder(2))
    record = Record.read(run)
    assert sorted(strip.fold for strip in strips(record)) == [0, 0, 1, 1]
    assert [mistake.index for mistake in most_confident(record)] == [7, 2]


def test_names_stay_text_and_nothing_is_fetched(tmp_path, make_run, read_page):
    names = ('<script>alert("x")</script>', "森 & 'R&amp;D' {{ 1 + 1 }}")
    source = '"><img src=x onerror=alert(1)>'
    run = make_run(tmp_path, SAID, names, source=source, data_path="<iframe>")
    save_pictures(run.fold_folder(2), {18: {"depth": np.zeros((4, 8), np.uint8)}})
    page = read_page(write_report(run))
    for text in (*names, f"{source} 18", "<iframe>"):
        assert text in page.text
    assert set(page.values("title")) >= set(names)
    assert not {"script", "iframe", "link"} & {tag for tag, _ in page.tags}
    assert [uri[:22] for uri in page.values("src")] == ["data:image/png;base64,"]
    assert {link[1:] for link in page.values("href")} <= set(page.values("id"))


@pytest.mark.parametrize(
    ("dataset", "simulated", "is_mpo"),
    [("mpo_sparse", False, True), ("mpo_sparse", True, False), ("scan_folder", False, False)],
)
def test_published_figures_stand_only_beside_mpo(
    tmp_path, make_run, read_page, dataset, simulated, is_mpo
):
    run = make_run(tmp_path, ALL_RIGHT, CATEGORIES, dataset=dataset, simulated=simulated)
    page = read_page(write_report(run))
    assert ("published" in page.text) == ("94.31" in page.text) == is_mpo
    assert (["coast", "6", "100.00", "86.84", ""] in page.rows) == is_mpo
    assert page.text.startswith("SIMULATED data") == simulated
    assert "Every test scan is right" in page.text


def test_an_svm_on_dense_has_a_search_and_no_voting(tmp_path, make_run, read_page):
    options = {"dataset": "mpo_dense", "drives": False, "model_name": "lbp"}
    page = read_page(write_report(make_run(tmp_path, ALL_RIGHT, CATEGORIES, **options)))
    assert page.rows[-1][:9] == ["2", "40", "256", "0.0312", "514", "100.0", "1,234", "40", "71.25"]
    assert "published: 91.30% ± 2.74" in page.text
    assert "86.84" not in page.text and "94.12" not in page.text  # The CNN's.
    assert "vot" not in page.text.lower() and "epoch kept" not in page.text


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_only_a_run_that_stops_early_has_a_best_epoch(tmp_path, make_run, read_page, schedule):
    page = read_page(write_report(make_run(tmp_path, SAID, train_schedule=schedule)))
    is_constant = schedule == "constant"
    assert ("best epoch" in page.text) == ("kept" in page.text) == is_constant
    assert ("last weights" in page.text) != is_constant


@pytest.mark.parametrize(
    ("unfinished", "final", "expected"),
    [
        ((0, 2), False, "1 of 3"),
        ((0, 1, 2), True, "only the final model"),
        ((0, 1, 2), False, "No fold has finished"),
    ],
)
def test_incomplete_runs_say_so(tmp_path, make_run, read_page, unfinished, final, expected):
    page = read_page(write_report(make_run(tmp_path, SAID, unfinished=unfinished, final=final)))
    assert expected in page.text
    assert "±" not in page.text


def test_the_folds_decide_and_not_a_stale_summary(tmp_path, make_run, read_page):
    run = make_run(tmp_path, SAID)
    run.results_file.write_text(json.dumps({"format": 1, "ccr_mean": 1.0, "folds": []}))
    (run.fold_folder(1) / "metrics.jsonl").unlink()
    assert "83.33%" in read_page(write_report(run)).text


def test_without_the_dataset_only_the_pictures_are_missing(tmp_path, make_run, read_page):
    notes = Notes()
    page = read_page(write_report(make_run(tmp_path / "run", SAID), progress=notes))
    assert "scan 18" in page.text and "Some pictures are missing" in page.text
    assert len(notes.lines) == 1 and "TFDS_DATA_DIR" in notes.lines[0]


def test_newer_pictures_are_refused_and_damaged_ones_are_made_again(tmp_path):
    write_arrays(tmp_path / "mistakes.npz", {"format": 2})
    with pytest.raises(InputError, match="later release"):
        load_pictures(tmp_path)
    (tmp_path / "mistakes.npz").write_bytes(b"PK")
    assert load_pictures(tmp_path) == {}


def test_a_poor_model_at_the_size_of_mpo_gives_a_small_page(tmp_path, make_run):
    said = np.random.default_rng(0).integers(6, size=(10, 6, 570))
    assert write_report(make_run(tmp_path, said, CATEGORIES, votes=3)).stat().st_size < 600_000
