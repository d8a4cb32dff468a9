"""Runs a traced program with the pieces of its batch spread over a CPU's cores.

XLA runs the loops of one program one after another. So the program is cut into stages: the calls
for the pieces go to threads, and what lies between them is compiled as usual. The same calls are
made on any number of cores, so the result is the same too.
"""

import collections
import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import jax
from jax.extend.core import Literal, Var, jaxpr_as_fun

from mpo_jax.models.fast.by_image import PIECE
from mpo_jax.models.tracing import Operation, evaluate, given, read

WIDE = {"xla_cpu_prefer_vector_width": 512}  # Where the CPU has such vectors, they save a tenth.
_STAGE = WIDE | {
    # This pass drops the barriers that keep a costly value from being computed for each reader.
    "xla_disable_hlo_passes": "cse_barrier_expander",
    # Not the library's reductions, which it splits by the number of cores.
    "xla_cpu_experimental_ynn_fusion_type": (
        "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_INDIVIDUAL_CONVOLUTION"
    ),
}
_ON_ONE_CORE = _STAGE | {
    "xla_disable_hlo_passes": "cse_barrier_expander,cpu-parallel-task-assigner"
}

_WORLD = object()  # What an operation with an effect, such as `jax.debug.print`, reads and writes.
_TRACING = threading.Lock()  # So that folds side by side share one program.


class _Call(NamedTuple):
    function: Callable[..., Sequence[jax.Array]]
    inputs: Sequence[Any]
    outputs: Sequence[Var]


def spread(
    jitted: Any, pool: Executor, static: Any, *examples: Any, donate: int | None = None
) -> Callable[..., Any]:
    """`jitted` with its static first argument given, and its pieces on the pool's threads.

    It takes arguments like `examples`, and may overwrite the one numbered `donate`.
    """
    donated = tuple(i == donate for i, x in enumerate(examples) for _ in jax.tree.leaves(x))
    with _TRACING:
        traced = jitted.trace(static, *examples)
        program, stages = traced.jaxpr, _stages(traced.jaxpr, donated)
    tree = jax.tree.structure(traced.out_info)

    def function(*arguments: Any) -> Any:
        values = given(program, jax.tree.leaves(arguments))

        def run(call: _Call) -> Sequence[jax.Array]:
            results = call.function(*read(call.inputs, values))
            results[0].block_until_ready()
            return results

        for calls in stages:
            done = pool.map(run, calls) if len(calls) > 1 else map(run, calls)
            for call, results in zip(calls, done, strict=True):
                values.update(zip(call.outputs, results, strict=True))
        return jax.tree.unflatten(tree, read(program.jaxpr.outvars, values))

    return function


@functools.lru_cache(64)
def _stages(program: Any, donated: tuple[bool, ...]) -> list[list[_Call]]:
    """The calls of each stage, which do not depend on each other."""
    jaxpr, stages = program.jaxpr, []
    needed = {*_variables(jaxpr.outvars)}
    kept = {*jaxpr.constvars, *(x for x, d in zip(jaxpr.invars, donated, strict=True) if not d)}
    piece = functools.cache(lambda body: jax.jit(jaxpr_as_fun(body), compiler_options=_ON_ONE_CORE))
    for operations in _cut_from_the_end(jaxpr):
        if _is_piece(operations[0]):
            calls = [_Call(piece(op.params["jaxpr"]), op.invars, op.outvars) for op in operations]
        else:
            calls = [_joined(operations, needed, kept)]
        needed.update(x for call in calls for x in _variables(call.inputs))
        stages.append(calls)
    return stages[::-1]


def _cut_from_the_end(jaxpr: Any) -> list[list[Operation]]:
    """Other operations and pieces in turn, each as late as it can be, so that little is stored."""
    stages = collections.defaultdict(list)
    wanted_by = dict.fromkeys([*_variables(jaxpr.outvars), _WORLD], 0)
    for op in reversed(jaxpr.eqns):
        world = [_WORLD] if op.effects else []
        if wanted := [wanted_by[value] for value in (*op.outvars, *world) if value in wanted_by]:
            stage = max(wanted) + (max(wanted) % 2 != _is_piece(op))  # The odd ones are pieces.
            stages[stage].append(op)
            for x in (*_variables(op.invars), *world):
                wanted_by[x] = max(wanted_by.get(x, 0), stage + _is_piece(op))
    return [stages[stage][::-1] for stage in sorted(stages)]


def _joined(operations: list[Operation], needed: set[Var], kept: set[Var]) -> _Call:
    """One call for these operations. Its results overwrite inputs that no later stage needs."""
    made = dict.fromkeys(value for op in operations for value in op.outvars)
    used = dict.fromkeys(x for op in operations for x in _variables(op.invars))
    inputs, outputs = [x for x in used if x not in made], [x for x in made if x in needed]

    def stage(*arrays: jax.Array) -> list[jax.Array]:
        values = dict(zip(inputs, arrays, strict=True))
        evaluate(operations, values, {})
        return read(outputs, values)

    def kind(x: Any) -> tuple[Any, ...]:
        return x.aval.shape, x.aval.dtype

    wanted, donated = collections.Counter(map(kind, outputs)), []
    for index, x in enumerate(inputs):
        if x not in needed and x not in kept and wanted[kind(x)]:
            wanted[kind(x)] -= 1
            donated.append(index)
    return _Call(jax.jit(stage, donate_argnums=donated, compiler_options=_STAGE), inputs, outputs)


def _is_piece(op: Operation) -> bool:
    return op.params.get("name") == PIECE


def _variables(atoms: Sequence[Any]) -> list[Var]:
    return [x for x in atoms if not isinstance(x, Literal)]
