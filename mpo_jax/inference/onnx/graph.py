"""An ONNX graph under construction.

Whatever does not depend on the input, such as weights, is a NumPy constant. In a graph of a batch,
every other value has that as an extra first axis, so axis `a` in JAX is `a + 1` in ONNX. A graph of
a single example has no such axis, and one of its sizes may be symbolic.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from onnx import GraphProto, NodeProto, ValueInfoProto, helper, numpy_helper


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
        self.nodes: dict[str, NodeProto] = {}  # By their first output, in order.
        self.constants: dict[str, np.ndarray] = {}
        self.is_batch = is_batch
        self._source = source
        self._names: dict[Any, str] = {}  # By content.
        self._numbers = itertools.count()

    @property
    def opset(self) -> int:
        """17 is the latest that TensorRT 8.5 and 8.6 read, but a scatter of minima needs 18."""
        return 17 if self.is_batch else 18

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node and returns its output. An input is a name, a `Value` or a constant."""
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, outputs: int, *inputs: Any, **attributes: Any) -> list[str]:
        """The same for a node with so many outputs."""
        node = helper.make_node(kind, [self._name(value) for value in inputs], [], **attributes)
        key = node.SerializeToString()
        if key not in self._names:
            node.output.extend(self.new_name(kind) for _ in range(outputs))
            self._names[key], self.nodes[node.output[0]] = node.output[0], node
        return list(self.nodes[self._names[key]].output)

    def new_name(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"

    def nested(self) -> "Graph":
        """An empty graph for the body of a loop, whose names differ from this one's."""
        body = Graph(self._source, self.is_batch)
        body._numbers = self._numbers
        return body

    def axis(self, axis: int) -> int:
        return int(axis) + self.is_batch

    def axes(self, axes: Iterable[int]) -> list[int]:
        return [self.axis(axis) for axis in axes]

    def with_batch(self, first: Any, others: Iterable[Any]) -> list[Any]:
        """An item for each axis, of which `first` is for the batch, if there is one."""
        return [first, *others] if self.is_batch else [*others]

    def reshape(self, x: Value | str, shape: Sequence[int]) -> str:
        if isinstance(x, Value) and x.shape == tuple(shape):
            return x.name
        sizes = [-1 if jax.export.is_symbolic_dim(size) else size for size in shape]
        return self.op("Reshape", x, self.with_batch(-1, sizes))

    def transpose(self, x: Value | str, order: Sequence[int]) -> str:
        return self.op("Transpose", x, perm=self.with_batch(0, self.axes(order)))

    def cast(self, x: Value | str, dtype: Any) -> str:
        return self.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def batched(self, x: Operand) -> Operand | str:
        """A constant, repeated for each example."""
        if isinstance(x, Value) or not self.is_batch:
            return x
        batch = self.op("Gather", self.op("Shape", self._source), [0])
        return self.op("Expand", x, self.op("Concat", batch, [1] * x.ndim, axis=0))

    def to_proto(self, inputs: Sequence[Value], outputs: dict[str, Operand]) -> GraphProto:
        """The part of the graph that gives these outputs, each under its key."""
        names = {key: self._name(self.batched(x)) for key, x in outputs.items()}
        nodes = [helper.make_node("Identity", [name], [key]) for key, name in names.items()]
        needed = set(names.values())
        for node in reversed(self.nodes.values()):
            if not needed.isdisjoint(node.output):
                needed.update(_read_by(node))
                nodes.append(node)
        return helper.make_graph(
            nodes[::-1],
            self._source,
            [self._declare(x.name, x) for x in inputs],
            [self._declare(key, x) for key, x in outputs.items()],
            [
                numpy_helper.from_array(x, name)
                for name, x in self.constants.items()
                if name in needed
            ],
        )

    def _declare(self, name: str, x: Operand) -> ValueInfoProto:
        shape = [size if isinstance(size, int) else str(size) for size in x.shape]
        kind = helper.np_dtype_to_tensor_dtype(x.dtype)
        return helper.make_tensor_value_info(name, kind, self.with_batch("batch", shape))

    def _name(self, value: Any) -> str:
        if isinstance(value, str | Value):
            return value if isinstance(value, str) else value.name
        array = value if isinstance(value, np.ndarray) else np.array(value, np.int64)
        key = array.dtype, array.shape, array.tobytes()
        name = self._names.setdefault(key, self.new_name("constant"))
        self.constants[name] = array
        return name


def _read_by(node: NodeProto) -> Iterator[str]:
    """Its inputs, and what the body of a loop reads from outside."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _read_by(inner)
