"""A trained network as an ONNX file, which is checked against Python before it is written."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from mpo_jax import __version__
from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.geometry.errors import UnfitScan
from mpo_jax.inference.model import Model
from mpo_jax.inference.onnx.functions import from_panorama, from_points
from mpo_jax.inference.onnx.metadata import metadata
from mpo_jax.storage import MARK, replacing, write_arrays

# By the input's name. Rounding may put a point on the other side of a voxel's edge.
TOLERANCES = {"panorama": 1e-4, "points": 0.05}

Vectors = dict[str, np.ndarray]


def export_onnx(
    model: Model, path: Path, test_vectors: Path | None = None, source: str = "panorama"
) -> float:
    """Writes the file, and returns how far ONNX Runtime's probabilities are from Python's.

    Args:
      model: One with a network.
      path: The .onnx file.
      test_vectors: An .npz file for the three inputs of the check and Python's outputs, under the
        names of the graph's tensors.
      source: The graph's input, "panorama" or, for a model on bare points, "points".
    """
    model.classifier.as_network("export")
    if source == "points" and model.view.projection != "points":
        raise InputError("this model projects on the beams, so its graph starts at the panorama")
    require("onnx", "onnx")
    require("onnxruntime", "onnx")

    vectors = _vectors(model, source)
    # The graph from the panorama is checked in any case, as it holds the network to a finer limit.
    for name in dict.fromkeys(("panorama", source)):
        content = _graph(model, name)
        found = _probabilities(content, name, vectors[name], path)
        difference = float(np.abs(found - vectors["probabilities"]).max())
        if not difference <= TOLERANCES[name]:
            raise InputError(
                f"{path}: not written, as ONNX Runtime differs from Python by {difference}"
            )
    with replacing(path) as partial:
        partial.write_bytes(content)
    if test_vectors:
        write_arrays(test_vectors, {"about": MARK.encode(), **vectors})
    return difference


def _graph(model: Model, source: str) -> bytes:
    from onnx.helper import set_model_props

    from mpo_jax.inference.onnx.translate import to_onnx

    function: Callable[..., Any] = from_points if source == "points" else from_panorama
    shape = ("N", 3) if source == "points" else model.view.input_shape(model.network.channels)
    proto = to_onnx(functools.partial(function, model, model.network.variables), source, shape)
    proto.producer_name, proto.producer_version = "mpo-jax", __version__
    set_model_props(proto, {key: json.dumps(x) for key, x in metadata(model, source).items()})
    return proto.SerializeToString()


def _probabilities(content: bytes, source: str, inputs: np.ndarray, path: Path) -> np.ndarray:
    import onnxruntime

    try:
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        calls = inputs if source == "points" else [inputs]
        return np.vstack([session.run(["probabilities"], {source: x})[0] for x in calls])
    except Exception as error:  # Its errors share no other base.
        cause = str(error).splitlines()[0]
        raise InputError(f"{path}: not written, as ONNX Runtime refuses it ({cause})") from error


def _vectors(model: Model, source: str) -> Vectors:
    """Three inputs and Python's outputs. From bare points, each cloud comes with its image."""
    classifier = model.network
    if model.view.projection == "points":
        clouds = (_clouds() @ model.view.mount.rotation()).astype(np.float32)
        images = np.stack([classifier.image(model.project(xyz, check=False)) for xyz in clouds])
        vectors = {"points": clouds, "panorama": images}
    else:
        vectors = {"panorama": _images(model.view.input_shape(classifier.channels))}
    outputs = jax.jit(functools.partial(from_panorama, model))
    with jax.default_matmul_precision("highest"):  # A GPU's default is coarser than the tolerance.
        each = [outputs(classifier.variables, image) for image in vectors["panorama"]]
    vectors |= jax.tree.map(lambda *rows: np.stack(rows), *each)
    if source == "points":
        vectors["fit"] = np.array([_is_fit(model, xyz) for xyz in vectors["points"]])
        vectors["unknown"] = vectors.get("unknown", False) | ~vectors["fit"]
    return vectors


def _is_fit(model: Model, xyz: np.ndarray) -> bool:
    try:
        model.project(xyz)
    except UnfitScan:
        return False
    return True


def _images(shape: tuple[int, ...]) -> np.ndarray:
    """Near, middling and far surroundings, with noise and holes."""
    rng, size = np.random.default_rng(0), (3, *shape)
    images = np.reshape([0.05, 0.15, 0.5], (3, 1, 1, 1)) * rng.uniform(0.8, 1.2, size)
    return (images * (rng.random(size) > 0.2)).astype(np.float32)


def _clouds() -> np.ndarray:
    """(3, N, 3): a street on a slope and a wide one, with misses, and too narrow a view."""
    rng, size = np.random.default_rng(0), (3, 20_000)
    width, slope, turn = np.array([[6, 30, 12], [0.1, 0, 0], [np.pi, np.pi, 0.5]])[..., None]
    azimuth, elevation = turn * rng.uniform(-1, 1, size), rng.uniform(-0.5, 0.3, size)
    x, y, z = np.cos(azimuth), np.sin(azimuth), np.tan(elevation)
    distance = 1 / np.max([np.abs(x) / 70, np.abs(y) / width, (slope * x - z) / 1.8], axis=0)
    distance *= np.where(rng.random(size) > 0.1, rng.normal(1, 0.002, size), np.nan)
    return np.stack([x, y, z], axis=-1) * distance[..., None]
