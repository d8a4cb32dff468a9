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
    "command", [["predict", "--model=run", "--output=own.csv"], ["project", "--output=own.npz"]]
)
def test_an_output_never_replaces_a_table_or_arrays_of_the_users(
    monkeypatch, tmp_path, capsys, command
):
    monkeypatch.chdir(tmp_path)
    (own := tmp_path / command[-1].partition("=")[2]).write_text("path,category,set")
    assert run([*command, "scan.pcd"]) == 2
    assert "choose another --output" in capsys.readouterr().err
    assert own.read_text() == "path,category,set"


def test_a_flagfile_stands_for_its_lines_and_later_flags_win(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(COMMANDS["train"], "run", seen.append)
    (file := tmp_path / "flags").write_bytes(
        b"# mine\r\n--config=demo\r\n\r\n--config.seed=3\r\n--config.train.batch_size=8\r\n"
    )
    assert run([f"--flagfile={file}", "--config.seed", "4"]) == 0
    assert (seen[0].config, seen[0].changes) == ("demo", {"seed": "4", "train.batch_size": "8"})
    assert run([f"--flagfile={tmp_path}/absent"]) == 2


def test_a_plugin_runs_first_and_its_failure_is_one_line(tmp_path, capsys):
    (plugin := tmp_path / "mine.py").write_text("print('registered'); 1 / 0")
    assert run(["export", f"--plugin={plugin}", "--model=run", "--output=a.onnx"]) == 2
    out, err = capsys.readouterr()
    assert out == "registered\n"
    assert err.startswith(f"error: {plugin}: the plugin failed (ZeroDivisionError")


def test_a_misspelt_flag_gets_the_nearest(capsys):
    assert run(["predict", "scan.pcd", "--vote=3"]) == 2
    assert "did you mean --votes?" in capsys.readouterr().err
