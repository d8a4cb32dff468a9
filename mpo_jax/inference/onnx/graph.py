"""An ONNX graph under construction.

Whatever does not depend on the input, such as weights, is a NumPy constant. Every other value has
the batch as an extra first axis, so axis `a` in JAX is `a + 1` in ONNX. In a graph of a single
example that axis has the size 1, and one other size may be symbolic.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import jax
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
    """The nodes and constants that follow from the input named `source`. None is held twice."""

    def __init__(self, source: str, is_batch: bool) -> None:
        self.nodes: dict[str, NodeProto] = {}  # By their output, in order.
        self.constants: dict[str, np.ndarray] = {}
        self.is_batch = is_batch
        self._source = source
        self._names: dict[Any, str] = {}

    @property
    def opset(self) -> int:
        """17 is the latest that TensorRT 8.5 and 8.6 read, but a scatter of minima needs 18."""
        return 17 if self.is_batch else 18

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node and returns its output. An input is a name, a `Value` or a constant."""
        node = helper.make_node(kind, [self._name(value) for value in inputs], [], **attributes)
        output = self._names.setdefault(node.SerializeToString(), f"{kind}_{len(self.nodes)}")
        node.output.append(output)
        self.nodes[output] = node
        return output

    def reshape(self, x: Value | str, shape: Sequence[int]) -> str:
        if isinstance(x, Value) and x.shape == tuple(shape):
            return x.name
        sizes = [-1 if jax.export.is_symbolic_dim(size) else size for size in shape]
        return self.op("Reshape", x, [-1 if self.is_batch else 1, *sizes])

    def transpose(self, x: Value | str, order: Sequence[int]) -> str:
        return self.op("Transpose", x, perm=[0, *onnx_axes(order)])

    def cast(self, x: Value | str, dtype: Any) -> str:
        return self.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def batched(self, x: Operand) -> Operand | str:
        """A constant, repeated for each example."""
        if isinstance(x, Value):
            return x
        if not self.is_batch:
            return x[None]
        batch = self.op("Gather", self.op("Shape", self._source), [0])
        return self.op("Expand", x, self.op("Concat", batch, [1] * x.ndim, axis=0))

    def needed_for(self, outputs: dict[str, str]) -> tuple[list[NodeProto], list[TensorProto]]:
        """The nodes and constants that give these tensors, under the names that are their keys."""
        nodes = [helper.make_node("Identity", [x], [name]) for name, x in outputs.items()]
        needed = set(outputs.values())
        for name, node in reversed(self.nodes.items()):
            if name in needed:
                needed.update(node.input)
                nodes.append(node)
        constants = [(x, name) for name, x in self.constants.items() if name in needed]
        return nodes[::-1], [numpy_helper.from_array(*constant) for constant in constants]

    def _name(self, value: Any) -> str:
        if isinstance(value, str | Value):
            return value if isinstance(value, str) else value.name
        array = value if isinstance(value, np.ndarray) else np.array(value, np.int64)
        key = array.dtype, array.shape, array.tobytes()
        name = self._names.setdefault(key, f"constant_{len(self.constants)}")
        self.constants[name] = array
        return name


def onnx_axes(axes: Iterable[int]) -> list[int]:
    return [int(axis) + 1 for axis in axes]
