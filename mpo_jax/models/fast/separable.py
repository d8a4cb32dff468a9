"""Which of JAX's operations treat each image of a batch alone. One not listed is taken to mix."""

from collections.abc import Callable
from typing import Any

from mpo_jax.models.tracing import CONVOLUTION, DENSE, Operation, Trace, is_nn_relu

_ELEMENTWISE = """
    abs add and atan2 ceil clamp convert_element_type copy cos div eq erf erfc exp expm1 floor
    ge gt integer_pow le log log1p logistic lt max min mul name ne neg not or pow round rsqrt
    select_n sign sin sqrt square stop_gradient sub tanh
""".split()  # noqa: SIM905
# From an operation's parameters, whether it leaves the first axis alone.
_KEEPS_FIRST_AXIS: dict[str, Callable[[dict[str, Any]], bool]] = {
    **dict.fromkeys(("reduce_sum", "reduce_max", "reduce_min"), lambda p: 0 not in p["axes"]),
    **dict.fromkeys(("rev", "squeeze"), lambda p: 0 not in p["dimensions"]),
    **dict.fromkeys(("split", "stack", "unstack"), lambda p: p["axis"] != 0),
    **dict.fromkeys(
        ("reduce_window_max", "reduce_window_sum"),
        lambda p: p["window_dimensions"][0] == 1 and tuple(p["padding"][0]) == (0, 0),
    ),
    "broadcast_in_dim": lambda p: p["broadcast_dimensions"][0] == 0,
    "concatenate": lambda p: p["dimension"] != 0,
    "pad": lambda p: not any(p["padding_config"][0]),
    "reshape": lambda p: p["dimensions"] is None,
    "slice": lambda p: True,  # The axis keeps its length.
    "transpose": lambda p: p["permutation"][0] == 0,
}
_SHAPES = {"broadcast_in_dim": "shape", "reshape": "new_sizes", "slice": "limit_indices"}


def inputs_by_image(trace: Trace, op: Operation, count: int) -> list[bool]:
    """For each input, whether it has a row for each of `count` images, or serves them all.

    It is empty if the operation mixes images, or is a dense layer that is faster on a whole batch.
    """
    name, params, shapes = op.primitive.name, op.params, [x.aval.shape for x in op.invars]
    if sums_images(op, count):
        return [True]
    if not op.outvars or any(value.aval.shape[:1] != (count,) for value in op.outvars):
        return []
    flags = [shape[:1] == (count,) for shape in shapes]
    if name in _ELEMENTWISE or is_nn_relu(op):
        return flags
    if name in (CONVOLUTION, DENSE):
        numbers = params["dimension_numbers"]
        if name == DENSE:
            is_alone = len(shapes[0]) > 2 and 0 not in numbers[0][0] and not numbers[1][0]
        else:
            axes = numbers.lhs_spec[0], numbers.out_spec[0], params["batch_group_count"]
            is_alone = axes == (0, 0, 1)
        return [True, False] if is_alone and op.invars[1] not in trace.varying_inputs(op) else []
    if name == "broadcast_in_dim" and shapes[0][:1] in ((), (1,)):
        return [False]
    return (
        flags if flags[0] and name in _KEEPS_FIRST_AXIS and _KEEPS_FIRST_AXIS[name](params) else []
    )


def sums_images(op: Operation, count: int) -> bool:
    """Whether it is a sum over whole images, which can be made for each and then added up."""
    if op.primitive.name != "reduce_sum" or 0 not in op.params["axes"]:
        return False
    x = op.invars[0].aval
    return x.ndim == 4 and x.shape[0] == count and len(op.params["axes"]) > 2


def params_for_one_image(op: Operation) -> dict[str, Any]:
    """The parameters of such an operation, for a batch of one."""
    # A sharding names the mesh as it is outside one device's loop, and JAX refuses it inside.
    params = op.params | {"sharding": None} if "sharding" in op.params else op.params
    key = _SHAPES.get(op.primitive.name)
    return params | {key: (1, *params[key][1:])} if key else params
