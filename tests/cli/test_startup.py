import platform
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import _imp, importlib.machinery, signal, sys, time, weakref
signal.signal(signal.SIGINT, signal.default_int_handler)
from mpo_jax.cli import export, main

def in_extension(number):
    _imp.exec_dynamic = lambda _: signal.raise_signal(number)
    importlib.machinery.ExtensionFileLoader("name", "file").exec_module(None)

def work(flags):
    try:
        {send}
        time.sleep(20)
    finally:
        print("cleaned up")

export.run, sys.argv[1:] = work, ["export", "--model=a", "--output=b"]
main.main()
"""


def python(program):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("send", "printed"),
    [
        ("signal.raise_signal(signal.SIGTERM)", "cleaned up\n"),
        ("weakref.finalize(set(), signal.raise_signal, signal.SIGINT)", ""),
        ("in_extension(signal.SIGINT)", ""),
    ],
)
def test_a_signal_stops_the_command_even_at_an_awkward_moment(send, printed):
    done = python(PROGRAM.format(send=send))
    assert (done.returncode, done.stdout) == (1, printed)
    assert done.stderr == "error: interrupted; finished work is kept\n"


def test_the_library_leaves_the_process_alone(two_way_model, sweep, tmp_path):
    sweep("urban").astype("<f4").tofile(tmp_path / "points")
    done = python(f"""
import gc, os, signal, sys, warnings
import jax, numpy, mpo_jax

def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    hooks = sys.unraisablehook, warnings.showwarning
    cache = jax.config.jax_compilation_cache_dir
    return handlers, hooks, cache, gc.get_threshold(), gc.get_freeze_count(), dict(os.environ)

jax.devices()
before = state()
points = numpy.fromfile({str(tmp_path / "points")!r}, "<f4").reshape(-1, 4)
print(mpo_jax.load({str(two_way_model)!r}).predict(points).label, state() == before)
""")
    assert done.stdout == "urban True\n", done.stderr


def test_training_does_not_load_an_installed_pytorch(tmp_path):
    (tmp_path / "torch.py").write_text("print('loaded'); Tensor = None")
    done = python(f"""
import sys
sys.path.insert(0, {str(tmp_path)!r})
from mpo_jax.cli import main, train
train._train = lambda *_: __import__("tensorboardX")
print(main.run(["--config=demo"]))
import torch
""")
    assert done.stdout == "0\nloaded\n", done.stderr


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="a setting of glibc")
def test_training_reuses_the_memory_of_a_large_result():
    done = python("""
import os, resource
os.environ["JAX_PLATFORMS"] = "cpu"
from mpo_jax.cli.startup import keep_freed_memory
keep_freed_memory()
import jax
for _ in range(6):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    jax.numpy.ones(25_000_000).block_until_ready()
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
""")
    assert int(done.stdout) < 1000  # The array has 24,400 pages.
