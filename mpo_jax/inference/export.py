"""A trained network as an ONNX file, which is checked against Flax before it is written."""

import functools
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

from mpo_jax import __version__
from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.inference.model import Model
from mpo_jax.models.classifiers import NetworkClassifier
from mpo_jax.models.embedding import logits_and_embedding
from mpo_jax.storage import MARK, replacing, write_arrays

FORMAT = 1
INPUT = "panorama"
TOLERANCE = 1e-4

_CHANNELS = {
    "depth": "range / max_range, clipped at 1; 0 for no return",
    "marked_depth": "range / max_range, clipped at 1; 0 for no return; -1 outside the view",
    "reflectance": "intensity / its full scale, in 0..1; 0 for no return",
}


def export_onnx(model: Model, path: Path, test_vectors: Path | None = None) -> float:
    """Writes the file, and returns how far ONNX Runtime's probabilities are from Flax's.

    The graph takes (batch, rows, columns, channels) panoramas. It gives "probabilities", which are
    calibrated, the logits as "scores", and the "embedding". An .npz file at `test_vectors` gets
    the images of the check and Flax's outputs, under the same names.
    """
    classifier = model.classifier.as_network("export")
    onnx, runtime = require("onnx", "onnx"), require("onnxruntime", "onnx")
    from mpo_jax.inference.onnx.translate import to_onnx

    def outputs(variables: Any, image: jax.Array) -> dict[str, jax.Array]:
        both = logits_and_embedding(classifier.network, variables, image[None], fast=False)
        logits, embedding = (batch[0] for batch in both)
        calibrated = jax.nn.softmax(logits / classifier.temperature)
        return {"probabilities": calibrated, "scores": logits, "embedding": embedding}

    assert model.view.shape
    shape = (*model.view.shape, len(classifier.channels))
    proto = to_onnx(functools.partial(outputs, classifier.variables), INPUT, shape)
    proto.producer_name, proto.producer_version = "mpo-jax", __version__
    metadata = _metadata(model, classifier)
    onnx.helper.set_model_props(proto, {key: json.dumps(metadata[key]) for key in metadata})
    content = proto.SerializeToString()

    images = _probes(shape)
    try:
        session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
        (exported,) = session.run(["probabilities"], {INPUT: images})
    except Exception as error:  # Its errors share no other base.
        cause = str(error).splitlines()[0]
        raise InputError(f"{path}: not written, as ONNX Runtime refuses it ({cause})") from error
    with jax.default_matmul_precision("highest"):  # A GPU's default is coarser than the tolerance.
        each = [jax.jit(outputs)(classifier.variables, image) for image in images]
    expected = jax.tree.map(lambda *rows: np.stack(rows), *each)
    difference = float(np.abs(exported - expected["probabilities"]).max())
    if not difference <= TOLERANCE:
        raise InputError(f"{path}: not written, as ONNX Runtime differs from Flax by {difference}")
    with replacing(path) as partial:
        partial.write_bytes(content)
    if test_vectors:
        write_arrays(test_vectors, {"about": MARK.encode(), INPUT: images, **expected})
    return difference


def _metadata(model: Model, classifier: NetworkClassifier) -> dict[str, Any]:
    view = model.view
    assert view.shape
    preprocessing = {
        "shape": view.shape,
        "channels": {name: _CHANNELS[name] for name in classifier.channels},
        "max_range": view.range_scale,
        "row_elevations": view.row_elevations(),
        "column_azimuths": "180 - (column + 0.5) * 360 / columns degrees; x forward, y left, z up",
        "view": view.to_dict(),
    }
    return {
        "format": FORMAT,
        "model": model.settings.name,
        "categories": model.categories,
        "simulated": model.simulated,
        "preprocessing": preprocessing,
        "coverage": model.coverage.to_dict(),
    }


def _probes(shape: tuple[int, ...]) -> np.ndarray:
    """Near, middling and far surroundings, with noise and holes."""
    rng, size = np.random.default_rng(0), (3, *shape)
    images = np.reshape([0.05, 0.15, 0.5], (3, 1, 1, 1)) * rng.uniform(0.8, 1.2, size)
    return (images * (rng.random(size) > 0.2)).astype(np.float32)
