"""Maps from the gradient of one category's logit.

Each takes any network, its variables, one (H, W, C) image and the category's label. It raises
`Unavailable` if the network lacks what the map is made of.
"""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.models import tracing
from mpo_jax.models.fast.forward import forward
from mpo_jax.models.fast.operations import LAYOUT
from mpo_jax.models.layers import FEATURE_MAP
from mpo_jax.models.tracing import Operation, Trace

Image = jax.Array | np.ndarray
_GUIDED = "guided backpropagation"


class Unavailable(InputError):
    """A map that this network cannot give."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"no {name}, as {cause}")


@functools.partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")
def gradient(network: nn.Module, variables: Any, image: Image, label: int) -> jax.Array:
    """(H, W, C): how the logit changes with each value of the image."""
    return _grad("saliency", lambda x: forward(network, variables, x[None])[0, label], image)


def saliency(network: nn.Module, variables: Any, image: Image, label: int) -> jax.Array:
    """(H, W): the gradient's largest magnitude over the channels (Simonyan et al., 2014)."""
    return abs(gradient(network, variables, image, label)).max(axis=-1)


@functools.partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")
def guided_backprop(network: nn.Module, variables: Any, image: Image, label: int) -> jax.Array:
    """(H, W): the gradient when each ReLU passes only its positive part, summed over channels.

    After Springenberg et al. (2015).
    """
    trace = _trace(network, variables, image, label)
    guided = {op.outvars[0]: lambda *inputs: _guided_relu(sum(inputs)) for op in _relus(trace)}
    return _grad(_GUIDED, lambda x: trace.run(x, guided)[0], image).sum(axis=-1)


@functools.partial(jax.jit, static_argnums=(0, 4))
@jax.default_matmul_precision("highest")
def grad_cam(
    network: nn.Module, variables: Any, image: Image, label: int, views: int = 1
) -> jax.Array:
    """(H, W): the last feature map's channels, each weighted by its mean gradient.

    Their sum's positive part is enlarged bilinearly (Selvaraju et al., 2017). Where the image is
    several `views`, one over the other, each has its own weights and is enlarged by itself.
    """
    trace = _trace(network, variables, image, label)
    last = _last_feature_map(trace).outvars[0]
    features = trace.run(image, {})[1][last]
    slopes = _grad("Grad-CAM", lambda x: trace.run(image, {last: lambda *_: x})[0], features)
    views = 1 if features.shape[1] % views else views
    features, slopes = (x.reshape(views, -1, *x.shape[2:]) for x in (features, slopes))
    evidence = nn.relu(jnp.einsum("vhwc,vc->vhw", features, slopes.mean(axis=(1, 2))))
    size = views, image.shape[0] // views, image.shape[1]
    return jax.image.resize(evidence.astype(jnp.float32), size, "bilinear").reshape(image.shape[:2])


def _trace(network: nn.Module, variables: Any, image: Image, label: int) -> Trace:
    return Trace(lambda x: network.apply(variables, x[None], False)[0, label], image)  # type: ignore[call-overload]


def _grad(name: str, logit: Callable[[jax.Array], jax.Array], x: Image) -> jax.Array:
    try:
        return jax.grad(logit)(x)
    except (ValueError, NotImplementedError) as error:  # As for a `while_loop` or a callback.
        raise Unavailable(name, "JAX cannot differentiate the network") from error


def _last_feature_map(trace: Trace) -> Operation:
    """The one that `feature_map` marks, else the last on the grid of a convolution or its pool."""
    last, grid = None, None
    for op in trace.operations:
        name, shapes = op.primitive.name, [value.aval.shape for value in op.outvars]
        if name == "name" and op.params["name"] == FEATURE_MAP:
            return op
        if len(shapes) != 1 or len(shape := shapes[0]) != 4 or shape[1:3] == (1, 1):
            continue
        is_conv = name == tracing.CONVOLUTION and op.params["dimension_numbers"] == LAYOUT
        if shape[0] == 1 and (is_conv or (grid and name.startswith("reduce_window"))):
            grid = shape[:3]
        is_float = jnp.issubdtype(op.outvars[0].aval.dtype, jnp.floating)
        if shape[:3] == grid and is_float and name != "transpose":
            last = op
    if last is None:
        raise Unavailable("Grad-CAM", "the network has no two-dimensional convolution")
    return last


def _relus(trace: Trace) -> list[Operation]:
    """Each maximum with 0 after a learnt layer, but for those that keep a variance positive."""
    if any(map(_hides_relu, trace.operations)):
        raise Unavailable(_GUIDED, "the network has ReLUs inside a loop or a branch")
    squares = [op.outvars[0] for op in trace.operations if op.primitive.name == "square"]
    readers = [op for square in squares for op in trace.readers[square]]
    variances = {op.outvars[0] for op in readers if op.primitive.name == "sub"}
    activations = trace.after(trace.layers()) - variances
    maxima = filter(tracing.is_relu, trace.operations)
    if relus := [op for op in maxima if trace.varying_inputs(op)[0] in activations]:
        return relus
    raise Unavailable(_GUIDED, "the network has no ReLU")


def _hides_relu(op: Operation, inside: bool = False) -> bool:
    if tracing.is_relu(op) or op.primitive.name not in ("scan", "while", "cond", *tracing.CALLS):
        return inside and tracing.is_relu(op)
    bodies = (value for value in jax.tree.leaves(op.params) if hasattr(value, "eqns"))
    return any(_hides_relu(inner, True) for body in bodies for inner in body.eqns)


@jax.custom_vjp
def _guided_relu(x: jax.Array) -> jax.Array:
    return nn.relu(x)


_guided_relu.defvjp(
    lambda x: (nn.relu(x), x > 0), lambda active, grad: (jnp.where(active, nn.relu(grad), 0),)
)
