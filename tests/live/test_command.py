import importlib.util
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks import loopback
from mpo_jax.cli.main import run
from mpo_jax.cli.ros import split_ros_args


def test_without_rclpy_one_line_says_what_to_do(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "rclpy", None)
    assert run(["ros", "--topic=/points", "--ros-args", "-p", "votes:=3"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: cannot import ROS 2") and "setup.bash" in line


def test_ros_gets_its_own_words():
    words = ["ros", "--ros-args", "-r", "a:=b", "--", "--votes=3", "--ros-args", "-p", "c:=d"]
    assert split_ros_args(words) == (["ros", "--votes=3"], words[1:5] + words[6:])
    assert split_ros_args(["predict", "--ros-args"]) == (["predict", "--ros-args"], [])


def test_the_launch_file_passes_on_only_what_is_given(monkeypatch, capsys):
    """ROS's launch packages are not on PyPI, so stand-ins record what the file asks of them."""
    stand_in = SimpleNamespace(
        LaunchDescription=list,
        DeclareLaunchArgument=lambda name, default_value, description: (name, default_value),
        OpaqueFunction=lambda function: function,
        Node=dict,
    )
    for name in ("launch", "launch.actions", "launch_ros", "launch_ros.actions"):
        monkeypatch.setitem(sys.modules, name, stand_in)
    assert run(["ros", "--launch_file"]) == 0
    launch_file = runpy.run_path(capsys.readouterr().out.strip())
    *defaults, nodes = launch_file["generate_launch_description"]()
    given = {"topic": "/top", "use_sim_time": "True", "params_file": "robot.yaml"}
    (node,) = nodes(SimpleNamespace(launch_configurations=dict(defaults) | given))
    assert (node["executable"], node["arguments"]) == ("mpo-jax", ["ros"])
    assert node["parameters"] == ["robot.yaml", {"topic": "/top", "use_sim_time": True}]


def test_the_node_with_real_ros():
    if not importlib.util.find_spec("rclpy"):
        pytest.skip("rclpy is not installed; see `make test-ros`")
    if not loopback.can_isolate():
        pytest.skip("cannot make a network namespace")
    tests = Path(__file__).with_name("on_loopback.py")
    command = loopback.isolated(sys.executable, "-m", "pytest", "-q", str(tests))
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert result.returncode == 0 and "skipped" not in result.stdout, result.stdout + result.stderr
