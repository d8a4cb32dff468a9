"""`predict` as a PyTorch script: python -m benchmarks.torch_predict WEIGHTS SCAN.bin"""

import sys

import numpy as np
import torch

from benchmarks.numpy_projection import SHAPE, numpy_projection
from benchmarks.torch_cnn import TorchCNN
from mpo_jax.categories import CATEGORIES
from mpo_jax.geometry.sensors import Sensor, get_sensor
from mpo_jax.scans.scan import Scan


def classify(
    network: torch.nn.Module, points: np.ndarray, sensor: Sensor, with_points: bool = False
) -> np.ndarray:
    """The probabilities of (N, 4) points, with no checks."""
    depth, _ = numpy_projection(Scan(points[:, :3], points[:, 3]), sensor, with_points)
    with torch.inference_mode():
        image = torch.from_numpy(depth)[None, None].to(memory_format=torch.channels_last)
        return network(image).softmax(1)[0].numpy()


def main(weights: str, scan: str) -> None:
    """Prints the category of a KITTI-style file of an HDL-32E."""
    network = TorchCNN(len(CATEGORIES), SHAPE).eval()
    network.load_state_dict(torch.load(weights))
    points = np.fromfile(scan, np.float32).reshape(-1, 4)
    probabilities = classify(network, points, get_sensor("hdl32e"))
    print(scan, len(points), CATEGORIES[probabilities.argmax()], probabilities.max())


if __name__ == "__main__":
    main(*sys.argv[1:])
