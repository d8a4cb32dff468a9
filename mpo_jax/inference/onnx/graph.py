"""An ONNX graph under construction.

Whatever does not depend on the input, such as weights, is a NumPy constant. Every other value has
the batch as an extra first axis, so axis `a` in JAX is `a + 1` in ONNX.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper


@dataclasses.dataclass(frozen=True)
class Value:
    """A tensor of the graph, with its shape for one example."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype


Operand = Value | np.ndarray


class Graph:
    """The nodes and constants that follow from the input named `source`."""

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
        return self.op("Transpose", x, perm=[0, *onnx_axes(order)])

    def batched(self, x: Operand) -> Value | str:
        """A constant, repeated for each example."""
        if isinstance(x, Value):
            return x
        batch = self.op("Gather", self.op("Shape", self._source), [0])
        return self.op("Expand", x, self.op("Concat", batch, [1] * x.ndim, axis=0))

    def _name(self, value: Any) -> str:
        if isinstance(value, str | Value):
            return value if isinstance(value, str) else value.name
        array = value if isinstance(value, np.ndarray) else np.array(value, np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def onnx_axes(axes: Iterable[int]) -> list[int]:
    return [int(axis) + 1 for axis in axes]
