import html.parser

import numpy as np
import pytest

from mpo_jax.data.dataset import Description
from mpo_jax.data.sets import ScanSet
from mpo_jax.geometry.view import View
from mpo_jax.jobs.config import Experiment
from mpo_jax.runs.folder import Run
from mpo_jax.runs.predictions import FoldPredictions
from mpo_jax.runs.results import score_fold
from mpo_jax.storage import write_json, write_text

SEARCH = {
    "C": 256.0,
    "gamma": 0.03125,
    "cv_ccr": 71.25,
    "dimensions": 514,
    "variance_kept": 100.0,
    "support_vectors": 1234,
    "grid_scans": 40,
}


def write_run(
    path,
    said,
    names=("field", "town"),
    *,
    dataset="scan_folder",
    simulated=False,
    drives=True,
    unfinished=(),
    final=False,
    votes=1,
    source="scan",
    **changes,
):
    """A run folder without models. said[fold, category, scan] is the category that was given.

    Confidence grows with the row, so the last mistake is the surest.
    """
    run, said = Run(path), np.array(said)
    folds, categories, scans = said.shape
    config = Experiment().to_dict()
    config["data"] |= {"dataset": dataset, "channels": ["depth"]}
    for key, value in changes.items():
        section, _, field = key.partition("_")
        config[section][field] = value
    sets = [
        ScanSet(label, f"{source}{k}", label * folds + k, k, scans)
        for label in range(categories)
        for k in range(folds)
    ]
    about = Description(
        f"{dataset}/4x8_0123456789_0123456789",
        names,
        tuple(sets),
        View().to_dict(),
        simulated,
        drives,
        {},
    )
    write_json(run.config_file, config)
    write_json(run.dataset_file, about.to_dict())

    is_svm = config["model"]["name"] == "lbp"
    facts = {"epochs": 3, "best_epoch": 2, "stopped_early": True, "validation_ccr": 87.5}
    log = "".join(
        f'{{"train_loss": {1 / epoch}, "validation_loss": {loss}, "train_ccr": {30 * epoch}, '
        f'"validation_ccr": {100 - 25 * loss}}}\n'
        for epoch, loss in enumerate((1.0, 0.5, 0.75), 1)
    )
    for fold in [k for k in range(folds) if k not in unfinished] + ["final"] * final:
        result = {"format": 1, "fold": fold, "train_scans": 40, "seconds": 1.0}
        result |= {"epochs": 0, "search": SEARCH} if is_svm else facts
        write_text(run.fold_folder(fold) / "metrics.jsonl", log)
        if fold != "final":
            rows = np.arange(categories * scans) + fold * categories * scans
            labels, sure = rows // scans % categories, (0.6 + 0.39 * rows / said.size)[:, None]
            given = np.eye(categories, dtype=bool)[said[fold].ravel()]
            tested = FoldPredictions(
                indices=rows,
                sets=labels * folds + fold,
                drives=rows // scans,
                positions=rows % scans,
                sources=np.array([f"{source} {row}" for row in rows]),
                labels=labels,
                probabilities=np.where(given, sure, (1 - sure) / (categories - 1)),
            )
            tested.save(run.fold_folder(fold), names, [s.name for s in sets])
            result |= score_fold(tested, votes if drives else None)
        write_json(run.result_file(fold), result)
    return run


class Page(html.parser.HTMLParser):
    """A page's tags, its visible text, and the cells of its tables."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.rows, self._pieces, self._in_cell = [], [], [], False
        self.feed(path.read_text("utf-8"))
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        if self.lasttag not in ("style", "title"):
            self._pieces.append(data)
        if self._in_cell:
            self.rows[-1][-1] += data

    def values(self, attribute):
        return [attrs[attribute] for _, attrs in self.tags if attribute in attrs]


@pytest.fixture
def make_run():
    return write_run


@pytest.fixture
def read_page():
    return Page
