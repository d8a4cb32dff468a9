"""Runs any Flax module with the fast forms in place of the plain layers that they equal."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from mpo_jax.models.fast import gradients, operations, thin, winograd
from mpo_jax.models.fast.by_image import run_by_image
from mpo_jax.models.tracing import (
    CONVOLUTION,
    DENSE,
    JIT,
    Operation,
    Replacements,
    Trace,
    has,
    is_nn_relu,
)

_SAME_3_BY_3 = operations.PLAIN | {"padding": ((1, 1), (1, 1))}
_POOL_2_BY_2 = {
    "window_dimensions": (1, 2, 2, 1),
    "window_strides": (1, 2, 2, 1),
    "padding": ((0, 0),) * 4,
    "base_dilation": (1,) * 4,
    "window_dilation": (1,) * 4,
}


def forward(
    network: nn.Module,
    variables: Any,
    images: jax.Array,
    train: bool = False,
    by_image: bool = False,
    conv: operations.Conv = operations.conv,
    **options: Any,
) -> Any:
    """`network.apply(variables, images, train, **options)`, faster.

    Convolutions and dense layers compute in the precision of their weights. With `by_image`, a CPU
    takes the images through the convolutions one by one, in pieces that its cores can share.
    While it trains, `conv` computes the plain convolutions.
    """

    def intercept(method: Callable[..., Any], args: tuple, kwargs: dict, context: Any) -> Any:
        module = context.module
        if context.method_name != "__call__" or len(args) != 1 or kwargs:
            return method(*args, **kwargs)
        (x,) = args
        is_layer = isinstance(module, nn.Conv | nn.Dense)
        if is_layer and module.has_variable("params", "kernel") and not jnp.iscomplexobj(x):
            x = x.astype(jax.tree.leaves(module.variables["params"])[0].dtype)
        return method(x)

    with nn.intercept_methods(intercept):
        trace = Trace(lambda x: network.apply(variables, x, train, **options), images, inline=JIT)
    by_image = by_image and len(images) > 1 and operations.on_cpu()
    forms = _gradient_forms(trace, conv) if train and operations.on_cpu() else {}
    conv_pool = functools.partial(
        _conv_pool, conv=conv, train=train, is_batch=len(images) > 1, by_image=by_image
    )
    forms |= _pooling_forms(trace, conv_pool)
    return run_by_image(trace, images, forms) if by_image else trace.run(images, forms)[0]


def _gradient_forms(trace: Trace, conv: operations.Conv) -> dict[Any, Callable[..., Any]]:
    forms: dict[Any, Callable[..., Any]] = {}
    for op in trace.operations:
        name = op.primitive.name
        if name == CONVOLUTION:
            forms[op.outvars[0]] = functools.partial(gradients.convolution, op, conv)
        elif is_nn_relu(op):
            forms[op.outvars[0]] = gradients.relu
        elif _is_by_channel(op, "add", "sub", "mul"):
            forms[op.outvars[0]] = functools.partial(gradients.by_channel, op)
        elif (
            name == "reduce_sum"
            and op.params["axes"] == (0, 1, 2)
            and op.outvars[0].aval.ndim == 1
            and op.outvars[0].aval.dtype == "float32"
        ):
            forms[op.outvars[0]] = gradients.channel_sums
        elif _is_dense(op):
            forms[op.outvars[0]] = gradients.dense
    return forms


def _pooling_forms(trace: Trace, conv_pool: Callable[..., Any]) -> Replacements:
    forms: dict[Any, Callable[..., Any]] = {}
    for op in trace.operations:
        if _is_cast_for_stage(trace, op):  # The thin form reads the panorama's every bit.
            forms[op.outvars[0]] = lambda x: x
        elif _is_pool(op):
            forms.setdefault(op.outvars[0], operations.max_pool)
        elif stage := _stage(trace, op):
            # A bias and a ReLU commute with the maximum, so they follow it, on fewer pixels.
            forms[op.outvars[0]] = functools.partial(conv_pool, op)
            forms |= {step.outvars[0]: gradients.relu for step in stage if is_nn_relu(step)}
            forms[stage[-1].outvars[0]] = lambda pooled: pooled
    return forms


def _stage(trace: Trace, conv: Operation) -> list[Operation]:
    """What follows a 3 x 3 convolution, if that is only a bias, a ReLU and 2 x 2 max pooling."""
    if conv.primitive.name != CONVOLUTION or not has(conv, _SAME_3_BY_3):
        return []
    kernel = conv.invars[1].aval
    if kernel.shape[:2] != (3, 3) or len(trace.varying_inputs(conv)) > 1:
        return []
    steps, value = [], conv.outvars[0]
    while len(trace.readers[value]) == 1 and not trace.is_result(value):
        (op,) = trace.readers[value]
        steps.append(op)
        if _is_pool(op) and value.aval.dtype == kernel.dtype:
            return steps
        if not (_is_by_channel(op, "add") or is_nn_relu(op)):
            break
        value = op.outvars[0]
    return []


def _is_cast_for_stage(trace: Trace, op: Operation) -> bool:
    if op.primitive.name != "convert_element_type" or op.invars[0].aval.dtype != "float32":
        return False
    readers = trace.readers[op.outvars[0]]
    return bool(readers) and all(_stage(trace, reader) for reader in readers)


def _is_by_channel(op: Operation, *names: str) -> bool:
    shapes = [x.aval.shape for x in op.invars]
    return (
        op.primitive.name in names and len(shapes[0]) == 4 and shapes[1] == (1, 1, 1, shapes[0][3])
    )


def _is_dense(op: Operation) -> bool:
    if op.primitive.name != DENSE:
        return False
    x, kernel, result = (value.aval for value in (*op.invars, *op.outvars))
    is_plain = op.params["dimension_numbers"] == (((x.ndim - 1,), (0,)), ((), ()))
    return is_plain and kernel.ndim == 2 and x.dtype == kernel.dtype == result.dtype


def _is_pool(op: Operation) -> bool:
    return op.primitive.name == "reduce_window_max" and has(op, _POOL_2_BY_2)


def _conv_pool(
    op: Operation,
    x: jax.Array,
    kernel: jax.Array,
    conv: operations.Conv,
    train: bool,
    is_batch: bool,
    by_image: bool,
) -> jax.Array:
    """`max_pool(conv(x, kernel))`. Each faster form compiles longer, so needs work to pay off."""
    _, rows, columns, channels = x.shape
    if (train or is_batch) and rows % 2 == columns % 2 == 0:
        if channels <= 2:
            return thin.conv_pool(x.astype("float32"), kernel)
        if by_image and kernel.dtype == "float32" and columns % 4 == 0:
            return winograd.conv_pool(conv, x.astype(kernel.dtype), kernel)
    x = x.astype(kernel.dtype)
    if train and operations.on_cpu():
        return operations.max_pool(gradients.convolution(op, conv, x, kernel))
    return operations.max_pool(operations.conv(x, kernel))
