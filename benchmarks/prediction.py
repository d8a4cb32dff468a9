"""Prediction beside NumPy and PyTorch, on simulated scans.

python -m benchmarks.prediction          everything
python -m benchmarks.prediction start    only whole processes on one file
"""

import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import jax
import numpy as np
import torch

from benchmarks.numpy_projection import SHAPE
from benchmarks.timing import median_seconds, print_comparison
from benchmarks.torch_cnn import from_flax
from benchmarks.torch_predict import classify
from mpo_jax.categories import CATEGORIES
from mpo_jax.geometry.coverage import Coverage
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.geometry.view import View, make_view
from mpo_jax.inference.loading import load
from mpo_jax.inference.model import Model
from mpo_jax.models.classifiers import NetworkClassifier
from mpo_jax.models.registry import ModelSettings
from mpo_jax.simulation.drives import simulate_scan

ROUNDS, BURST = 20, 25


def untrained(name: str, view: View, folder: Path) -> Model:
    """A network, saved and loaded. Its speed does not depend on its weights."""
    settings, channels = ModelSettings(name), ("depth",)
    network, inputs = settings.network(len(CATEGORIES), view), settings.inputs(channels)
    variables = jax.jit(network.init)(jax.random.key(0), np.zeros((1, *SHAPE, 1), np.float32))
    classifier = NetworkClassifier(network, dict(variables), inputs, 1.0, np.zeros(1))
    coverage = Coverage(0.5, 3.0, 15.0, False)
    Model(settings, CATEGORIES, channels, view, coverage, classifier, False, 0).save(folder)
    return load(folder)


def papers_cnn(sensor: str, folder: Path) -> Model:
    """With MPO's preprocessing."""
    return untrained("cnn", make_view(sensor, SHAPE, blend_holes=True), folder)


def default_pano(sensor: str, folder: Path) -> Model:
    """As the `folder` config makes it: the sensor is worked out from each scan."""
    top, *_, bottom = get_sensor(sensor).elevations
    view = make_view("auto", SHAPE, elevations=(top, bottom), max_range=100)
    return untrained("pano", view, folder)


def street(sensor: str) -> np.ndarray:
    """(N, 4) points, without their grid."""
    scan = simulate_scan("urban", 0, 0, 10, get_sensor(sensor))
    assert scan.intensity is not None
    return np.column_stack([scan.xyz, scan.intensity])


def latencies(work: Mapping[str, Callable[[], object]]) -> dict[str, list[float]]:
    """Bursts in turns. PyTorch's threads spin after a call, so each burst has a warm-up."""
    seconds: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(ROUNDS):
        for name, run in work.items():
            for call in range(-5, BURST):
                start = time.perf_counter()
                run()
                if call >= 0:
                    seconds[name].append(time.perf_counter() - start)
    return seconds


def points_to_category(sensor: str, folder: Path) -> None:
    """One array at a time, as in a robot's loop."""
    model, points = papers_cnn(sensor, folder), street(sensor)
    pano = default_pano(sensor, folder)
    network = from_flax(model.network.variables, SHAPE).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    peer = functools.partial(classify, network, points, get_sensor(sensor))
    seconds = latencies(
        {
            "mpo-jax": functools.partial(model.predict, points),
            "mpo-jax, smoothed": functools.partial(model.stream().update, points),
            "NumPy range image + PyTorch": functools.partial(peer, with_points=True),
            "NumPy, depth and reflectance alone + PyTorch": peer,
            "mpo-jax with the pano network": functools.partial(pano.predict, points),
        }
    )
    for percentile in (50, 99):
        figures = {name: float(np.percentile(each, percentile)) for name, each in seconds.items()}
        print_comparison(f"{sensor}, {len(points):,} points, percentile {percentile}", figures)


def start_up(folder: Path) -> None:
    """Whole processes. The warm-up of each compiles its bytecode, and fills JAX's cache."""
    model, scan, weights = papers_cnn("hdl32e", folder), folder / "scan.bin", folder / "weights.pt"
    street("hdl32e").tofile(scan)
    torch.save(from_flax(model.network.variables, SHAPE).state_dict(), weights)
    usual = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    usual |= {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "XDG_CACHE_HOME": str(folder)}

    def process(*words: object, cold: bool = False) -> Callable[[], object]:
        def run() -> None:
            empty = {"XDG_CACHE_HOME": tempfile.mkdtemp(dir=folder)} if cold else {}
            command = [sys.executable, *map(str, words)]
            subprocess.run(command, env=usual | empty, check=True, capture_output=True)

        return run

    models = {"the paper's CNN": [f"--model={folder}"], "the built-in model": []}
    work = {
        f"{name}, {cache} compilation cache": process(
            "main.py", "predict", *flags, scan, cold=cache == "empty"
        )
        for name, flags in models.items()
        for cache in ("empty", "warm")
    }
    peer = "a PyTorch script with the paper's CNN"
    seconds = median_seconds(
        work | {peer: process("-m", "benchmarks.torch_predict", weights, scan)}
    )
    for name in work:
        pair = {"mpo-jax": seconds[name], peer: seconds[peer]}
        print_comparison(f"predict on one file with {name}", pair)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:] != ["start"]:
            points_to_category("hdl32e", Path(scratch))
            points_to_category("hdl64e", Path(scratch))
        start_up(Path(scratch))
