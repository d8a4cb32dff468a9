import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mpo_jax.errors import InputError
from mpo_jax.geometry.angles import atan2
from tests.networks import USERS_NETWORKS, random_weights

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

from mpo_jax.inference.onnx.translate import to_onnx  # noqa: E402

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
    "activations": lambda x: (
        sum(
            getattr(nn, name)(4 * x - 2)
            for name in (
                "gelu",
                "elu",
                "selu",
                "silu",
                "softplus",
                "leaky_relu",
                "relu6",
                "hard_swish",
            )
        )
        + nn.gelu(4 * x - 2, approximate=False)
    ),
    "flips and tiles": lambda x: jnp.tile(jnp.pad(x, 2, "reflect")[::-1, :, ::-1], (1, 2, 1)),
    "a slice": lambda x: jax.lax.dynamic_slice(x, (1, 3, 0), (2, 2, 3)),
    "pooling": lambda x: (
        nn.max_pool(x - 1, (3,), (2,), "SAME")
        + nn.avg_pool(x, (3,), (2,), "SAME")
        + nn.avg_pool(x, (3,), (2,), "SAME", count_include_pad=False)
    ),
    "a transposed convolution": lambda x: jax.lax.conv_transpose(
        x, WEIGHTS.reshape(2, 4, 3), (3,), "SAME", dimension_numbers=("NCH", "OIH", "NCH")
    ),
    "gaps beyond the kernel": lambda x: jax.lax.conv_transpose(
        x[..., :4], WEIGHTS.reshape(2, 4, 3), (4,), "VALID"
    ),
    "clips": lambda x: jnp.clip(x, 0.2, 0.7) / 3 + jnp.minimum(0.4, jnp.maximum(x, x[:1])) ** 2,
    "thresholds": lambda x: jnp.where(x < 0.5, x, 0) + jnp.where(jnp.less(0.3, x), x, 0) * 2,
    "the first axis": lambda x: (y := x[1:]).max(0) + 2 * y.min(0) + y.sum(0) + x.max(0),
    "angles": lambda x: atan2(jnp.floor(4 * x - 2), jnp.floor(4 * x[::-1] - 2)) + nn.soft_sign(x),
    "a loop": lambda x: sum(
        jax.lax.scan(
            lambda a, b: (a * b[0] + x[0] * b[1], a), x[1], (x, WEIGHTS[0, 0]), reverse=True
        )
    ),
    "resizing": lambda x: jax.image.resize(x, (3, 8, 3), "bilinear"),
}


def assert_translates(function, shape):
    model = to_onnx(lambda x: {"y": function(x)}, "x", shape)
    onnx.checker.check_model(model, full_check=True)
    # What TensorRT 8.5 reads.
    assert [opset.version for opset in model.opset_import] == [17]
    assert all(len(node.input) == 1 for node in model.graph.node if node.op_type == "ReduceMax")
    assert not any(node.attribute for node in model.graph.node if node.op_type == "Pad")
    # The batch is as long as the last axis, so that the two could be mistaken.
    batch = np.random.default_rng(0).random((shape[-1], *shape), np.float32)
    (found,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": batch})
    with jax.default_matmul_precision("highest"):
        expected = jax.jit(jax.vmap(function))(batch)
    np.testing.assert_allclose(found, expected, 1e-5, 1e-5)

    model = to_onnx(lambda x: {"y": function(x.max(axis=0))}, "x", ("N", *shape))
    onnx.checker.check_model(model, full_check=True)
    (found,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": batch[:1]})
    np.testing.assert_allclose(found, expected[0], 1e-5, 1e-5)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_graph_equals_its_function_on_each_example(name):
    assert_translates(FUNCTIONS[name], SHAPE)


@pytest.mark.parametrize("kind", USERS_NETWORKS)
def test_a_users_network_translates(kind):
    variables = random_weights(kind(3), (8, 20, 2))
    assert_translates(lambda x: kind(3).apply(variables, x[None], False)[0], (8, 20, 2))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (jnp.sort, "uses JAX's sort"),
        (lambda x: jax.lax.while_loop(lambda y: y.max() > 1, jnp.sin, x), "uses JAX's while"),
        (lambda x: x[x[0, 0, 0].astype(int)], "an index that depends on its input"),
        (lambda x: x.astype("bfloat16"), "bfloat16"),
    ],
)
def test_what_cannot_be_translated_is_named(function, cause):
    with pytest.raises(InputError, match=cause):
        to_onnx(lambda x: {"y": function(x)}, "x", SHAPE)
