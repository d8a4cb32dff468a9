"""Plain layers, with their gradients in the forms that suit a CPU.

Each sum over pixels or scans takes a form that is both fast and the same on any number of cores.
"""

import functools
import math
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.ad_checkpoint import checkpoint_name

from mpo_jax.models.fast.operations import KEPT, LAYOUT, PLAIN, Conv, conv
from mpo_jax.models.tracing import CONVOLUTION, Operation, Trace, has

_FEW_FEATURES = 16  # XLA gives a convolution with no more than these to another routine.


def kernel_gradient(x: jax.Array, grad: jax.Array) -> jax.Array:
    """The gradient of the kernel of `conv(x, kernel, "VALID")`, given that of its result."""
    _, rows, columns, features = grad.shape
    # With the channels as columns, the convolution's products are large enough to be fast.
    turned = lax.optimization_barrier(x.transpose(1, 3, 0, 2))
    shifts = [turned[..., j : j + columns] for j in range(x.shape[2] - columns + 1)]
    turned = jnp.concatenate(shifts, axis=1).reshape(1, len(turned), -1, len(x) * columns)
    result = conv(turned, grad.swapaxes(0, 1).reshape(rows, 1, -1, features), "VALID")
    return result.reshape(-1, len(shifts), x.shape[3], features)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def convolution(op: Operation, plain: Conv, x: jax.Array, kernel: jax.Array) -> Any:
    """What the traced convolution `op` gives for any number of images.

    Inside a loop, XLA's own gradients of it run 60 times slower. Without strides, dilation or
    groups, `plain` computes it and its input's gradient.
    """
    if plain is not conv and has(op, PLAIN) and x.dtype == op.outvars[0].aval.dtype:
        return plain(_padded(x, op.params), kernel, "VALID")
    return op.primitive.bind(x, kernel, **op.params)


def _convolution_backward(op: Operation, plain: Conv, saved: tuple, grad: jax.Array) -> tuple:
    x, kernel = saved[0].astype(grad.dtype), saved[1]  # The result may be wider than the inputs.
    if has(op, PLAIN):
        sides = np.array(kernel.shape[:2])[:, None] - 1 - op.params["padding"]
        around = lax.optimization_barrier(_padded(grad, op.params | {"padding": sides.tolist()}))
        to_input = plain(around, kernel[::-1, ::-1].swapaxes(2, 3).astype(grad.dtype), "VALID")
        to_kernel = kernel_gradient(_padded(x, op.params), grad)
    elif has(op, {"dimension_numbers": LAYOUT, "batch_group_count": 1}):
        taps, scatter = jax.vjp(functools.partial(_taps, op.params, kernel.shape, grad.shape), x)
        to_kernel = _any_kernel_gradient(taps, grad, kernel.shape)
        if op.params["feature_group_count"] == 1:  # XLA's own multiplies the zeros of a stride.
            (to_input,) = scatter(grad @ kernel.reshape(-1, kernel.shape[3]).T)
        else:
            to_input, _ = _own_gradients(op, saved, grad)
    else:
        to_input, to_kernel = _own_gradients(op, saved, grad)
    return to_input.astype(saved[0].dtype), to_kernel.astype(kernel.dtype)


def _own_gradients(op: Operation, saved: tuple, grad: jax.Array) -> tuple:
    """XLA's own, in the layout for which it has a fast routine."""
    trace = Trace(jax.vjp(functools.partial(op.primitive.bind, **op.params), *saved)[1], grad)
    convs = [step for step in trace.operations if step.primitive.name == CONVOLUTION]
    forms = {c.outvars[0]: functools.partial(_in_standard_layout, **c.params) for c in convs}
    return trace.run(grad, forms)[0]


def _padded(x: jax.Array, params: dict[str, Any]) -> jax.Array:
    """With the convolution's zeros round the pixels and between them."""
    sides = zip(params["padding"], params["lhs_dilation"], strict=True)
    zeros = [(0, 0, 0), *((*ends, step - 1) for ends, step in sides), (0, 0, 0)]
    return lax.pad(x, x.dtype.type(0), zeros)


def _taps(params: dict[str, Any], kernel: tuple, result: tuple, x: jax.Array) -> jax.Array:
    """Each pixel's inputs along the last axis, for a kernel and a result of these shapes."""
    x, strides = _padded(x, params), np.array([1, *params["window_strides"], 1])
    span = (np.array([len(x), *result[1:3], x.shape[3]]) - 1) * strides + 1
    corners = np.array(list(np.ndindex(1, *kernel[:2], 1))) * (1, *params["rhs_dilation"], 1)
    return jnp.concatenate([lax.slice(x, at, at + span, list(strides)) for at in corners], axis=3)


