"""A network as a flat list of JAX's operations, to look into and to run with some replaced.

This is how any Flax module gets fast layers, maps and an embedding without knowing of them.
"""

import collections
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal, Var

CONVOLUTION, DENSE = "conv_general_dilated", "dot_general"
JIT = ("jit", "closed_call")
CALLS = (*JIT, "checkpoint", "remat2")

Operation = Any  # A `JaxprEqn`, whose own annotations deny its values a shape.
# By its result, what to compute from an operation's inputs in its place.
Replacements = Mapping[Any, Callable[..., Any]]


class Trace:
    """What `function` does with an argument like `example`.

    Attributes:
      operations: Those that depend on the argument, in order. The primitives named in `inline`
        have given way to what they call.
      fixed: The other operations.
      varying: The values that depend on the argument, as opposed to weights and constants.
      readers: The operations that read each value.
    """

    def __init__(self, function: Callable[..., Any], example: Any, inline: Sequence[str] = CALLS):
        nested, shapes = jax.make_jaxpr(function, return_shape=True)(example)
        self._tree = jax.tree.structure(shapes)
        self._flat = jax.make_jaxpr(lambda x: _inlined(nested, jax.tree.leaves(x), inline))(example)
        self.operations: list[Operation] = []
        self.fixed: list[Operation] = []
        self.varying = set(self._flat.jaxpr.invars)
        self.readers: dict[Var, list[Operation]] = collections.defaultdict(list)
        for operation in self._flat.jaxpr.eqns:
            if inputs := self.varying_inputs(operation):
                self.operations.append(operation)
                self.varying.update(operation.outvars)
                for value in inputs:
                    self.readers[value].append(operation)
            else:
                self.fixed.append(operation)

    def varying_inputs(self, operation: Operation) -> list[Var]:
        return [x for x in operation.invars if not isinstance(x, Literal) and x in self.varying]

    def is_result(self, value: Var) -> bool:
        return any(value is result for result in self._flat.jaxpr.outvars)

    def layers(self) -> list[Operation]:
        """The convolutions and dense layers: products of a varying value and weights."""
        products = (op for op in self.operations if op.primitive.name in (CONVOLUTION, DENSE))
        return [op for op in products if len(self.varying_inputs(op)) == 1]

    def after(self, operations: Iterable[Operation]) -> set[Var]:
        """These operations' results, and all that depends on them."""
        values = {value for operation in operations for value in operation.outvars}
        for operation in self.operations:
            if not values.isdisjoint(self.varying_inputs(operation)):
                values.update(operation.outvars)
        return values

    def run(self, argument: Any, replacements: Replacements) -> tuple[Any, dict[Var, Any]]:
        """The function's result, and every value on the way."""
        values = self.start(argument)
        evaluate(self.operations, values, replacements)
        return self.result(values), values

    def start(self, argument: Any) -> dict[Var, Any]:
        """The argument, and every value that does not depend on it."""
        values = given(self._flat, jax.tree.leaves(argument))
        evaluate(self.fixed, values, {})
        return values

    def result(self, values: Mapping[Var, Any]) -> Any:
        """The function's result, once `values` holds it."""
        return jax.tree.unflatten(self._tree, read(self._flat.jaxpr.outvars, values))


def compute(operation: Operation, *inputs: Any) -> Any:
    """What the operation gives for these inputs."""
    with operation.ctx.manager:
        primitive = operation.primitive
        result = primitive.bind(*inputs, **primitive.get_bind_params(operation.params))
    return list(result) if primitive.multiple_results else result  # shard_map's is no list.


def is_relu(operation: Operation) -> bool:
    """Whether it is `nn.relu(x)` or `jnp.maximum(x, 0)`."""
    if operation.primitive.name in (*JIT, "custom_jvp_call"):
        inner = called(operation).eqns
        return len(inner) == 1 and is_relu(inner[0])
    scalars = [x.val for x in operation.invars if isinstance(x, Literal) and not np.ndim(x.val)]
    return operation.primitive.name == "max" and scalars == [0]


def is_nn_relu(operation: Operation) -> bool:
    """Whether it is `nn.relu` itself, and not a maximum that a user has given another gradient."""
    return operation.primitive.name == "custom_jvp_call" and _source(operation) == _relu_source()


@functools.cache
def _relu_source() -> str:
    return _source(jax.make_jaxpr(jax.nn.relu)(0.0).eqns[0])


def _source(call: Operation) -> str:
    """The name, file and line of the function that it calls."""
    jaxpr = called(call)
    return getattr(jaxpr, "jaxpr", jaxpr).debug_info.func_src_info


def has(operation: Operation, params: Mapping[str, Any]) -> bool:
    """Whether these are among its parameters."""
    return all(operation.params[name] == value for name, value in params.items())


def called(operation: Operation) -> Any:
    """The jaxpr inside a call or a loop."""
    return operation.params.get("call_jaxpr") or operation.params["jaxpr"]


def evaluate(
    operations: Iterable[Operation],
    values: dict[Var, Any],
    replacements: Replacements,
    inline: Sequence[str] = (),
) -> None:
    """Adds these operations' results to `values`, which must hold their inputs."""
    for operation in operations:
        inputs, outputs = read(operation.invars, values), operation.outvars
        if operation.primitive.name in inline:
            results = _inlined(called(operation), inputs, inline)
        else:
            own = functools.partial(compute, operation)
            results = jax.tree.leaves(replacements.get(next(iter(outputs), None), own)(*inputs))
        values.update(zip(outputs, results, strict=True))


def read(atoms: Sequence[Any], values: Mapping[Var, Any]) -> list[Any]:
    """What these variables and literals stand for."""
    return [x.val if isinstance(x, Literal) else values[x] for x in atoms]


def given(jaxpr: Any, arguments: Sequence[Any]) -> dict[Var, Any]:
    """The values of a jaxpr's constants and inputs."""
    constants, jaxpr = getattr(jaxpr, "consts", ()), getattr(jaxpr, "jaxpr", jaxpr)
    return dict(zip((*jaxpr.constvars, *jaxpr.invars), (*constants, *arguments), strict=True))


def _inlined(jaxpr: Any, arguments: Sequence[Any], inline: Sequence[str]) -> list[Any]:
    values, jaxpr = given(jaxpr, arguments), getattr(jaxpr, "jaxpr", jaxpr)
    evaluate(jaxpr.eqns, values, {}, inline)
    return read(jaxpr.outvars, values)
