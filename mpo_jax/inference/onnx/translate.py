"""Walks a function's jaxpr, and applies the rule of each primitive."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal
from onnx import ModelProto, helper

from mpo_jax.inference.onnx.graph import Graph, Operand, Value
from mpo_jax.inference.onnx.rules import RULES, unsupported
from mpo_jax.models import tracing

IR_VERSION = 8  # That of opsets 17 and 18.

_CALLS = (*tracing.CALLS, "custom_jvp_call", "custom_vjp_call")


def to_onnx(
    function: Callable[[jax.Array], dict[str, jax.Array]], name: str, shape: tuple[int | str, ...]
) -> ModelProto:
    """The model of a function from one float32 array of this name and shape to named arrays.

    The model takes a batch of such arrays. If the shape names a size, as ("N", 3) does, it takes a
    single one instead, in which that size is free.
    """
    is_batch = not any(isinstance(size, str) for size in shape)
    sizes = jax.export.symbolic_shape(",".join(map(str, shape)))
    example = jax.ShapeDtypeStruct(sizes, np.float32)
    # Programs may read the outputs by position, and JAX would sort a plain dict.
    jaxpr, outputs = jax.make_jaxpr(lambda x: OrderedDict(function(x)), return_shape=True)(example)
    graph = Graph(name, is_batch)
    source = Value(name if is_batch else graph.op("Unsqueeze", name, [0]), sizes, example.dtype)
    results = [
        graph.op("Identity", x) if is_batch else graph.op("Squeeze", x, [0])
        for x in map(graph.batched, _translate(graph, jaxpr, [source]))
    ]
    nodes, constants = graph.needed_for(dict(zip(outputs, results, strict=True)))

    def declare(key: str, dtype: np.dtype, shape: tuple[int | str, ...]) -> Any:
        kind = helper.np_dtype_to_tensor_dtype(dtype)
        return helper.make_tensor_value_info(key, kind, ["batch", *shape] if is_batch else shape)

    declared = [declare(key, like.dtype, like.shape) for key, like in outputs.items()]
    inputs = [declare(name, example.dtype, shape)]
    proto = helper.make_graph(nodes, name, inputs, declared, constants)
    opsets = [helper.make_opsetid("", graph.opset)]
    return helper.make_model(proto, opset_imports=opsets, ir_version=IR_VERSION)


def _translate(graph: Graph, jaxpr: Any, inputs: Sequence[Operand]) -> list[Operand]:
    constants, jaxpr = getattr(jaxpr, "consts", ()), getattr(jaxpr, "jaxpr", jaxpr)
    given = (*map(np.asarray, constants), *inputs)
    known = dict(zip((*jaxpr.constvars, *jaxpr.invars), given, strict=True))

    def read(var: Any) -> Operand:
        dtype = var.aval.dtype
        return np.asarray(var.val, dtype) if isinstance(var, Literal) else known[var]

    for operation in jaxpr.eqns:
        results = _apply(graph, operation, [read(var) for var in operation.invars])
        known.update(zip(operation.outvars, results, strict=True))
    return [read(var) for var in jaxpr.outvars]


def _apply(graph: Graph, operation: Any, inputs: list[Operand]) -> Sequence[Operand]:
    name, avals = operation.primitive.name, [var.aval for var in operation.outvars]
    if name in _CALLS:
        return _translate(graph, tracing.called(operation), inputs)
    if not any(isinstance(x, Value) for x in inputs):
        if name == "broadcast_in_dim" and any(map(jax.export.is_symbolic_dim, avals[0].shape)):
            return inputs  # ONNX broadcasts it where it is used.
        return [np.asarray(x) for x in jax.tree.leaves(tracing.compute(operation, *inputs))]
    if all(0 in aval.shape for aval in avals):
        return [np.zeros(aval.shape, aval.dtype) for aval in avals]
    if name not in RULES:
        raise unsupported(f"JAX's {name}")
    output = RULES[name](graph, avals[0], *inputs, **operation.params)
    names = [output] if isinstance(output, str) else output
    return [Value(n, aval.shape, aval.dtype) for n, aval in zip(names, avals, strict=True)]
