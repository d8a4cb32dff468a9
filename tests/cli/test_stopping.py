import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import _imp, importlib.machinery, signal, sys, time, weakref
signal.signal(signal.SIGINT, signal.default_int_handler)
from mpo_jax.cli import export, main

def in_finalizer(number):
    weakref.finalize(set(), signal.raise_signal, number)

def in_extension(number):
    _imp.exec_dynamic = lambda _: (signal.raise_signal(number), print("loaded"))
    importlib.machinery.ExtensionFileLoader("name", "file").exec_module(None)

class SlowToFree:
    def __del__(self):
        time.sleep(0.3)
        print("freed")

def work(flags):
    held = SlowToFree()
    try:
        {send}
        time.sleep(20)
    finally:
        time.sleep(0.5)
        print("cleaned up")

export.run, sys.argv[1:] = work, ["export", "--model=a", "--output=b"]
main.main()
"""


@pytest.mark.parametrize(
    ("send", "before"),
    [
        ("in_finalizer(signal.SIGINT)", ""),
        ("in_finalizer(signal.SIGTERM)", ""),
        ("in_extension(signal.SIGINT)", "loaded\n"),
    ],
)
def test_a_signal_at_an_awkward_moment_stops_the_command_cleanly(send, before):
    command = [sys.executable, "-c", PROGRAM.format(send=send)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, f"{before}cleaned up\nfreed\n")
    assert done.stderr == "error: interrupted; finished work is kept\n"
