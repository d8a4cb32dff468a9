"""How each of JAX's primitives is written in ONNX. To support another, add it to `RULES`.

A rule takes the graph, the shape and type of the result, the operands and the primitive's
parameters. It returns the name of each result.
"""

import math
import string
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.inference.onnx.graph import Graph, Operand, Value


def unsupported(what: str) -> InputError:
    return InputError(f"cannot export a network that uses {what}")


def _aligned(g: Graph, out: Any, inputs: Sequence[Operand]) -> list[Any]:
    """A scalar of each example must line up with the batch, not with the last axis."""
    return [
        g.reshape(x, [1] * out.ndim)
        if g.is_batch and isinstance(x, Value) and len(x.shape) < out.ndim
        else x
        for x in inputs
    ]


def _elementwise(kinds: str, g: Graph, out: Any, *inputs: Operand, **_: Any) -> str:
    """Applies these operators one after the other."""
    operands = _aligned(g, out, inputs)
    for kind in kinds.split():
        operands = [g.op(kind, *operands)]
    return str(operands[0])


def _and(g: Graph, out: Any, *inputs: Operand) -> str:
    return _elementwise("And" if out.dtype == bool else "BitwiseAnd", g, out, *inputs)


def _select(g: Graph, out: Any, which: Operand, *cases: Operand) -> str:
    if which.dtype != bool:
        raise unsupported("a choice by number")
    return _elementwise("Where", g, out, which, *cases[::-1])


def _reduce(kind: str, g: Graph, out: Any, x: Value, *, axes: Sequence[int], **_: Any) -> str:
    if not axes:
        return x.name
    if kind == "ReduceSum" or g.opset > 17:  # In 17, the others take their axes as an attribute.
        return g.op(kind, x, g.axes(axes), keepdims=0)
    return g.op(kind, x, axes=g.axes(axes), keepdims=0)


def _cast(g: Graph, out: Any, x: Value | str, **_: Any) -> str:
    if out.dtype == "bfloat16":
        raise unsupported("bfloat16 in prediction")
    return g.cast(x, out.dtype)


def _broadcast(
    g: Graph, out: Any, x: Value, *, broadcast_dimensions: Sequence[int], **_: Any
) -> str:
    sizes = dict(zip(broadcast_dimensions, x.shape, strict=True))
    aligned = tuple(sizes.get(axis, 1) for axis in range(out.ndim))
    result = g.reshape(x, aligned)
    return result if aligned == out.shape else g.op("Expand", result, out.shape)


def _reshape(g: Graph, out: Any, x: Value, *, dimensions: Any, **_: Any) -> str:
    return g.reshape(g.transpose(x, dimensions) if dimensions else x, out.shape)


def _slice(
    g: Graph, out: Any, x: Value, *, start_indices: Any, limit_indices: Any, strides: Any, **_: Any
) -> str:
    steps = zip(
        start_indices,
        limit_indices,
        g.axes(range(out.ndim)),
        strides or [1] * out.ndim,
        strict=True,
    )
    cut = [
        step
        for step, before, after in zip(steps, x.shape, out.shape, strict=True)
        if before != after
    ]
    return g.op("Slice", x, *zip(*cut, strict=True)) if cut else x.name


def _dynamic_slice(g: Graph, out: Any, x: Value, *starts: Any, **_: Any) -> str:
    if any(isinstance(start, Value) for start in starts):
        raise unsupported("an index that depends on its input")
    first = np.clip(starts, 0, np.subtract(x.shape, out.shape)).astype(np.int64)
    return g.op("Slice", x, first, first + out.shape, g.axes(range(out.ndim)))


def _reverse(g: Graph, out: Any, x: Value, *, dimensions: Sequence[int]) -> str:
    back, ends = [-1] * len(dimensions), [-1 - x.shape[axis] for axis in dimensions]
    return g.op("Slice", x, back, ends, g.axes(dimensions), back)


def _split(g: Graph, out: Any, x: Value, *, sizes: Sequence[int], axis: int) -> list[str]:
    ends = np.cumsum(sizes).tolist()
    return [
        g.op("Slice", x, [end - size], [end], [g.axis(axis)])
        for size, end in zip(sizes, ends, strict=True)
    ]


def _unstack(g: Graph, out: Any, x: Value, *, axis: int) -> list[str]:
    return [g.op("Gather", x, index, axis=g.axis(axis)) for index in range(x.shape[axis])]


