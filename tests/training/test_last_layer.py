import numpy as np
from sklearn.linear_model import LogisticRegression

from mpo_jax.training.last_layer import Layer, fit_layer

RNG = np.random.default_rng(0)
LABELS = np.arange(60) % 3
EMBEDDINGS = RNG.normal(size=(60, 5)) + 2 * np.eye(3, 5)[LABELS]


def test_from_zero_it_is_scikit_learns_logistic_regression():
    weights = RNG.uniform(0.1, 1, 60)
    layer = fit_layer(Layer(np.zeros((5, 3)), None), EMBEDDINGS, np.eye(3)[LABELS], weights, 2.0)
    peer = LogisticRegression(C=1 / (2.5 * 2.0**2), fit_intercept=False, tol=1e-8)
    np.testing.assert_allclose(
        layer.kernel, peer.fit(EMBEDDINGS, LABELS, weights).coef_.T, atol=1e-3
    )
    assert layer.bias is None


def test_a_layer_that_gives_the_targets_stays_as_it_is():
    start = Layer(RNG.normal(size=(5, 3)), RNG.normal(size=3))
    odds = np.exp(EMBEDDINGS @ start.kernel + start.bias)
    layer = fit_layer(start, EMBEDDINGS, odds / odds.sum(1, keepdims=True), np.ones(60), 1.0)
    np.testing.assert_allclose(layer.logits(EMBEDDINGS), np.log(odds), atol=1e-4)
