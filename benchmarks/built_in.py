"""The figures of the model card.

    python -m benchmarks.built_in SITES [--models RUN...] [--left_out RUN...]

SITES holds real sweeps as labelled/<category>/<site>/<files> and unlabelled/<site>/<files>. Each
figure on them is a mean over sites, and then over the models; by default, the built-in one.
`--left_out` takes runs of `any_sensor` that lack some categories.
"""

import argparse
import collections
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import mpo_jax
from mpo_jax.categories import ALL_CATEGORIES, UNKNOWN
from mpo_jax.geometry.points.project import views_of
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.inference.model import Model
from mpo_jax.scans.files import find_scan_files
from mpo_jax.simulation.clouds import simulate_cloud
from mpo_jax.simulation.drives import simulate_scan
from mpo_jax.simulation.pipelines import voxel_filter

REFUSED = "refused"
SEED = 2  # Of the simulated sites. Training uses 0.
SITES = 60  # Simulated, of each category.


def tilted(xyz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    bearing = rng.uniform(0, 2 * np.pi)
    axis = np.array([np.cos(bearing), np.sin(bearing), 0])
    return Rotation.from_rotvec(15 * axis, degrees=True).apply(xyz)


def ahead(xyz: np.ndarray, degrees: float) -> np.ndarray:
    return xyz[np.abs(np.arctan2(xyz[:, 1], xyz[:, 0])) <= np.radians(degrees / 2)]


CHANGES: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "0.2 m voxels": lambda xyz, _: voxel_filter(xyz.T, 0.2).T,
    "half the points": lambda xyz, rng: xyz[rng.random(len(xyz)) < 0.5],
    "the origin on the ground, 1 m behind": lambda xyz, _: np.add(
        xyz, (1, 0, -views_of(xyz).ground.height)
    ),
    "15 degrees of tilt": tilted,
    "270 degrees of view": lambda xyz, _: ahead(xyz, 270),
    "0.5 m voxels": lambda xyz, _: voxel_filter(xyz.T, 0.5).T,
    "180 degrees of view": lambda xyz, _: ahead(xyz, 180),
    "120 degrees of view": lambda xyz, _: ahead(xyz, 120),
}


def answer(model: Model, xyz: np.ndarray) -> tuple[str, float]:
    try:
        prediction = model.predict(np.asarray(xyz, np.float32))
    except mpo_jax.InputError:
        return REFUSED, 0.0
    return prediction.label, prediction.probabilities.max() * (prediction.label != UNKNOWN)


def on_real_sites(model: Model, scans: dict[Path, np.ndarray]) -> dict[str, float]:
    outcomes: dict[str, dict[Path, list[bool]]] = collections.defaultdict(dict)
    rng = np.random.default_rng(0)
    for path, xyz in scans.items():
        site, (label, probability) = path.parent, answer(model, xyz)
        own = {
            f"the same label after {name}": answer(model, change(xyz, rng))[0] == label
            for name, change in CHANGES.items()
        }
        if (truth := site.parent.name) in ALL_CATEGORIES:
            own["right"] = own[f"right on {truth}"] = label == truth
            own["wrong at 0.9 or more"] = label != truth and probability >= 0.9
            own["unknown or refused"] = label in (UNKNOWN, REFUSED)
            own["right, upside down"] = (flipped := answer(model, xyz * (1, -1, -1))[0]) == truth
            own["wrong, upside down"] = flipped not in (truth, UNKNOWN, REFUSED)
        for name, outcome in own.items():
            outcomes[name].setdefault(site, []).append(outcome)
    return {
        f"{name} ({len(sites)} sites)": np.mean([np.mean(own) for own in sites.values()])
        for name, sites in sorted(outcomes.items())
    }


def no_places(rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Written apart from the simulator's junk, which the model was trained on."""
    for size in (3, 10, 30, 60):
        for count in (2000, 20_000, 120_000):
            directions = rng.normal(size=(count, 3))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            cube, turn = rng.uniform(-size, size, (count, 3)), np.linspace(0, 60, count)
            yield from (cube, cube * (1, 1, 0.1), rng.normal(0, size / 2, (count, 3)))
            yield from (size * directions, size * directions + rng.normal(0, 0.05, (count, 3)))
            yield from (
                size * directions + (1, 0, 2),
                directions * rng.uniform(1, size, (count, 1)),
            )
            yield size * np.stack([np.cos(turn), np.sin(turn), turn / 60], axis=1)
            yield rng.normal(0, size / 100, (count, 3)).cumsum(axis=0)
            yield cube[rng.integers(20, size=count)] + rng.normal(0, size / 20, (count, 3))


def on_simulation(model: Model) -> dict[str, list[str]]:
    return {
        category: [
            answer(model, simulate_cloud(category, site, 0, 1, SEED).xyz)[0]
            for site in range(SITES)
        ]
        for category in ALL_CATEGORIES
    }


def figures(model: Model, scans: dict[Path, np.ndarray]) -> dict[str, float]:
    junk = [answer(model, xyz)[0] in ALL_CATEGORIES for xyz in no_places(np.random.default_rng(0))]
    right = [label == truth for truth, own in on_simulation(model).items() for label in own]
    return on_real_sites(model, scans) | {
        f"a category for noise or a shape ({len(junk)} clouds)": np.mean(junk),
        f"right on unseen simulated sites ({len(right)})": np.mean(right),
    }


def left_out(model: Model) -> None:
    unknown = {name: own.count(UNKNOWN) / SITES for name, own in on_simulation(model).items()}
    known = np.mean([unknown.pop(name) for name in model.categories])
    shares = ", ".join(f"{name} {share:.0%}" for name, share in unknown.items())
    print(f"unknown, on simulation: {known:.1%} of the known categories; {shares}", flush=True)


def speed(model: Model) -> None:
    xyz, seconds = simulate_scan("urban", 0, 0, 10, get_sensor("hdl64e")).xyz[:125_000], []
    for _ in range(520):
        start = time.perf_counter()
        model.predict(xyz)
        seconds.append(time.perf_counter() - start)
    median, slow = 1e3 * np.percentile(seconds[20:], (50, 99))
    print(f"{len(xyz):,} points to a category: {median:.2f} ms; 99th percentile {slow:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", type=Path)
    parser.add_argument("--models", nargs="*", default=["built-in"], metavar="RUN")
    parser.add_argument("--left_out", nargs="*", default=[], metavar="RUN")
    flags = parser.parse_args()
    warnings.filterwarnings("ignore", ".*simulated")
    scans = {path: mpo_jax.read_scan(path).xyz for path in find_scan_files(flags.sites)}
    each = [figures(mpo_jax.load(run), scans) for run in flags.models]
    for name in each[0] if each else ():
        shares = 100 * np.array([own[name] for own in each])
        print(f"{name:72}{shares.mean():6.1f}%   {shares.round(1)}", flush=True)
    for run in flags.left_out:
        left_out(mpo_jax.load(run))
    speed(mpo_jax.load())


if __name__ == "__main__":
    main()
