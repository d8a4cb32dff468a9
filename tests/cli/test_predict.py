import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from mpo_jax.cli.main import run

START = 1_700_000_000


@pytest.fixture
def predict(two_way_model, tmp_path, monkeypatch, capsys):
    """Gives the exit status, the lines of out.csv, and what was printed."""
    monkeypatch.chdir(tmp_path)

    def predict(*words):
        status = run(["predict", f"--model={two_way_model}", "--output=out.csv", *map(str, words)])
        text = Path("out.csv").read_text("utf-8") if Path("out.csv").exists() else ""
        return status, list(csv.DictReader(text.splitlines())), capsys.readouterr()

    return predict


@pytest.fixture(scope="module")
def scans(sweep):
    """By letter: forest, urban, and half a turn."""
    forest = sweep("forest")
    return {"f": forest, "u": sweep("urban"), "h": forest[forest[:, 1] > 0], "x": b"damaged"}


@pytest.fixture
def files(scans, tmp_path):
    def files(prefix, letters):
        for number, letter in enumerate(letters, 9):
            path = tmp_path / f"{prefix}{number}.npy"
            path.parent.mkdir(exist_ok=True)
            np.save(path, scans[letter])

    return files


@pytest.fixture
def bag(scans, write_bag, tmp_path):
    def bag(name, letters):
        messages = [("/points", START + i / 10, scans[c]) for i, c in enumerate(letters)]
        return write_bag(tmp_path / name, messages)

    return bag


def initials(rows, column="category"):
    return "".join(row[column][:1] or "-" for row in rows)


def test_files_stand_alone_in_natural_order(predict, files, scans):
    files("a/", "ffuf")
    status, rows, printed = predict("a")
    assert (status, initials(rows)) == (0, "ffuf")
    # The fixture's scores differ by 2.
    assert float(rows[2]["p_urban"]) == pytest.approx(1 / (1 + np.exp(-2)), abs=1e-3)
    third = ["a/11.npy", str(len(scans["u"])), "urban", "0.881"]
    assert printed.out.splitlines()[3].split() == third
    assert "simulated" in printed.err
    assert {row["simulated_model"] for row in rows} == {"True"}
    assert not Path("out.timeline.png").exists()


@pytest.mark.parametrize("flag", ["--votes=5", "--filter"])
def test_smoothing_stays_within_a_folder_or_a_set(predict, files, flag):
    files("a/", "fffu")
    files("b/set1_", "uuu")
    files("b/set2_", "f")
    _, rows, _ = predict("a", "b", flag)
    assert (initials(rows), initials(rows, "unsmoothed")) == ("ffffuuuf", "fffuuuuf")


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="a GPU is fed by threads alone")
@pytest.mark.slow
def test_worker_processes_answer_as_threads_do(predict, files, monkeypatch):
    files("a/", "ffuhf" * 4)
    Path("a/9b.pcd").write_text("no cloud")
    flags = ("a", "--votes=3", "--mount=0,0,90")
    on_threads = predict(*flags)
    assert on_threads[1] != predict(*flags[:2])[1]
    monkeypatch.setattr("mpo_jax.parallel._WORTH_PROCESSES", 10)
    monkeypatch.setattr("mpo_jax.parallel.cores", lambda: 2)
    monkeypatch.setattr("mpo_jax.inference.model.Model.project", None)  # Not in this process.
    assert predict(*flags) == on_threads


def test_recordings_are_smoothed_apart(predict, bag):
    paths = bag("a.bag", "fffuf"), bag("b.bag", "uu")
    status, rows, _ = predict(*paths)
    assert (status, initials(rows)) == (0, "fffffuu")
    assert [row["time"] for row in rows[:2]] == ["1700000000.0", "1700000000.1"]
    assert Path("out.timeline.png").read_bytes().startswith(b"\x89PNG")
    assert initials(predict(*paths, "--votes=1")[1]) == "fffufuu"


def test_a_file_beside_a_recording_is_no_stretch(predict, bag, files):
    files("", "u")
    bag("a.bag", "ff")
    lines = predict("9.npy", "a.bag", "absent.bag")[2].out.splitlines()
    assert [line.split()[:-1] for line in lines] == [
        ["source", "from", "to", "scans", "category"],
        ["9.npy", "-", "-", "1", "urban"],
        ["a.bag", "0.0", "s", "0.1", "s", "2", "forest"],
        ["absent.bag", "-", "-", "1", "(refused)"],
    ]
    assert len(set(map(len, lines))) == 1


def test_a_slip_of_the_keys_keeps_the_earlier_results(predict, bag):
    _, before, _ = predict(path := bag("a.bag", "ff"))
    for words, cause in [
        ((path, "--topic=/pionts"), "has no LiDAR topic"),
        (("a.bga",), "a.bga"),
        ((path, "--start=0.02", "--end=0.04"), "holds no scans from 0.02 s to 0.04 s"),
    ]:
        status, rows, printed = predict(*words)
        assert (status, rows, Path("out.timeline.png").exists()) == (2, before, True)
        assert cause in printed.err and "Wrote" not in printed.err
    assert initials(predict("absent.bag", path)[1]) == "-ff"


