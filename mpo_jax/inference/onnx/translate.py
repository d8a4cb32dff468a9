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

OPSET, IR_VERSION = 17, 8  # The latest that TensorRT 8.5 and 8.6 read.

_CALLS = (*tracing.CALLS, "custom_jvp_call", "custom_vjp_call")


def to_onnx(
    function: Callable[[jax.Array], dict[str, jax.Array]], name: str, shape: tuple[int, ...]
) -> ModelProto:
    """The model of a function from one float32 array of this name and shape to named arrays."""
    example = jax.ShapeDtypeStruct(shape, np.float32)
    # Programs may read the outputs by position, and JAX would sort a plain dict.
    jaxpr, outputs = jax.make_jaxpr(lambda x: OrderedDict(function(x)), return_shape=True)(example)
    graph = Graph(name)
    results = _translate(graph, jaxpr, [Value(name, shape, np.dtype(np.float32))])
    for key, result in zip(outputs, results, strict=True):
        graph.op("Identity", graph.batched(result))
        graph.nodes[-1].output[0] = key

    def declare(key: str, like: Any) -> Any:
        kind = helper.np_dtype_to_tensor_dtype(like.dtype)
        return helper.make_tensor_value_info(key, kind, ["batch", *like.shape])

    declared = [declare(key, outputs[key]) for key in outputs]
    proto = helper.make_graph(
        graph.nodes, name, [declare(name, example)], declared, graph.constants
    )
    opsets = [helper.make_opsetid("", OPSET)]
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
        return [np.asarray(x) for x in jax.tree.leaves(tracing.compute(operation, *inputs))]
    if not any(aval.size for aval in avals):
        return [np.zeros(aval.shape, aval.dtype) for aval in avals]
    if name not in RULES:
        raise unsupported(f"JAX's {name}")
    output = RULES[name](graph, avals[0], *inputs, **operation.params)
    names = [output] if isinstance(output, str) else output
    return [Value(n, aval.shape, aval.dtype) for n, aval in zip(names, avals, strict=True)]
