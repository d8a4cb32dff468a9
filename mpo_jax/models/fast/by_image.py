"""Runs the convolutional parts of any network an image at a time, for a CPU.

One image's activations stay in the cache, and the images can go to different cores. A part ends
at any operation that mixes images, as batch normalisation does, so the result is the plain one.
"""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal, Var
from jax.sharding import PartitionSpec

from mpo_jax.models.fast.operations import BATCH_AXIS, KEPT
from mpo_jax.models.fast.separable import inputs_by_image, params_for_one_image, sums_images
from mpo_jax.models.tracing import CONVOLUTION, Operation, Replacements, Trace, evaluate, is_nn_relu

# A batch's pieces follow from its work and not from the cores, so that sums keep their order.
MOST_PIECES = 16
_PRODUCTS_A_PIECE = 8_000_000  # With fewer, handing it to a thread takes longer than the work.
PIECE = "piece_of_batch"  # The name of each one's call in a traced program.

Values = dict[Var, Any]


def run_by_image(trace: Trace, images: jax.Array, forms: Replacements) -> Any:
    """The result of `trace.run(images, forms)`, for forms that take any number of images."""
    values, count = trace.start(images), len(images)
    parts = _parts(trace, count)
    works = [sum(map(_products, part)) for part in parts[::2]]
    pieces = min(sum(works) // max(sum(map(bool, works)), 1) // _PRODUCTS_A_PIECE, MOST_PIECES)
    in_pieces: dict[Var, list[jax.Array]] = {}  # So that one part hands the next its own pieces.
    for number, part in enumerate(parts):
        goes_on = any(x in in_pieces for op in part for x in trace.varying_inputs(op))
        if number % 2 == 0 and pieces > 1 and (works[number // 2] or goes_on):
            _Part(trace, part, forms, count).run(values, in_pieces, pieces)
        else:
            evaluate(part, values, forms)
    return trace.result(values)


def _parts(trace: Trace, count: int) -> list[list[Operation]]:
    """Operations that treat each image alone, and the others, in turn and as early as can be."""
    parts: list[list[Operation]] = []
    ready: dict[Var, int] = {}
    for op in trace.operations:
        number = max(ready.get(x, 0) for x in trace.varying_inputs(op))
        number += number % 2 == bool(inputs_by_image(trace, op, count))
        ready |= dict.fromkeys(op.outvars, number + sums_images(op, count))
        parts += [[] for _ in range(len(parts), number + 1)]
        parts[number].append(op)
    return parts


def _products(op: Operation) -> int:
    """How many multiplications it makes, if it is a convolution."""
    if op.primitive.name != CONVOLUTION:
        return 0
    kernel, features = op.invars[1].aval, op.params["dimension_numbers"].rhs_spec[0]
    return op.outvars[0].aval.size * kernel.size // kernel.shape[features]


class _Part:
    """Operations that treat each of `count` images alone."""

    def __init__(self, trace: Trace, operations: list[Operation], forms: Replacements, count: int):
        self._forms = forms
        self._steps: list[tuple[Operation, list[bool]]] = []
        self._shared: dict[Var, None] = {}
        self._each: dict[Var, None] = {}
        made: set[Var] = set()
        fills = {op.outvars[0]: op for op in trace.fixed if op.primitive.name == "broadcast_in_dim"}

        def add(op: Operation) -> None:
            flags = inputs_by_image(trace, op, count)
            for x, by_image in zip(op.invars, flags, strict=True):
                if isinstance(x, Literal) or (by_image and x in made):
                    continue
                # A constant that is only spread over the batch need never be made in full.
                if by_image and x in fills and inputs_by_image(trace, fills[x], count):
                    add(fills[x])
                else:
                    (self._each if by_image else self._shared)[x] = None
            self._steps.append((op, flags))
            made.update(op.outvars)

        for op in operations:
            add(op)
        self._sums = {op.outvars[0] for op in operations if sums_images(op, count)}
        inside = {id(op) for op in operations}
        self._results = [
            value
            for op in operations
            for value in op.outvars
            if trace.is_result(value) or any(id(r) not in inside for r in trace.readers[value])
        ]

    def run(self, values: Values, in_pieces: Values, pieces: int) -> None:
        """Adds the values that later operations read, both whole and in so many pieces."""
        if not self._each:  # Every image is the same, so there is nothing to cut into pieces.
            evaluate((op for op, _ in self._steps), values, self._forms)
            return
        # For the gradient, the rest is computed again faster than it is stored.
        policy = jax.checkpoint_policies.save_only_these_names(KEPT)
        one = jax.checkpoint(self._one_image, prevent_cse=False, policy=policy)
        each = [in_pieces.get(x) or _cut(values[x], pieces) for x in self._each]
        call, shared = _for_each_image(one), [values[x] for x in self._shared]
        done = [call(shared, piece) for piece in zip(*each, strict=True)]
        for value, results in zip(self._results, zip(*done, strict=True), strict=True):
            values[value] = jnp.concatenate(results)
            if value in self._sums:
                values[value] = values[value].sum(axis=0)
            else:
                in_pieces[value] = results

    def _one_image(self, shared: list[jax.Array], image: list[jax.Array]) -> list[jax.Array]:
        whole = dict(zip(self._shared, shared, strict=True))
        own = {x: value[None] for x, value in zip(self._each, image, strict=True)}
        for op, flags in self._steps:
            inputs = [
                x.val if isinstance(x, Literal) else (own if by_image else whole)[x]
                for x, by_image in zip(op.invars, flags, strict=True)
            ]
            plain: Any = functools.partial(op.primitive.bind, **params_for_one_image(op))
            if is_nn_relu(op):
                plain = nn.relu
            results = self._forms.get(op.outvars[0], plain)(*inputs)
            own.update(zip(op.outvars, jax.tree.leaves(results), strict=True))
        return [own[x] if x in self._sums else own[x][0] for x in self._results]


def _cut(x: jax.Array, pieces: int) -> list[jax.Array]:
    size = len(x) if jax.sharding.get_abstract_mesh().size > 1 else -(-len(x) // pieces)
    return jnp.split(x, list(range(size, len(x), size)))


def _for_each_image(one: Callable[..., Any]) -> Callable[..., Any]:
    def piece(shared: Any, each: Any) -> Any:
        return lax.map(functools.partial(one, shared), each)

    if jax.sharding.get_abstract_mesh().size > 1:  # Each device loops over its own images.
        shards = PartitionSpec(BATCH_AXIS)
        specs = (PartitionSpec(), shards)
        return jax.shard_map(piece, in_specs=specs, out_specs=shards, check_vma=False)
    piece.__name__ = PIECE
    return jax.jit(piece)