def _stack(g: Graph, out: Any, *parts: Operand, axis: int) -> str:
    planes = [g.op("Unsqueeze", g.batched(part), [g.axis(axis)]) for part in parts]
    return g.op("Concat", *planes, axis=g.axis(axis))


def _pad(g: Graph, out: Any, x: Value, fill: Operand, *, padding_config: Any) -> str:
    before, after, between = zip(*padding_config, strict=True)
    if any(between) or isinstance(fill, Value):
        raise unsupported("padding other than by a constant at the edges")
    return g.op("Pad", x, g.with_batch(0, before) + g.with_batch(0, after), fill)


def _gather(g: Graph, out: Any, x: Value, indices: Operand, **params: Any) -> str:
    """Indexing by constants: JAX itself works out which element goes where."""
    if not isinstance(indices, Value):
        places = np.arange(np.prod(x.shape), dtype=np.int32).reshape(x.shape)
        picked = np.asarray(jax.lax.gather_p.bind(places, indices, **{**params, "fill_value": -1}))
        if picked.min() >= 0:
            return g.op("Gather", g.reshape(x, [places.size]), picked, axis=g.axis(0))
    raise unsupported("an index that depends on its input, or lies out of bounds")


def _scatter_min(
    g: Graph, out: Any, x: Operand, places: Operand, values: Operand, **params: Any
) -> str:
    in_bounds = params["mode"] == jax.lax.GatherScatterMode.PROMISE_IN_BOUNDS
    if (
        g.opset < 18
        or not in_bounds
        or (out.ndim, len(values.shape), places.shape[1:]) != (1, 1, (1,))
    ):
        raise unsupported("an index that depends on its input")
    indices = g.op("Squeeze", places, [1])
    return g.op("ScatterElements", x, indices, values, reduction="min")


def _dot(g: Graph, out: Any, x: Operand, y: Operand, *, dimension_numbers: Any, **_: Any) -> str:
    (x_summed, y_summed), (x_shared, y_shared) = dimension_numbers
    is_dense = isinstance(y, np.ndarray) and y.ndim == 2 and not x_shared
    if is_dense and (tuple(x_summed), tuple(y_summed)) == ((len(x.shape) - 1,), (0,)):
        return g.op("MatMul", x, y)
    left, right = string.ascii_lowercase[: len(x.shape)], list("nopqrstuvwxy"[: len(y.shape)])
    for i, j in zip((*x_summed, *x_shared), (*y_summed, *y_shared), strict=True):
        right[j] = left[i]
    kept = [left[i] for i in x_shared] + [a for a in (*left, *right) if (a in left) != (a in right)]
    batch = "z" if g.is_batch else ""
    formula = f"{batch}{left},{batch}{''.join(right)}->{batch}{''.join(kept)}"
    return g.op("Einsum", g.batched(x), g.batched(y), equation=formula)


def _conv(g: Graph, out: Any, x: Value, kernel: Operand, **params: Any) -> str:
    if isinstance(kernel, Value) or params["batch_group_count"] > 1:
        raise unsupported("a convolution whose kernel depends on its input")
    # Each of these lists the axes in ONNX's order: batch or output, channel, then space.
    x_order, kernel_order, out_order = params["dimension_numbers"]
    image = g.transpose(x, x_order)
    if g.is_batch:  # It merges with the convolution's own batch.
        image = g.reshape(image, [x.shape[axis] for axis in x_order[1:]])
    weights, pads = kernel.transpose(kernel_order), np.transpose(params["padding"])
    kind, strides, groups = "Conv", params["window_strides"], params["feature_group_count"]
    options = {"dilations": params["rhs_dilation"], "group": groups}
    if max(params["lhs_dilation"]) > 1:
        if max(strides) * groups > 1:
            raise unsupported("a transposed convolution with groups or a second stride")
        # ONNX counts what is cut from the full result, where JAX counts what pads the input.
        kind, strides = "ConvTranspose", params["lhs_dilation"]
        weights = np.flip(weights.swapaxes(0, 1), tuple(range(2, weights.ndim)))
        pads = np.multiply(np.subtract(weights.shape[2:], 1), params["rhs_dilation"]) - pads
    result = g.op(
        kind, image, weights, strides=strides, pads=pads.clip(0).ravel().tolist(), **options
    )
    if pads.min() < 0:
        if kind == "Conv":
            raise unsupported("a convolution with negative padding")
        result = g.op("Pad", result, np.pad(-pads.clip(max=0), ((0, 0), (2, 0))).ravel())
    if g.is_batch:
        result = g.reshape(result, [out.shape[axis] for axis in out_order])
    return g.transpose(result, np.argsort(out_order).tolist())


