"""What `teach` costs and gains.

    python -m benchmarks.teach [--model=RUN] [--sites=DIR] [--lacking=RUN] [--parts PART...]

time:    the command on 200 scans of an HDL-32E, with start-up, and its peak memory.
sites:   real scans as DIR/<category>/<site>/<files>, with each site left out in turn.
new:     each category that the --lacking model was trained without, from five scans of one site.
scratch: `teach` beside `folder`, from random and from the model's weights, on three short drives.

"unknown" and a refusal count as errors. Teaching's constants were chosen on other simulated sites,
and on the project's real sites, which makes those a development set.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import mpo_jax
from mpo_jax.categories import ALL_CATEGORIES, CATEGORIES
from mpo_jax.data.labelled import list_labelled
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.inference.model import Model
from mpo_jax.jobs.teach_examples import read_examples
from mpo_jax.jobs.teach_model import head_of, taught_head, with_head
from mpo_jax.progress import SILENT
from mpo_jax.scans.options import ReadOptions
from mpo_jax.simulation.drives import simulate_scan
from mpo_jax.simulation.variety import random_scans

TAUGHT, TESTED = 70_000_000, 80_000_000  # The first sites. Training's are below 10,000,000.


def write_sites(folder: Path, categories: Iterable[str], sites: range, scans: int) -> Path:
    """Simulated sites of any kind, each scan from another sensor."""
    for category in categories:
        for site in sites:
            (place := folder / category / f"{category}-{site}").mkdir(parents=True)
            for i, sample in enumerate(random_scans(category, site, scans)):
                np.save(place / f"{i}.npy", sample.scan.xyz)
    return folder


def rates(model: Model, labelled: Path) -> dict[str, float]:
    """The CCR of each category."""
    result = mpo_jax.evaluate(model, labelled)
    return {name: result["confusion"][i][i] for i, name in enumerate(result["categories"])}


def time_command(flags: argparse.Namespace, folder: Path) -> None:
    places = [("woods", "forest"), ("yard", "outdoor_parking")]
    for (name, category), site, i in itertools.product(places, range(4), range(25)):
        (place := folder / "scans" / name / f"drive {site}").mkdir(parents=True, exist_ok=True)
        np.save(place / f"{i}.npy", simulate_scan(category, site, i, 25, get_sensor("hdl32e")).xyz)
    main = Path(__file__).parents[1] / "main.py"
    command = [sys.executable, main, "teach", folder / "scans", f"--model={flags.model}"]
    for run in ("first", "again"):  # The first may have to compile.
        start = time.perf_counter()
        words = [*command, f"--workdir={folder / run}"]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
            _, status, used = os.wait4(process.pid, 0)
        assert status == 0
        print(
            f"200 scans, {run}: {time.perf_counter() - start:.1f} s (target: 10), "
            f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB"
        )


def real_sites(flags: argparse.Namespace, folder: Path) -> None:
    """Unlike `teach`'s own figure, this also tests the only site of a category."""
    model, sets = mpo_jax.load(flags.model), list_labelled(flags.sites).sets()
    examples = read_examples(model, sets, ReadOptions(), SILENT)
    labels = np.array([model.categories.index(category) for category, _ in sets])[examples.sets]
    old, kept, right = head_of(model, examples), np.arange(len(model.categories)), []
    for site, ((category, _), entries) in enumerate(sets.items()):
        others = examples.sets != site
        head = taught_head(old, examples[others], labels[others], kept, len(kept))
        models = model, with_head(model, head, model.categories)
        right.append([np.mean([_says(m, e.path) == category for e in entries]) for m in models])
    before, after = 100 * np.transpose(right)
    print(
        f"{len(sets)} real sites, mean CCR: {before.mean():.1f}% before, {after.mean():.1f}% "
        f"taught; {(100 - after.mean()) / (100 - before.mean()):.2f} of the errors (target: 0.5). "
        f"Sites better: {(after > before).sum()}, worse: {(after < before).sum()}."
    )


def _says(model: Model, path: Path) -> str | None:
    try:
        return model.predict(path).label
    except mpo_jax.InputError:
        return None


def new_categories(flags: argparse.Namespace, folder: Path) -> None:
    model = mpo_jax.load(flags.lacking)
    sites = range(TESTED, TESTED + flags.test_sites)
    before = rates(model, write_sites(folder / "old", model.categories, sites, 1))
    for category in (c for c in ALL_CATEGORIES if c not in model.categories):
        tested, figures = write_sites(folder / category, [category], sites, 2), []
        for site in range(TAUGHT, TAUGHT + flags.trials):
            shown = write_sites(folder / f"{category} {site}", [category], range(site, site + 1), 5)
            taught = mpo_jax.teach(shown, folder / f"run {category} {site}", model)
            after = rates(taught, folder / "old")
            lost = np.mean([before[name] - after[name] for name in before])
            figures.append([rates(taught, tested)[category], lost])
        ccr, lost = np.transpose(figures)
        print(
            f"{category} from five scans: {ccr.mean():.1f}% ({ccr.min():.0f} to {ccr.max():.0f}; "
            f"target: 90), the others down by {lost.mean():.1f} points (target: 2)"
        )


def from_scratch(flags: argparse.Namespace, folder: Path) -> None:
    """With --lacking, so that some of MPO's six categories are new to the weights."""
    start = flags.lacking or flags.model
    shown = write_sites(folder / "shown", CATEGORIES, range(TAUGHT, TAUGHT + 3), 10)
    tested = write_sites(folder / "tested", CATEGORIES, range(TESTED, TESTED + flags.test_sites), 2)
    models = {"teach": mpo_jax.teach(shown, folder / "taught", start, replace=True)}
    for name, weights in (("folder, pretrained", start), ("folder, from nothing", "")):
        config = mpo_jax.get_config("folder", {"data.path": shown, "train.start_from": weights})
        models[name] = mpo_jax.load(mpo_jax.train(config, folder / name, "final")["workdir"])
    errors = {name: 100 - mpo_jax.evaluate(model, tested)["ccr"] for name, model in models.items()}
    for name, error in errors.items():
        share = error / errors["folder, from nothing"]
        print(f"{name}: {100 - error:.1f}%; {share:.2f} of the errors from nothing")


def main() -> None:
    parts = {
        "time": time_command,
        "sites": real_sites,
        "new": new_categories,
        "scratch": from_scratch,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="built-in")
    parser.add_argument("--sites", type=Path, help="real labelled scans")
    parser.add_argument("--lacking", help="`any_sensor` trained with fewer data.categories")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--trials", type=int, default=5, help="sites to teach from, one at a time")
    parser.add_argument("--test_sites", type=int, default=50, help="of each category")
    flags = parser.parse_args()
    warnings.filterwarnings("ignore", ".*simulated")
    for name in flags.parts:
        if (needed := {"sites": "sites", "new": "lacking"}.get(name)) and not vars(flags)[needed]:
            print(f"{name}: needs --{needed}")
            continue
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TFDS_DATA_DIR"] = f"{folder}/tfds"
            parts[name](flags, Path(folder))


if __name__ == "__main__":
    main()
