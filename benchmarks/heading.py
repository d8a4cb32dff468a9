"""How often a run's test scans keep their label when their points are turned by a random angle.

python -m benchmarks.heading RUN      # a run on simulated scans
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

import mpo_jax
from mpo_jax.data.sets import FINAL, make_fold
from mpo_jax.data.simulated_source import simulated_source
from mpo_jax.geometry.mount import Mount
from mpo_jax.jobs.config import Experiment
from mpo_jax.runs.folder import Run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    run = Run(parser.parse_args().run)
    warnings.filterwarnings("ignore", ".*simulated")
    source, rng = simulated_source(Experiment.of(run.config()).data), np.random.default_rng(0)
    same = []
    for fold in (fold for fold in run.finished_folds() if fold != FINAL):
        model = mpo_jax.load(run.fold_folder(fold))
        for index in make_fold(source.sets, source.categories, fold).test:
            for scan in (scan for job in source.jobs(index) for scan in job.scans()):
                turned = Mount((0, 0, rng.uniform(0, 360))).level(scan.xyz)
                before, after = (
                    model.predict(np.c_[xyz, scan.intensity], check=False).label
                    for xyz in (scan.xyz, turned)
                )
                same.append(before == after)
    print(f"{run.path}: {sum(same):,} of {len(same):,} keep their label: {np.mean(same):.2%}")


if __name__ == "__main__":
    main()
