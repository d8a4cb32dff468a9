import gc
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from mpo_jax.parallel import cores, ordered_map


def test_results_keep_their_order_and_few_items_are_taken_ahead():
    items = itertools.count()
    results = ordered_map(lambda item: time.sleep(0.002 * (item % 3)) or item * item, items)
    assert list(itertools.islice(results, 10)) == [item * item for item in range(10)]
    assert next(items) <= 10 + 2 * cores() + 4


def test_threads_keep_to_a_containers_limit_on_a_large_host(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    threads = ordered_map(lambda _: time.sleep(0.005) or threading.get_ident(), range(20))
    assert len(set(threads)) == 2  # One, and a spare.


def test_a_killed_worker_is_one_line():
    with pytest.raises(ChildProcessError, match="worker process was killed"):
        list(ordered_map(signal.raise_signal, [signal.SIGKILL], processes=True, most=1))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_busy_workers_end_soon_after_their_parent_is_killed():
    script = (
        "import os, time; from mpo_jax.parallel import ordered_map\n"
        "def work(_): os.write(1, b'%d\\n' % os.getpid()); time.sleep(60)\n"
        "list(ordered_map(work, range(9), processes=True, most=2))"
    )
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[2], **options
    ) as parent:
        workers = [int(parent.stdout.readline()) for _ in range(min(cores(), 2))]
        assert parent.pid not in workers and all(map(is_running, workers))
        os.kill(parent.pid, signal.SIGKILL)
    deadline = time.monotonic() + 20
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_running, workers))


def test_a_worker_computes_on_its_own_thread_and_the_parent_is_left_alone():
    import jax

    def settings(_):
        return jax.config.values["jax_cpu_enable_async_dispatch"], gc.isenabled()

    assert list(ordered_map(settings, [0], processes=True, most=1)) == [(False, True)]
    assert settings(0) == (True, True)
