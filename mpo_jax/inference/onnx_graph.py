"""Translates a JAX function of one example into an ONNX graph of a batch, primitive by primitive.

Whatever does not depend on the input, such as weights, is computed here and becomes a constant.
Every other value has the batch as an extra first axis, so axis `a` in JAX is `a + 1` in ONNX.
To support another primitive, add it to `_ELEMENTWISE`, `_REDUCTIONS` or `_RULES`.
"""

import dataclasses
import string
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from mpo_jax.errors import InputError

OPSET, IR_VERSION = 19, 9


@dataclasses.dataclass(frozen=True)
class Value:
    """A tensor of the graph, with its shape for one example."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype


Operand = Value | np.ndarray


class _Graph:
    def __init__(self, source: str) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._source = source

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node and returns its output. An input is a name, a `Value` or a constant."""
        names, output = [self._name(value) for value in inputs], f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def reshape(self, x: Value | str, shape: Sequence[int]) -> str:
        return self.op("Reshape", x, [-1, *shape])

    def transpose(self, x: Value | str, order: Sequence[int]) -> str:
        return self.op("Transpose", x, perm=[0, *_onnx_axes(order)])

    def batched(self, x: Operand) -> Value | str:
        """A constant, repeated for each example."""
        if isinstance(x, Value):
            return x
        size = self.op("Concat", self.op("Shape", self._source, end=1), [1] * x.ndim, axis=0)
        return self.op("Expand", x, size)

    def run(self, jaxpr: Any, inputs: Sequence[Operand]) -> list[Operand]:
        """Translates a jaxpr, closed or not."""
        constants, jaxpr = getattr(jaxpr, "consts", ()), getattr(jaxpr, "jaxpr", jaxpr)
        given = (*map(np.asarray, constants), *inputs)
        known = dict(zip((*jaxpr.constvars, *jaxpr.invars), given, strict=True))

        def read(var: Any) -> Operand:
            aval = var.aval
            return np.asarray(var.val, aval.dtype) if isinstance(var, Literal) else known[var]

        for eqn in jaxpr.eqns:
            results = self._equation(eqn, [read(var) for var in eqn.invars])
            known.update(zip(eqn.outvars, results, strict=True))
        return [read(var) for var in jaxpr.outvars]

    def _equation(self, eqn: Any, inputs: list[Operand]) -> Sequence[Operand]:
        name, params = eqn.primitive.name, eqn.params
        if name in _CALLS:
            return self.run(params.get("call_jaxpr") or params["jaxpr"], inputs)
        if not any(isinstance(x, Value) for x in inputs):
            result = eqn.primitive.bind(*inputs, **params)
            return [np.asarray(x) for x in (result if eqn.primitive.multiple_results else [result])]
        avals = [var.aval for var in eqn.outvars]
        if not any(aval.size for aval in avals):
            return [np.zeros(aval.shape, aval.dtype) for aval in avals]
        if name in _ELEMENTWISE:
            output = _elementwise(self, _ELEMENTWISE[name], inputs, avals[0].ndim)
        elif name in _REDUCTIONS:
            output = self.op(_REDUCTIONS[name], *inputs, _onnx_axes(params["axes"]), keepdims=0)
        elif name in _RULES:
            output = _RULES[name](self, avals[0], *inputs, **params)
        else:
            raise InputError(f"cannot export a network that uses {name}")
        names = [output] if isinstance(output, str) else output
        return [Value(n, aval.shape, aval.dtype) for n, aval in zip(names, avals, strict=True)]

    def _name(self, value: Any) -> str:
        if isinstance(value, str | Value):
            return value if isinstance(value, str) else value.name
        array = value if isinstance(value, np.ndarray) else np.array(value, np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def to_graph(
    function: Callable[[jax.Array], dict[str, jax.Array]], name: str, shape: tuple[int, ...]
) -> GraphProto:
    """The graph of a function from one float32 array of this shape to named ones."""
    example = jax.ShapeDtypeStruct(shape, np.float32)
    jaxpr, outputs = jax.make_jaxpr(function, return_shape=True)(example)
    graph = _Graph(name)
    results = graph.run(jaxpr, [Value(name, shape, np.dtype(np.float32))])
    for key, result in zip(sorted(outputs), results, strict=True):
        graph.op("Identity", result)
        graph.nodes[-1].output[0] = key

    def declare(key: str, shape: tuple[int, ...]) -> Any:
        return helper.make_tensor_value_info(key, TensorProto.FLOAT, ["batch", *shape])

    declared = [declare(key, outputs[key].shape) for key in sorted(outputs)]
    return helper.make_graph(graph.nodes, name, [declare(name, shape)], declared, graph.constants)


def _onnx_axes(axes: Sequence[int]) -> list[int]:
    return [axis + 1 for axis in axes]


def _elementwise(g: _Graph, kinds: str, inputs: list[Operand], rank: int) -> str:
    # A scalar of each example must line up with the batch, not with the last axis.
    operands: list[Any] = [
        g.reshape(x, [1] * rank) if isinstance(x, Value) and len(x.shape) < rank else x
        for x in inputs
    ]
    for kind in kinds.split():
        operands = [g.op(kind, *(operands[:1] + operands[:0:-1] if kind == "Where" else operands))]
    return str(operands[0])


def _broadcast(
    g: _Graph, out: Any, x: Value, *, broadcast_dimensions: Sequence[int], **_: Any
) -> str:
    sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
    aligned = tuple(sizes.get(axis, 1) for axis in range(out.ndim))
    result = g.reshape(x, aligned)
    return result if aligned == out.shape else g.op("Expand", result, out.shape)


def _reshape(g: _Graph, out: Any, x: Value, *, dimensions: Any, **_: Any) -> str:
    return g.reshape(g.transpose(x, dimensions) if dimensions else x, out.shape)


def _slice(
    g: _Graph, out: Any, x: Value, *, start_indices: Any, limit_indices: Any, strides: Any
) -> str:
    axes = _onnx_axes(range(out.ndim))
    return g.op("Slice", x, start_indices, limit_indices, axes, strides or [1] * out.ndim)


def _split(g: _Graph, out: Any, x: Value, *, sizes: Sequence[int], axis: int) -> list[str]:
    ends = np.cumsum(sizes).tolist()
    return [
        g.op("Slice", x, [end - size], [end], [axis + 1])
        for size, end in zip(sizes, ends, strict=True)
    ]


def _unstack(g: _Graph, out: Any, x: Value, *, axis: int) -> list[str]:
    return [g.op("Gather", x, index, axis=axis + 1) for index in range(x.shape[axis])]


def _stack(g: _Graph, out: Any, *parts: Operand, axis: int) -> str:
    planes = [g.op("Unsqueeze", g.batched(part), [axis + 1]) for part in parts]
    return g.op("Concat", *planes, axis=axis + 1)


def _pad(g: _Graph, out: Any, x: Value, fill: Operand, *, padding_config: Any) -> str:
    before, after, between = zip(*padding_config, strict=True)
    if any(between) or isinstance(fill, Value):
        raise InputError("cannot export a network that pads other than at the edges, by a constant")
    return g.op("Pad", x, [0, *before, 0, *after], fill)


def _gather(g: _Graph, out: Any, x: Value, indices: Operand, **params: Any) -> str:
    """Indexing by constants: JAX itself works out which element goes where."""
    if not isinstance(indices, Value):
        places = np.arange(np.prod(x.shape), dtype=np.int32).reshape(x.shape)
        picked = np.asarray(jax.lax.gather_p.bind(places, indices, **{**params, "fill_value": -1}))
        if picked.min() >= 0:
            return g.op("Gather", g.reshape(x, [places.size]), picked, axis=1)
    raise InputError("cannot export a network that indexes by its input, or out of bounds")


def _dot(g: _Graph, out: Any, x: Operand, y: Operand, *, dimension_numbers: Any, **_: Any) -> str:
    (x_summed, y_summed), (x_shared, y_shared) = dimension_numbers
    is_dense = isinstance(y, np.ndarray) and y.ndim == 2 and not x_shared
    if is_dense and (tuple(x_summed), tuple(y_summed)) == ((len(x.shape) - 1,), (0,)):
        return g.op("MatMul", x, y)
    left, right = string.ascii_lowercase[: len(x.shape)], list("nopqrstuvwxy"[: len(y.shape)])
    for i, j in zip((*x_summed, *x_shared), (*y_summed, *y_shared), strict=True):
        right[j] = left[i]
    kept = [left[i] for i in x_shared] + [a for a in (*left, *right) if (a in left) != (a in right)]
    formula = f"z{left},z{''.join(right)}->z{''.join(kept)}"
    return g.op("Einsum", g.batched(x), g.batched(y), equation=formula)


def _conv(g: _Graph, out: Any, x: Value, kernel: Operand, **params: Any) -> str:
    if isinstance(kernel, Value) or max(params["lhs_dilation"]) * params["batch_group_count"] > 1:
        raise InputError("cannot export a network with a transposed or computed convolution")
    # Each of these lists the axes in ONNX's order: batch or output, channel, then space.
    x_order, kernel_order, out_order = params["dimension_numbers"]
    result = g.op(
        "Conv",
        g.reshape(g.transpose(x, x_order), [x.shape[axis] for axis in x_order[1:]]),
        kernel.transpose(kernel_order),
        strides=params["window_strides"],
        pads=np.transpose(params["padding"]).ravel().tolist(),
        dilations=params["rhs_dilation"],
        group=params["feature_group_count"],
    )
    result = g.reshape(result, [out.shape[axis] for axis in out_order])
    return g.transpose(result, np.argsort(out_order).tolist())


_CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint")

# Several operators apply one after the other.
_ELEMENTWISE = {
    **{name: name.title() for name in ("add", "sub", "mul", "div", "max", "min", "pow", "neg")},
    **{name: name.title() for name in ("abs", "exp", "log", "sqrt", "tanh", "erf", "sin", "cos")},
    **{name: name.title() for name in ("and", "or", "not", "sign", "floor")},
    "eq": "Equal",
    "ne": "Equal Not",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
    "select_n": "Where",
    "logistic": "Sigmoid",
    "rsqrt": "Sqrt Reciprocal",
    "copy": "Identity",
    "stop_gradient": "Identity",
}
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}

# Each takes the graph, the shape and type of the result, the operands and the parameters.
_RULES: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda g, out, *parts, dimension: g.op(
        "Concat", *map(g.batched, parts), axis=dimension + 1
    ),
    "conv_general_dilated": _conv,
    "convert_element_type": lambda g, out, x, **_: g.op(
        "Cast", x, to=helper.np_dtype_to_tensor_dtype(out.dtype)
    ),
    "dot_general": _dot,
    "gather": _gather,
    "integer_pow": lambda g, out, x, y: g.op("Pow", x, np.array(y, x.dtype)),
    "is_finite": lambda g, out, x: g.op("Less", g.op("Abs", x), np.array(np.inf, x.dtype)),
    "log1p": lambda g, out, x, **_: g.op("Log", g.op("Add", x, np.array(1, x.dtype))),
    "pad": _pad,
    "reshape": _reshape,
    "slice": _slice,
    "split": _split,
    "square": lambda g, out, x: g.op("Mul", x, x),
    "squeeze": lambda g, out, x, **_: g.reshape(x, out.shape),
    "stack": _stack,
    "transpose": lambda g, out, x, permutation: g.transpose(x, permutation),
    "unstack": _unstack,
}
