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
from mpo_jax.inference.onnx.shortcuts import FUNCTIONS, SHORTCUTS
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
    sizes: Any = jax.export.symbolic_shape(",".join(map(str, shape)))
    example = jax.ShapeDtypeStruct(sizes, np.float32)
    # Programs may read the outputs by position, and JAX would sort a plain dict.
    jaxpr, outputs = jax.make_jaxpr(lambda x: OrderedDict(function(x)), return_shape=True)(example)
    graph, source = Graph(name, is_batch), Value(name, sizes, example.dtype)
    results = _translate(graph, jaxpr, [source])
    proto = graph.to_proto([source], dict(zip(outputs, results, strict=True)))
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
    params, varies = operation.params, any(isinstance(x, Value) for x in inputs)
    if varies and name == "jit" and (native := FUNCTIONS.get(_origin(params["jaxpr"]))):
        return [Value(native(graph, *inputs), avals[0].shape, avals[0].dtype)]
    if name in _CALLS:
        return _translate(graph, tracing.called(operation), inputs)
    if not varies:
        if name == "broadcast_in_dim" and any(map(jax.export.is_symbolic_dim, avals[0].shape)):
            return inputs[:1]  # ONNX broadcasts it where it is used.
        return [np.asarray(x) for x in jax.tree.leaves(tracing.compute(operation, *inputs))]
    if all(0 in aval.shape for aval in avals):
        return [np.zeros(aval.shape, aval.dtype) for aval in avals]
    if name == "scan":
        output: Any = _scan(graph, inputs, **params)
    elif name in RULES:
        arguments = (graph, avals[0], *inputs)
        shortcut = SHORTCUTS[name](*arguments, **params) if name in SHORTCUTS else None
        output = shortcut or RULES[name](*arguments, **params)
    else:
        raise unsupported(f"JAX's {name}")
    names = [output] if isinstance(output, str) else output
    return [Value(n, aval.shape, aval.dtype) for n, aval in zip(names, avals, strict=True)]


def _origin(jaxpr: Any) -> tuple[str, str | None]:
    """The name and the file of the function that was traced."""
    about = jaxpr.jaxpr.debug_info
    return about.func_name, about.func_filename


def _scan(
    graph: Graph,
    inputs: list[Operand],
    jaxpr: Any,
    num_consts: int,
    num_carry: int,
    reverse: bool,
    **_: Any,
) -> list[str]:
    """A loop runs faster than its unrolled nodes would, which no cache holds."""
    body, fixed, changing = graph.nested(), inputs[:num_consts], inputs[num_consts:]
    own = [Value(body.new_name("input"), x.shape, x.dtype) for x in jaxpr.in_avals[num_consts:]]
    results = _translate(body, jaxpr, [*fixed, *own])
    proto = body.to_proto(own, {body.new_name("output"): x for x in results})
    tables, stacks = len(changing) - num_carry, len(results) - num_carry
    if not tables:
        raise unsupported("a loop other than along an axis")
    options = {
        "num_scan_inputs": tables,
        "scan_input_axes": graph.axes([0] * tables),
        "scan_input_directions": [int(reverse)] * tables,
        "scan_output_axes": graph.axes([0] * stacks),
        "scan_output_directions": [int(reverse)] * stacks,
    }
    given = {key: value for key, value in options.items() if value}
    return graph.ops("Scan", len(results), *map(graph.batched, changing), body=proto, **given)
