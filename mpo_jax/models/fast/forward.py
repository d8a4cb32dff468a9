"""Runs any Flax module with the fast forms in place of the plain layers that they equal."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
from jax import lax
from jax.sharding import PartitionSpec

from mpo_jax.models.cnn import Features
from mpo_jax.models.fast import operations, thin, winograd
from mpo_jax.models.pano import PanoFeatures
from mpo_jax.models.polar import PolarFeatures
from mpo_jax.models.tracing import CONVOLUTION, JIT, Operation, Replacements, Trace, is_relu

_IMAGE_BY_IMAGE = (Features, PanoFeatures, PolarFeatures)
_SAME_3_BY_3 = {
    "window_strides": (1, 1),
    "padding": ((1, 1), (1, 1)),
    "lhs_dilation": (1, 1),
    "rhs_dilation": (1, 1),
    "dimension_numbers": operations.LAYOUT,
    "feature_group_count": 1,
    "batch_group_count": 1,
}
_POOL_2_BY_2 = {
    "window_dimensions": (1, 2, 2, 1),
    "window_strides": (1, 2, 2, 1),
    "padding": ((0, 0),) * 4,
    "base_dilation": (1,) * 4,
    "window_dilation": (1,) * 4,
}


def forward(
    network: nn.Module, variables: Any, images: jax.Array, train: bool = False, **options: Any
) -> Any:
    """`network.apply(variables, images, train, **options)`, faster.

    Convolutions and dense layers compute in the precision of their weights.
    """
    is_batch = len(images) > 1

    def faster(function: Callable[[jax.Array], Any], x: jax.Array) -> Any:
        trace = Trace(function, x, inline=JIT)
        return trace.run(x, _fast_forms(trace, train, is_batch))[0]

    def intercept(method: Callable[..., Any], args: tuple, kwargs: dict, context: Any) -> Any:
        module = context.module
        if context.method_name != "__call__" or len(args) != 1 or kwargs:
            return method(*args, **kwargs)
        (x,) = args
        if isinstance(module, nn.Conv | nn.Dense) and module.has_variable("params", "kernel"):
            return method(x.astype(jax.tree.leaves(module.variables["params"])[0].dtype))
        is_stateless = isinstance(module, _IMAGE_BY_IMAGE) and len(module.variables) == 1
        if is_stateless and len(x) > 1 and operations.on_cpu():
            unbound, own = module.unbind()
            # A thin first layer is computed again faster than it is stored.
            recompute = train and isinstance(module, Features)
            return _each_image(
                lambda own, x: faster(functools.partial(unbound.apply, own), x), own, x, recompute
            )
        return method(x)

    with nn.intercept_methods(intercept):
        return faster(lambda x: network.apply(variables, x, train, **options), images)


def _fast_forms(trace: Trace, train: bool, is_batch: bool) -> Replacements:
    forms: dict[Any, Callable[..., Any]] = {}
    for op in trace.operations:
        if _is_cast_for_stage(trace, op):  # The thin form reads the panorama's every bit.
            forms[op.outvars[0]] = lambda x: x
        elif _is_pool(op):
            forms.setdefault(op.outvars[0], operations.max_pool)
        elif stage := _stage(trace, op):
            # A bias and a ReLU commute with the maximum, so they follow it, on fewer pixels.
            forms[op.outvars[0]] = functools.partial(_conv_pool, train=train, is_batch=is_batch)
            forms |= {step.outvars[0]: nn.relu for step in stage if is_relu(step)}
            forms[stage[-1].outvars[0]] = lambda pooled: pooled
        elif op.primitive.name == CONVOLUTION and train and operations.on_cpu():
            plain = functools.partial(op.primitive.bind, **op.params)
            forms[op.outvars[0]] = functools.partial(operations.with_fast_gradient, plain)
    return forms


def _stage(trace: Trace, conv: Operation) -> list[Operation]:
    """What follows a 3 x 3 convolution, if that is only a bias, a ReLU and 2 x 2 max pooling."""
    if conv.primitive.name != CONVOLUTION or not _has(conv, _SAME_3_BY_3):
        return []
    kernel = conv.invars[1].aval
    if kernel.shape[:2] != (3, 3) or len(trace.varying_inputs(conv)) > 1:
        return []
    steps, value = [], conv.outvars[0]
    while len(trace.readers[value]) == 1 and not trace.is_result(value):
        (op,) = trace.readers[value]
        steps.append(op)
        others = [other.aval.shape for other in op.invars if other is not value]
        is_bias = op.primitive.name == "add" and others == [(1, 1, 1, kernel.shape[3])]
        if _is_pool(op) and value.aval.dtype == kernel.dtype:
            return steps
        if not (is_bias or (is_relu(op) and not others)):
            break
        value = op.outvars[0]
    return []


def _is_cast_for_stage(trace: Trace, op: Operation) -> bool:
    if op.primitive.name != "convert_element_type" or op.invars[0].aval.dtype != "float32":
        return False
    readers = trace.readers[op.outvars[0]]
    return bool(readers) and all(_stage(trace, reader) for reader in readers)


def _is_pool(op: Operation) -> bool:
    return op.primitive.name == "reduce_window_max" and _has(op, _POOL_2_BY_2)


def _has(op: Operation, params: dict[str, Any]) -> bool:
    return all(op.params[name] == value for name, value in params.items())


def _conv_pool(x: jax.Array, kernel: jax.Array, train: bool, is_batch: bool) -> jax.Array:
    """`max_pool(conv(x, kernel))`. Each faster form compiles longer, so needs work to pay off."""
    _, rows, columns, channels = x.shape
    if (train or is_batch) and rows % 2 == columns % 2 == 0:
        if channels <= 2:
            return thin.conv_pool(x.astype("float32"), kernel)
        if train and operations.on_cpu() and kernel.dtype == "float32":
            return winograd.conv_pool(x.astype(kernel.dtype), kernel)
    x = x.astype(kernel.dtype)
    if train and operations.on_cpu():
        return operations.max_pool(operations.with_fast_gradient(operations.conv, x, kernel))
    return operations.max_pool(operations.conv(x, kernel))


def _each_image(
    function: Callable[[Any, jax.Array], Any], variables: Any, images: jax.Array, recompute: bool
) -> jax.Array:
    """`function(variables, images)`, an image at a time, so that activations stay in the cache.

    With `recompute`, it keeps only what is named `operations.KEPT` for the gradient.
    """

    def one(variables: Any, image: jax.Array) -> jax.Array:
        return function(variables, image[None])[0]

    if recompute:
        policy = jax.checkpoint_policies.save_only_these_names(operations.KEPT)
        one = jax.checkpoint(one, prevent_cse=False, policy=policy)

    def mapped(variables: Any, images: jax.Array) -> jax.Array:
        return lax.map(functools.partial(one, variables), images)

    if jax.sharding.get_abstract_mesh().size > 1:  # Each device loops over its own images.
        shards = PartitionSpec(operations.BATCH_AXIS)
        specs = (PartitionSpec(), shards)
        mapped = jax.shard_map(mapped, in_specs=specs, out_specs=shards, check_vma=False)
    return mapped(dict(variables), images)
