"""What the exported graphs compute, as JAX functions of one example."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.points.render import render
from mpo_jax.inference.model import Model
from mpo_jax.models.classifiers import Variables
from mpo_jax.models.embedding import logits_and_embedding


def from_panorama(model: Model, variables: Variables, image: Any) -> dict[str, jax.Array]:
    """The outputs for the network's own (rows, columns, channels) input."""
    classifier = model.network
    both = logits_and_embedding(classifier.network, variables, image[None], fast=False)
    logits, embedding = (batch[0] for batch in both)
    calibrated = jax.nn.softmax(logits / classifier.temperature)
    outputs = {"probabilities": calibrated, "scores": logits, "embedding": embedding}
    return outputs | ({"unknown": model.novelty.is_unknown(embedding)} if model.novelty else {})


def from_points(model: Model, variables: Variables, xyz: jax.Array) -> dict[str, jax.Array]:
    """The outputs for (N, 3) points. A cloud that Python refuses is unknown, and not "fit"."""
    views: Any = render(_upright(xyz, model.view.mount).T)
    pano = Panorama(views.depth, None, views.depth > 0, views.observed, overhead=views.overhead)
    outputs, fit = from_panorama(model, variables, pano.both_views), views.is_fit()
    return {
        "probabilities": outputs["probabilities"],
        "unknown": outputs["unknown"] | ~fit if model.novelty else ~fit,
        "embedding": outputs["embedding"],
        "fit": fit,
    }


def _upright(xyz: Any, mount: Mount) -> Any:
    """A graph keeps every row, so the vehicle's own points become 0 0 0, which is no return."""
    if mount.body is not None:
        xyz = xyz * ~mount.on_body(_centre(xyz, mount))[:, None]
    return mount.level(xyz)


def _centre(xyz: Any, mount: Mount) -> Any:
    """`Mount.centre`, with counts in place of its sorting."""
    if mount.height is None:
        return xyz
    x, y, z = mount.level(xyz).T
    flat = x * x + y * y
    is_return = (flat + z * z > 0) & (flat + z * z < np.inf)
    half, median = (is_return.sum() + 1) / 2, jnp.ones(())
    for power in 0.5 ** np.arange(-3, 13):  # A bisection, to a part in 5,000.
        is_short = jnp.sum(is_return & (flat <= median)) + 0.5 < half
        median *= jnp.where(is_short, 2**power, 2**-power)
    is_near = is_return & (flat <= median)
    is_low = is_near & (z < -mount.height / 2)
    on_ground = is_low.sum() <= 0.2 * (is_near.sum() - 1)
    return xyz - on_ground * (mount.height * mount.rotation()[2]).astype(np.float32)
