import subprocess
import sys

import pytest

from mpo_jax.cli.console import printable, table
from mpo_jax.cli.main import COMMANDS, run


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_an_example(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        run([command, "--help"])
    assert "\nmpo-jax " in capsys.readouterr().out


def test_a_bad_setting_is_refused_before_any_heavy_import():
    script = (
        "import sys; from mpo_jax.cli.main import run\n"
        "assert run(['--config=sparse', '--config.train.batch=1']) == 2\n"
        "print({'jax', 'tensorflow_datasets', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_flags_are_parsed_without_numpy():
    script = "import sys, mpo_jax.cli.main; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_an_unknown_command_lists_the_known(capsys):
    assert run(["predcit"]) == 2
    assert "choose from train, prepare" in capsys.readouterr().err


def test_names_cannot_act_on_the_terminal_or_break_a_table():
    assert printable("a\x1b[2J\nb") == r"a\x1b[2J\nb"
    assert table([["森", 1], ["city", 22]]) == "森     1\ncity  22"


def test_a_tilde_after_an_equals_sign_is_the_home_folder(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert run(["export", "--model=~/run", "--output=~/model.onnx"]) == 2
    assert f"{tmp_path}/run: " in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "own"),
    [
        ("predict --model=run scan.pcd --output=own.csv", "own.csv"),
        ("predict --model=run scan.pcd --output=log.jsonl", "log.jsonl"),
        ("predict --model=run a.bag --output=new.csv", "new.timeline.png"),
        ("predict --model=run a.bag --timeline=own.pdf", "own.pdf"),
        ("evaluate --model=run scans --output=own.json", "own.json"),
        ("evaluate --model=run scans --output=new.json", "new.html"),
        ("project scan.pcd --output=own.npz", "own.npz"),
        ("project scan.pcd --output=own.png", "own.png"),
        ("export --model=run --output=own.onnx", "own.onnx"),
        ("report run --output=own.html", "own.html"),
        ("--config=demo --sweep=seed=0,1 --workdir=.", "sweep.csv"),
    ],
)
def test_an_output_never_replaces_a_foreign_file(monkeypatch, tmp_path, capsys, command, own):
    monkeypatch.chdir(tmp_path)
    (tmp_path / own).write_text(text := '{"source": "lab", "time": 3, "tool": "mpo-jax"}')
    assert run(command.split()) == 2
    assert f"{own}: mpo-jax did not write this file" in capsys.readouterr().err
    assert (tmp_path / own).read_text() == text


def test_a_flagfile_stands_for_its_lines_and_later_flags_win(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(COMMANDS["train"], "run", seen.append)
    (file := tmp_path / "flags").write_bytes(
        b"\xef\xbb\xbf#\r\n--config=demo\r\n\r\n--config.seed=3\r\n--config.train.batch_size=8\r\n"
    )
    assert run([f"--flagfile={file}", "--config.seed", "4"]) == 0
    assert (seen[0].config, seen[0].changes) == ("demo", {"seed": "4", "train.batch_size": "8"})
    assert run([f"--flagfile={tmp_path}/absent"]) == 2


def test_a_plugin_runs_first_and_its_failure_is_one_line(tmp_path, capsys):
    (plugin := tmp_path / "mine.py").write_text("print('registered'); 1 / 0")
    assert run(["export", f"--plugin={plugin}", "--model=run", "--output=a.onnx"]) == 2
    out, err = capsys.readouterr()
    assert out == "registered\n"
    assert err.startswith(f"error: {plugin}") and "ZeroDivisionError" in err


def test_a_misspelt_flag_gets_the_nearest(capsys):
    assert run(["predict", "scan.pcd", "--vote=3"]) == 2
    assert "did you mean --votes?" in capsys.readouterr().err
