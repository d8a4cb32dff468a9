import csv
import json
from pathlib import Path

import numpy as np
import pytest

from mpo_jax.cli.main import run
from mpo_jax.jobs import datasets
from mpo_jax.report.sweep import SweepTable


def test_a_sweep_loads_once_groups_its_seeds_and_resumes(tiny_flags, monkeypatch, capsys):
    reads, read = [], datasets.read_dataset
    monkeypatch.setattr(datasets, "read_dataset", lambda *a, **k: reads.append(1) or read(*a, **k))
    monkeypatch.setattr("mpo_jax.jobs.train.write_report", lambda *a, **k: "")  # It takes seconds.
    flags = [*tiny_flags, "--workdir=s", "--sweep=seed=0,1", "--sweep=train.patience=9,09,10"]
    assert run(flags) == 0
    printed = capsys.readouterr().out
    rows = list(csv.DictReader(Path("s/sweep.csv").read_text().splitlines()))
    assert (len(reads), [row["train.patience"] for row in rows]) == (1, ["9", "10"])
    folders = [Path("s", name) for name in rows[1]["runs"].split()]
    assert [json.loads((f / "config.json").read_text())["seed"] for f in folders] == [0, 1]
    rates = [json.loads((f / "results.json").read_text())["ccr_mean"] for f in folders]
    assert f"{np.mean(rates):.2f} +/- {abs(rates[0] - rates[1]) / 2**0.5:5.2f}" in printed
    assert run(flags) == 0
    assert (len(reads), capsys.readouterr().out) == (1, printed)


def test_rows_are_ranked_by_validation_on_the_folds_asked_for():
    def result(validation, ccr):
        folds = [{"fold": 0, "validation_ccr": 0, "ccr": 0}]
        folds.append({"fold": 1, "validation_ccr": validation, "ccr": ccr})
        return {"folds": folds, "final": None, "simulated": False, "workdir": "run"}

    points = [{"seed": s, "rate": rate, "same": "x"} for rate in "abc" for s in "01"]
    figures = [(None, 99), (90, 99), (60, 90), (62, 94), (70, 50), (76, 50)]
    assert SweepTable.of(points, [result(*pair) for pair in figures], 1).cells() == [
        ["rank", "rate", "seeds", "validation [%]", "test [%]"],
        ["1", "c", "2", "73.00 +/-  4.24", "50.00 +/-  0.00"],
        ["2", "b", "2", "61.00 +/-  1.41", "92.00 +/-  2.83"],
        ["-", "a", "2", "-", "99.00 +/-  0.00"],
    ]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--sweep=seed"], "needs values"),
        (["--sweep=sead=1,2"], "did you mean seed?"),
        (["--sweep=seed=1,2", "--config.seed=3"], "given twice"),
        (["--sweep=data.shape=[32,96],[2,2]"], "at least 4"),
    ],
)
def test_a_bad_value_stops_the_sweep_before_any_run(flags, cause, capsys):
    assert run(["--config=demo", *flags]) == 2
    assert cause in capsys.readouterr().err
    assert not Path("runs").exists()
