"""A model's accuracy on simulated sites that it has not seen, sensor by sensor.

    python -m benchmarks.any_sensor RUN [--sites=100]

Each sensor scans the same sites, from 0.5 to 2.5 m high. A refused scan counts as an error.
"""

import argparse
import warnings

import numpy as np

import mpo_jax
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.simulation.drives import simulate_scan
from mpo_jax.simulation.rigs import Rig, random_rig

TRAINED = "the training's random sensors"
LEFT_OUT = ("vlp16", "hdl64e", "os1-64", "os0-128", "vls128")
SEED = 2  # Of the sites. Training uses 0, and the design was chosen on 1.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--sites", type=int, default=100, help="for each category")
    parser.add_argument("--sensors", nargs="+", default=[TRAINED, *LEFT_OUT])
    flags = parser.parse_args()
    warnings.filterwarnings("ignore", ".*simulated")
    model = mpo_jax.load(flags.run)
    for name in flags.sensors:
        rng, right, refused = np.random.default_rng(SEED), [], 0
        for site, label in np.ndindex(flags.sites, len(model.categories)):
            rig = random_rig(rng)
            if name != TRAINED:
                rig = Rig(get_sensor(name), rng.uniform(0.5, 2.5), rig.tilt)
            category = model.categories[label]
            scan = simulate_scan(category, site, site % 5, 5, **rig._asdict(), seed=SEED)
            try:  # As bare points, so that the beams must be worked out.
                right.append(model.predict(scan.xyz).label == category)
            except mpo_jax.InputError:
                right.append(False)
                refused += 1
        print(
            f"{name:32}{np.mean(right):7.1%} of {len(right)} scans; {refused} refused", flush=True
        )


if __name__ == "__main__":
    main()