def test_start_end_and_stride_choose_the_scans(predict, bag, files):
    _, rows, _ = predict(bag("a.bag", "ffufufff"), "--start=0.2", "--end=0.6", "--stride=2")
    assert [row["time"] for row in rows] == ["1700000000.2", "1700000000.4"]
    files("a/", "fufuf")
    assert initials(predict("a", "--stride=3")[1]) == "fu"


def test_what_a_folder_holds_besides_scans_is_counted(predict, files):
    files("a/", "f")
    Path("a/10.pdc").write_text("a misspelt scan")
    assert "unknown suffix: 1, such as a/10.pdc" in predict("a")[2].err


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_its_own_outputs_are_replaced(predict, bag, suffix):
    flags = bag("a.bag", "ff"), "--output=out.jsonl", f"--timeline=t.{suffix}"
    assert [predict(*flags)[0] for _ in range(2)] == [0, 0]


def test_bad_scans_are_refused_and_the_others_go_on(predict, files, scans):
    files("a/", "fhu")
    Path("a/9b.pcd").write_text("no cloud")
    status, rows, printed = predict("a", "absent.pcd")
    assert (status, initials(rows)) == (2, "f--u-")
    assert [row["returns"] for row in rows[1:3]] == ["", str(len(scans["h"]))]
    refusals = [line for line in printed.err.splitlines() if line.startswith("refused")]
    assert refusals == [f"refused: {row['refusal']}" for row in rows if row["refusal"]]
    assert len(refusals) == 3
    assert "not a full turn" in refusals[1]
    assert predict("a/10.npy", "--no_check")[0] == 0


@pytest.mark.parametrize(
    ("letters", "status", "categories", "summary"),
    [
        ("hffh", 0, "ff", "2 classified, 2 partial"),
        ("fhf", 2, "f-f", "2 classified, 1 refused."),
        ("hh", 2, "--", "0 classified, 2 refused."),
        ("ffxf", 2, "ff-", "2 classified, 1 refused."),
    ],
)
def test_partial_and_damaged_recordings(predict, bag, letters, status, categories, summary):
    found, rows, printed = predict(bag("a.bag", letters))
    assert (found, initials(rows)) == (status, categories)
    assert summary in printed.err


def test_json_lines_and_a_named_timeline(predict, bag):
    predict(bag("$a$ <b>.bag", "uhu"), "--output=out.jsonl", "--timeline=t.svg")
    first, refused, _ = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert (first["category"], first["time"], first["simulated_model"]) == ("urban", START, True)
    assert first["probability"] == first["probabilities"]["urban"]
    assert (refused["category"], refused["probabilities"]) == (None, None)
    assert "simulated scans only" in Path("t.svg").read_text()
    assert "$a$ &lt;b&gt;.bag" in Path("t.svg").read_text()


def test_an_output_never_replaces_an_input(predict, scans):
    Path("a").mkdir()
    np.savetxt("a/scan.csv", scans["f"], delimiter=",")
    before = Path("a/scan.csv").read_bytes()
    for given in ("a", "a/scan.csv"):
        status, _, printed = predict(given, "--output=a/../a/scan.csv")
        assert (status, "is also an input" in printed.err) == (2, True)
    assert Path("a/scan.csv").read_bytes() == before
    # An earlier output in the folder is no scan.
    assert [predict("a", "--output=a/places.csv")[0] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--votes=0", "at least 1"),
        ("--output=out.txt", "must end in"),
        ("--stride=0", "at least 1"),
        ("--start=5", "need a recording"),
        ("--timeline=t.png", "needs a recording"),
        ("--sensor=hdl33", "hdl32e"),
    ],
)
def test_a_bad_flag_gets_one_line(predict, flag, cause):
    status, rows, printed = predict("scan.pcd", flag)
    assert (status, rows, printed.out, printed.err.count("\n")) == (2, [], "", 1)
    assert cause in printed.err


def test_the_mount_is_applied(predict, scans):
    np.save("hanging.npy", scans["u"] * [1, -1, -1, 1])
    assert "upside down" in predict("hanging.npy")[1][0]["refusal"]
    assert initials(predict("hanging.npy", "--mount=180,0,0")[1]) == "u"


@pytest.mark.parametrize("usable", [True, False])
def test_the_compilation_cache_is_the_users_and_optional(two_way_model, files, tmp_path, usable):
    files("", "u")
    cache = tmp_path / ("cache" if usable else "9.npy")
    inherited = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    done = subprocess.run(
        [sys.executable, "main.py", "predict", f"--model={two_way_model}", tmp_path / "9.npy"],
        cwd=Path(__file__).parents[2],
        env={**inherited, "XDG_CACHE_HOME": str(cache)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (0, 2), done.stderr
    assert any(cache.glob("mpo-jax/*")) == usable
    assert sorted(file.name for file in two_way_model.iterdir()) == ["model.json", "model.npz"]


def test_real_scans_have_their_listed_returns(predict, real_scans):
    with (real_scans / "index.tsv").open() as file:
        index = {row["file"]: row["returns"] for row in csv.DictReader(file, delimiter="\t")}
    _, rows, _ = predict(real_scans / "places")
    found = {os.path.relpath(row["source"], real_scans): row["returns"] for row in rows}
    assert found == {name: index[name] for name in index if name.startswith("places/")}
