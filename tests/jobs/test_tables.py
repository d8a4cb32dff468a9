import json
import re
from pathlib import Path

import pytest

from mpo_jax.cli.main import run
from mpo_jax.cli.paper_tables import ltp_paper
from mpo_jax.jobs.tables import ltp_paper_runs
from tfds_builders import MpoSim


@pytest.mark.slow
def test_the_cnn_papers_tables_come_from_its_runs_and_resume(tiny_flags, capsys, monkeypatch):
    listed, find = [], MpoSim._find
    monkeypatch.setattr(MpoSim, "_find", lambda *given: listed.append(given) or find(*given))
    command = ["tables", "cnn", "--simulated", "--sparse", *tiny_flags[1:], "--config.data.sets=3"]
    assert run(command) == 0
    printed = capsys.readouterr().out
    assert "SIMULATED" in printed
    assert len(listed) == 3
    for model, paper in (("spin", "79.23"), ("lbp", "92.00"), ("cnn", "94.31")):
        (folder,) = Path("runs/tables-cnn").glob(f"*-{model}-*")
        ours = json.loads((folder / "results.json").read_text())["ccr_mean"]
        assert re.search(rf"{model} +{ours:.2f} \+/- +\S+ +{paper}", printed)
        config = json.loads((folder / "config.json").read_text())
        assert (config["data"]["channels"], config["train"]["optimizer"]) == (["depth"], "adam_l2")
    assert len(list(Path("runs/tables-cnn").glob("figure3-*.png"))) == 1

    assert run(command) == 0
    again = capsys.readouterr()
    assert again.out == printed
    assert again.err.count("Finished already") == 3


def test_the_ltp_papers_tables_put_each_run_in_its_cell():
    runs = ltp_paper_runs("sim_lms151", {})
    assert len(runs) == 18
    results = {}
    for number, (key, experiment) in enumerate(runs.items()):
        model = experiment.model
        assert key == (model.name, model.dimensions if model.method.svd else None)
        search = {"dimensions": key[1] or 514, "variance_kept": 90}
        folds = [{"search": search}]
        results[key] = {"ccr_mean": number, "ccr_std": 0, "simulated": True, "folds": folds}
    text = ltp_paper(results)
    assert re.search(r"ltp_ni +25 +90.0 +6.00 \+/- +0.00 +93.49", text)
    assert re.search(r"lqp_ni +14.00 \(91.15\) +15.00 \(83.30\) +16.00 \(86.70\) +17.00", text)


@pytest.mark.parametrize("flags", [["cnn"], ["ltp"], ["cnn", "--simulated", "--sparse=DIR"]])
def test_tables_never_choose_the_data_themselves(flags):
    assert run(["tables", *flags]) == 2
    assert not Path("runs").exists()
