"""Maps from the gradient of one category's score before the softmax.

Each takes a network, its variables, one (H, W, C) image and the category's label.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from mpo_jax.models.layers import FEATURE_MAP

Image = jax.Array | np.ndarray


@functools.partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")
def gradient(network: nn.Module, variables: Any, image: Image, label: int) -> jax.Array:
    """(H, W, C): how the score changes with each value of the image."""
    return jax.grad(lambda x: _score(network, variables, x, label))(image)


def saliency(network: nn.Module, variables: Any, image: Image, label: int) -> jax.Array:
    """(H, W): the gradient's largest magnitude over the channels (Simonyan et al., 2014)."""
    return abs(gradient(network, variables, image, label)).max(axis=-1)


def guided_backprop(network: nn.Module, variables: Any, image: Image, label: int) -> jax.Array:
    """(H, W): the gradient when each ReLU passes only its positive part, summed over channels.

    After Springenberg et al. (2015).
    """
    return gradient(network.clone(relu=_guided_relu), variables, image, label).sum(axis=-1)


@functools.partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")
def grad_cam(network: nn.Module, variables: Any, image: Image, label: int) -> jax.Array:
    """(H, W): the last feature map's channels, each weighted by its mean gradient.

    Their sum's positive part is enlarged bilinearly (Selvaraju et al., 2017).
    """
    _, sown = network.apply(variables, image[None], mutable="intermediates")
    (features,) = sown["intermediates"][FEATURE_MAP]

    def score(change: jax.Array) -> jax.Array:
        return _score(network, {**variables, "perturbations": {FEATURE_MAP: change}}, image, label)

    weights = jax.grad(score)(jnp.zeros_like(features))[0].mean(axis=(0, 1))
    return jax.image.resize(nn.relu(features[0] @ weights), image.shape[:2], "bilinear")


def _score(network: nn.Module, variables: Any, image: Image, label: int) -> Any:
    return network.apply(variables, image[None])[0, label]  # type: ignore[call-overload]


@jax.custom_vjp
def _guided_relu(x: jax.Array) -> jax.Array:
    return nn.relu(x)


_guided_relu.defvjp(
    lambda x: (nn.relu(x), x > 0), lambda active, grad: (jnp.where(active, nn.relu(grad), 0),)
)
