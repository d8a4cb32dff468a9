"""A trained network as an ONNX file, which is checked against Flax before it is written."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

from mpo_jax import __version__
from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.inference.model import Model
from mpo_jax.runs.classifiers import NetworkClassifier
from mpo_jax.storage import replacing

FORMAT = 1
INPUT = "panorama"
TOLERANCE = 1e-4

_CHANNELS = {
    "depth": "range / max_range, clipped at 1; 0 for no return",
    "marked_depth": "range / max_range, clipped at 1; 0 for no return; -1 outside the view",
    "reflectance": "intensity / its full scale, in 0..1; 0 for no return",
}


def export_onnx(model: Model, path: Path) -> float:
    """Writes the file, and returns how far ONNX Runtime's probabilities are from Flax's.

    The graph takes (batch, rows, columns, channels) panoramas. It gives "probabilities", which are
    calibrated, and the network's own "scores", each (batch, categories).
    """
    classifier = model.classifier
    if not isinstance(classifier, NetworkClassifier):
        raise InputError(
            f"{model.settings.name} is a descriptor with an SVM, and only networks can be "
            "exported; use it through predict or mpo_jax.load, or train a network"
        )
    onnx, runtime = require("onnx", "onnx"), require("onnxruntime", "onnx")
    from mpo_jax.inference.onnx_graph import IR_VERSION, OPSET, to_graph

    def forward(image: jax.Array) -> dict[str, jax.Array]:
        scores: Any = classifier.network.apply(classifier.variables, image[None])
        calibrated = jax.nn.softmax(scores[0] / classifier.temperature)
        return {"probabilities": calibrated, "scores": scores[0]}

    assert model.view.shape
    shape = (*model.view.shape, len(classifier.channels))
    proto = onnx.helper.make_model(
        to_graph(forward, INPUT, shape),
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="mpo-jax",
        producer_version=__version__,
    )
    metadata = _metadata(model, classifier)
    onnx.helper.set_model_props(proto, {key: json.dumps(metadata[key]) for key in metadata})
    content = proto.SerializeToString()

    images = _probes(shape)
    session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (exported,) = session.run(["probabilities"], {INPUT: images})
    with jax.default_matmul_precision("float32"):  # A GPU's default is coarser than the tolerance.
        own = [result["probabilities"] for result in map(jax.jit(forward), images)]
    difference = float(np.abs(exported - np.array(own)).max())
    if not difference <= TOLERANCE:
        raise InputError(f"{path}: not written, as ONNX Runtime differs from Flax by {difference}")
    with replacing(path) as partial:
        partial.write_bytes(content)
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
