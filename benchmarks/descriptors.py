"""Our histograms of a 760 x 3753 pair of images, against scikit-image's LBP of one of them.

python -m benchmarks.descriptors
"""

import functools

import numpy as np
from skimage.feature import local_binary_pattern

import mpo_jax
from benchmarks.timing import median_seconds, print_comparison
from mpo_jax.descriptors.describe import DESCRIPTORS
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.simulation.drives import simulate_scan


def main() -> None:
    sensor = get_sensor("lms151")
    pano = mpo_jax.project(simulate_scan("residential", 0, 0, 1, sensor, height=0.95), sensor)
    depth = np.round(pano.depth * 65535).astype(np.uint16)  # scikit-image asks for integers.

    def peer() -> np.ndarray:
        return np.bincount(local_binary_pattern(depth, 8, 1).astype(int).ravel(), minlength=256)

    work = {name: functools.partial(mpo_jax.describe, name, pano) for name in DESCRIPTORS}
    seconds = median_seconds({**work, "scikit-image LBP, depth alone": peer})
    print_comparison(f"Histograms of a {pano.depth.shape} panorama", seconds, ours="ltp_ni")


if __name__ == "__main__":
    main()
