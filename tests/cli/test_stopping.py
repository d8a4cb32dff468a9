import subprocess
import sys
from pathlib import Path

import pytest

# The signal arrives in a finalizer, from which no exception gets out.
PROGRAM = """
import signal, sys, time, weakref
signal.signal(signal.SIGINT, signal.default_int_handler)
from mpo_jax.cli import export, main

def work(flags):
    try:
        weakref.finalize(set(), signal.raise_signal, signal.{name})
        time.sleep(20)
    finally:
        time.sleep(0.5)
        print("cleaned up")

export.run, sys.argv[1:] = work, ["export", "--model=a", "--output=b"]
main.main()
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_that_python_drops_still_stops_the_command(name):
    command = [sys.executable, "-c", PROGRAM.format(name=name)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "cleaned up\n")
    assert done.stderr == "error: interrupted; finished work is kept\n"