def _pool(kind: str, g: Graph, out: Any, x: Value, **params: Any) -> str:
    """The axes that the window leaves alone become ONNX's channels."""
    if max(*params["base_dilation"], *params["window_dilation"]) > 1:
        raise unsupported("pooling with dilation")
    windows = np.c_[params["window_dimensions"], params["window_strides"], params["padding"]]
    is_pooled = (windows != [1, 1, 0, 0]).any(axis=1)
    if not is_pooled.any():
        return x.name
    order = np.argsort(is_pooled, kind="stable").tolist()
    sizes, strides, before, after = windows[is_pooled].T.tolist()
    shape = np.array(x.shape)
    image = g.op(
        "Reshape", g.transpose(x, order), [-1, shape[~is_pooled].prod(), *shape[is_pooled]]
    )
    options = {"kernel_shape": sizes, "strides": strides, "pads": before + after}
    if kind == "MaxPool":
        result = g.op(kind, image, **options)
    else:
        mean = g.op(kind, image, count_include_pad=1, **options)
        result = g.op("Mul", mean, np.array(math.prod(sizes), x.dtype))
    result = g.reshape(result, [out.shape[axis] for axis in order])
    return g.transpose(result, np.argsort(order).tolist())


def _one(x: Value) -> np.ndarray:
    return np.ones((), x.dtype)


_ELEMENTWISE = {
    **{name: name.title() for name in ("add", "sub", "mul", "div", "max", "min", "pow", "neg")},
    **{name: name.title() for name in ("abs", "exp", "log", "sqrt", "tanh", "erf", "sin", "cos")},
    **{name: name.title() for name in ("or", "not", "sign", "floor", "ceil")},
    **dict.fromkeys(("copy", "name", "stop_gradient", "sharding_constraint"), "Identity"),
    "eq": "Equal",
    "ne": "Equal Not",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
    "logistic": "Sigmoid",
    "rsqrt": "Sqrt Reciprocal",
}

RULES: dict[str, Callable[..., Any]] = {
    **{name: partial(_elementwise, kinds) for name, kinds in _ELEMENTWISE.items()},
    "and": _and,
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda g, out, *parts, dimension: g.op(
        "Concat", *map(g.batched, parts), axis=g.axis(dimension)
    ),
    "conv_general_dilated": _conv,
    "convert_element_type": _cast,
    "dot_general": _dot,
    "dynamic_slice": _dynamic_slice,
    "erfc": lambda g, out, x, **_: g.op("Sub", _one(x), g.op("Erf", x)),
    "expm1": lambda g, out, x, **_: g.op("Sub", g.op("Exp", x), _one(x)),
    "gather": _gather,
    "integer_pow": lambda g, out, x, y: g.op("Pow", x, np.array(y, x.dtype)),
    "is_finite": lambda g, out, x: g.op("Less", g.op("Abs", x), np.array(np.inf, x.dtype)),
    "log1p": lambda g, out, x, **_: g.op("Log", g.op("Add", x, _one(x))),
    "pad": _pad,
    "reduce_max": partial(_reduce, "ReduceMax"),
    "reduce_min": partial(_reduce, "ReduceMin"),
    "reduce_sum": partial(_reduce, "ReduceSum"),
    "reduce_window_max": partial(_pool, "MaxPool"),
    "reduce_window_sum": partial(_pool, "AveragePool"),
    "rem": lambda g, out, *inputs: g.op("Mod", *_aligned(g, out, inputs), fmod=1),
    "reshape": _reshape,
    "rev": _reverse,
    "scatter-min": _scatter_min,
    "select_n": _select,
    "slice": _slice,
    "split": _split,
    "square": lambda g, out, x: g.op("Mul", x, x),
    "squeeze": lambda g, out, x, **_: g.reshape(x, out.shape),
    "stack": _stack,
    "tile": lambda g, out, x, reps: g.op("Tile", x, g.with_batch(1, reps)),
    "transpose": lambda g, out, x, permutation: g.transpose(x, permutation),
    "unstack": _unstack,
}
