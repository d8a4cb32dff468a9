"""The exported graph beside NumPy and PyTorch, on one thread: python -m benchmarks.onnx_points"""

import functools
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from benchmarks.numpy_projection import SHAPE
from benchmarks.prediction import latencies, street
from benchmarks.timing import print_comparison
from benchmarks.torch_cnn import TorchCNN
from benchmarks.torch_predict import classify
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.inference.export import export_onnx
from mpo_jax.inference.loading import load

SENSOR, POINTS = "hdl64e", 125_000


def main(path: Path) -> None:
    """The built-in model against the paper's CNN, which is smaller and needs the sensor named."""
    model, points = load(), np.resize(street(SENSOR), (POINTS, 4))
    export_onnx(model, path, source="points")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    torch.set_num_threads(1)
    network = TorchCNN(len(model.categories), SHAPE).eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    peer = functools.partial(classify, network, points, get_sensor(SENSOR))
    seconds = latencies(
        {
            "mpo-jax": functools.partial(session.run, None, {"points": points[:, :3].copy()}),
            "NumPy range image + PyTorch": functools.partial(peer, with_points=True),
            "NumPy, depth and reflectance alone + PyTorch": peer,
        }
    )
    for percentile in (50, 99):
        figures = {name: float(np.percentile(each, percentile)) for name, each in seconds.items()}
        print_comparison(f"ONNX Runtime, {POINTS:,} points, percentile {percentile}", figures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch) / "model.onnx")