def _any_kernel_gradient(taps: jax.Array, grad: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """The gradient of a kernel of this shape, with any strides, dilation or groups."""
    features, groups = shape[3], taps.shape[3] // math.prod(shape[:3])
    by_feature = lax.optimization_barrier(grad.reshape(-1, features).T)
    # Without the barriers, XLA would undo both transpositions and take another routine.
    sums = lax.optimization_barrier(by_feature @ taps.reshape(-1, taps.shape[3]))
    blocks = sums.T.reshape(*shape[:2], groups, shape[2], groups, -1)
    return jnp.einsum("ijgcgf->ijcgf", blocks).reshape(shape)


def _in_standard_layout(x: jax.Array, kernel: jax.Array, **params: Any) -> jax.Array:
    given, space = params["dimension_numbers"], range(x.ndim - 2)
    image = (0, x.ndim - 1, *(axis + 1 for axis in space))
    standard = lax.ConvDimensionNumbers(image, (x.ndim - 1, x.ndim - 2, *space), image)
    x = jnp.moveaxis(x, given.lhs_spec, standard.lhs_spec)
    kernel = jnp.moveaxis(kernel, given.rhs_spec, standard.rhs_spec)
    x = lax.optimization_barrier(_padded(x, params))  # The routine takes only some padding itself.
    params |= {"padding": ((0, 0),) * len(space), "lhs_dilation": (1,) * len(space)}
    result = lax.conv_general_dilated_p.bind(x, kernel, **params | {"dimension_numbers": standard})
    return jnp.moveaxis(result, standard.out_spec, given.out_spec)


def _convolution_forward(op: Operation, plain: Conv, *inputs: jax.Array) -> tuple[jax.Array, tuple]:
    result = convolution(op, plain, *inputs)
    # `jax.checkpoint` fails to keep complex values.
    return result if jnp.iscomplexobj(result) else checkpoint_name(result, KEPT), inputs


convolution.defvjp(_convolution_forward, _convolution_backward)


@jax.custom_vjp
def dense(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """`x @ kernel`, for a matrix `kernel`."""
    return x @ kernel


def _dense_backward(saved: tuple[jax.Array, ...], grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = saved
    if x.ndim == 2 and kernel.shape[1] > _FEW_FEATURES:  # A convolution needs no transposed copy.
        return grad @ kernel.T, conv(x[None, :, :, None], grad[:, None, None], "VALID")[0, 0]
    by_input = lax.optimization_barrier(x.reshape(-1, len(kernel)).T)
    return grad @ kernel.T, by_input @ grad.reshape(-1, kernel.shape[1])


dense.defvjp(lambda x, kernel: (x @ kernel, (x, kernel)), _dense_backward)


@jax.custom_vjp
def channel_sums(x: jax.Array) -> jax.Array:
    """`x.sum((0, 1, 2))` of images. Sums of slices vectorise, and XLA's own reduction does not."""
    x = x.reshape(-1, x.shape[3])
    while len(x) > 64 and (slices := math.gcd(len(x), 16)) > 1:
        x = lax.optimization_barrier(
            functools.reduce(operator.add, x.reshape(slices, -1, x.shape[1]))
        )
    return x.sum(axis=0)


channel_sums.defvjp(
    lambda x: (channel_sums(x), x), lambda x, grad: (jnp.broadcast_to(grad, x.shape),)
)


def by_channel(op: Operation, x: jax.Array, values: jax.Array) -> jax.Array:
    """What `op` gives for images and (1, 1, 1, channels) values, such as a bias or a scale."""
    return op.primitive.bind(x, _at_each_pixel(values, x.shape), **op.params)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _at_each_pixel(values: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    return jnp.broadcast_to(values, shape)


_at_each_pixel.defvjp(
    lambda values, shape: (jnp.broadcast_to(values, shape), None),
    lambda shape, _, grad: (channel_sums(grad)[None, None, None],),
)


@jax.custom_jvp
def relu(x: jax.Array) -> jax.Array:
    """`nn.relu`, whose own gradient reads a whole array of zeros inside a loop."""
    return jnp.maximum(x, 0)


relu.defjvps(lambda change, result, x: change * (result > 0))
