import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mpo_jax.errors import InputError

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

from mpo_jax.inference.onnx_graph import IR_VERSION, OPSET, to_graph  # noqa: E402

SHAPE = (3, 4, 5)
WEIGHTS = np.arange(24, dtype=np.float32).reshape(4, 2, 3) / 10
FUNCTIONS = {
    "a scalar of each example": lambda x: x / x.max() - x.min(),
    "comparisons": lambda x: jnp.where((x > 0.5) | (x != x[0]) & ~(x <= 0.1), x, -1.0),
    "functions": lambda x: jax.nn.sigmoid(x) + jnp.log1p(x) * jax.lax.rsqrt(x + 1) - x**3,
    "padding": lambda x: jnp.pad(
        jnp.pad(x, 1, "wrap"), ((0, 1), (2, 0), (0, 0)), constant_values=2
    ),
    "indexing": lambda x: x[:, np.array([3, 0, 0]), ::2].transpose(2, 0, 1),
    "joining": lambda x: jnp.concatenate([*jnp.split(x, [1], 1)[::-1], jnp.ones(SHAPE)], 1),
    "stacking": lambda x: jnp.stack([*jnp.unstack(x, axis=1), jnp.zeros((3, 5))], -1),
    "an empty axis": lambda x: jnp.stack([x[..., 0], *jnp.unstack(x[..., 5:] + 1, axis=-1)]),
    "products": lambda x: jnp.einsum("abc,bda->cad", x, WEIGHTS) + jnp.einsum("abc,abc", x, x),
    "a batch of its own": lambda x: jax.lax.conv(x, WEIGHTS.reshape(2, 4, 3), (2,), [(2, 1)]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_graph_equals_its_function_on_each_example(name):
    graph = to_graph(lambda x: {"y": FUNCTIONS[name](x)}, "x", SHAPE)
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    # The batch is as long as the last axis, so that the two could be mistaken.
    batch = np.random.default_rng(0).random((5, *SHAPE), np.float32)
    (found,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": batch})
    np.testing.assert_allclose(found, jax.jit(jax.vmap(FUNCTIONS[name]))(batch), 1e-5, 1e-5)


def test_an_unknown_primitive_is_named():
    with pytest.raises(InputError, match="uses sort"):
        to_graph(lambda x: {"y": jnp.sort(x)}, "x", SHAPE)
