"""Forms that ONNX Runtime runs faster than those in `rules`, for the cases that they fit.

A shortcut is called as a rule is, and returns None if it does not fit.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeGuard

import jax
import numpy as np
from onnx import helper

from mpo_jax.geometry.angles import atan2
from mpo_jax.inference.onnx.graph import Graph, Operand, Value


def _is_number(x: Operand | None) -> TypeGuard[np.ndarray]:
    return isinstance(x, np.ndarray) and x.ndim == 0 and x.dtype == np.float32


def _made_by(g: Graph, x: Operand, kind: str) -> tuple[str, np.ndarray] | None:
    """The tensor and the number from which a node of this kind has made `x`."""
    node = g.nodes.get(x.name) if isinstance(x, Value) else None
    if node is not None and node.op_type == kind:
        for tensor, number in (node.input, node.input[::-1] if kind == "Max" else node.input):
            if _is_number(g.constants.get(number)):
                return tensor, g.constants[number]
    return None


def _add(g: Graph, out: Any, *inputs: Operand) -> str | None:
    """Drops a zero, and moves a bias into its convolution."""
    x, term = sorted(inputs, key=lambda operand: isinstance(operand, np.ndarray))
    if not (isinstance(x, Value) and isinstance(term, np.ndarray)):
        return None
    if _is_number(term) and term == 0 and x.shape == out.shape:
        return x.name
    turn = g.nodes.get(x.name)
    conv = g.nodes.get(turn.input[0]) if turn and turn.op_type == "Transpose" else None
    if turn and conv and conv.op_type == "Conv" and len(conv.input) == 2 and x.shape == out.shape:
        order = list(turn.attribute[0].ints)
        if term.shape == tuple(np.where(np.equal(order, 1), out.shape, 1)):
            options = {a.name: helper.get_attribute_value(a) for a in conv.attribute}
            return g.op("Transpose", g.op("Conv", *conv.input, term.ravel(), **options), perm=order)
    return None


def _relu(g: Graph, out: Any, *inputs: Operand) -> str | None:
    """A runtime can fuse it into the layer before."""
    x, low = sorted(inputs, key=_is_number)
    return g.op("Relu", x) if _is_number(low) and low == 0 else None


def _clip(g: Graph, out: Any, *inputs: Operand) -> str | None:
    x, high = sorted(inputs, key=_is_number)
    raised = _made_by(g, x, "Max")
    return g.op("Clip", *raised, high) if raised and _is_number(high) else None


def _zero_unless_below(g: Graph, out: Any, which: Operand, *cases: Operand) -> str | None:
    """`where(x < limit, x, 0)`. Where takes 5 to 50 times as long as arithmetic does."""
    (otherwise, x), less = cases[:2], _made_by(g, which, "Less")
    if g.is_batch or not (less and isinstance(x, Value) and less[0] == x.name):
        return None
    if not (_is_number(otherwise) and otherwise == 0 and x.shape == out.shape):
        return None
    return g.op("Neg", g.op("ThresholdedRelu", g.op("Neg", x), alpha=-float(less[1])))


def _reduce_first(
    kind: str, g: Graph, out: Any, x: Value, *, axes: Sequence[int], **_: Any
) -> str | None:
    """A middle axis is reduced ten times as fast as the first."""
    if g.is_batch or tuple(axes) != (0,) or out.ndim != 2 or x.shape[0] % 2:
        return None
    halves = g.op(kind, g.reshape(x, [2, x.shape[0] // 2, *out.shape]), [1], keepdims=0)
    return g.op(kind, halves, [0], keepdims=0)


def _times_reciprocal(g: Graph, out: Any, x: Operand, y: Operand) -> str | None:
    """As XLA divides by a number, so the two also round alike."""
    return g.op("Mul", x, np.asarray(1 / y)) if _is_number(y) and abs(y) > 1e-30 else None


def _atan2(g: Graph, y: Operand, x: Operand) -> str:
    def number(value: float) -> np.ndarray:
        return np.array(value, np.float32)

    ahead = g.op("Add", x, number(1e-30))  # So that the origin is no 0 / 0.
    angle = g.op("Atan", g.op("Div", y, ahead))
    half_turn = g.op("Clip", g.op("Div", number(3e38), y), number(-np.pi), number(np.pi))
    is_behind = g.cast(g.op("Less", ahead, number(0)), np.float32)
    return g.op("Add", angle, g.op("Mul", half_turn, is_behind))


def _origin(jitted: Any) -> tuple[str, str | None]:
    return jitted.__name__, inspect.getsourcefile(inspect.unwrap(jitted))


# Jitted functions that ONNX has an operator for. Each rule takes the graph and the operands.
FUNCTIONS: dict[tuple[str, str | None], Callable[..., str]] = {
    _origin(atan2): _atan2,
    _origin(jax.nn.soft_sign): lambda g, x: g.op("Softsign", x),
}

SHORTCUTS: dict[str, Callable[..., str | None]] = {
    "add": _add,
    "div": _times_reciprocal,
    "integer_pow": lambda g, out, x, y: g.op("Mul", x, x) if y == 2 else None,
    "max": _relu,
    "min": _clip,
    "reduce_max": partial(_reduce_first, "ReduceMax"),
    "reduce_min": partial(_reduce_first, "ReduceMin"),
    "reduce_sum": partial(_reduce_first, "ReduceSum"),
    "select_n": _zero_unless_below,
}
