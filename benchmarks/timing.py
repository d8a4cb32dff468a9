"""Timing that all benchmarks share."""

import statistics
import time
from collections.abc import Callable, Mapping


def median_seconds(work: Mapping[str, Callable[[], object]], repeats: int = 7) -> dict[str, float]:
    """Times each piece of work after one warm-up, in turns, so that all meet the same noise."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(repeats + 1):
        for name, run in work.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def print_comparison(title: str, seconds: Mapping[str, float], ours: str = "mpo-jax") -> None:
    """Prints each time, and how many times as fast `ours` is."""
    print(title)
    for name, value in seconds.items():
        ratio = "" if name == ours else f"{value / seconds[ours]:8.1f}x"
        print(f"  {name:<52}{value * 1e3:12.2f} ms{ratio}", flush=True)
