"""Fits a network's last layer to a few embeddings, without forgetting what it knew."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

_RIDGE = 2.5  # On a change of the kernel, for embeddings with a spread of 1.
_BIAS_SCALE = 10.0  # The ridge holds a bias as it would the weight of a feature of this size.
_ITERATIONS = 100


class Layer(NamedTuple):
    """A (D, K) kernel, and a (K,) bias if it has one."""

    kernel: np.ndarray
    bias: np.ndarray | None

    def logits(self, embeddings: np.ndarray) -> np.ndarray:
        """(N, K) for (N, D)."""
        return embeddings @ self.kernel + (0 if self.bias is None else self.bias)

    def mixed(self, shares: np.ndarray) -> "Layer":
        """The layer whose L logits are these (K, L) combinations of this one's."""
        shares = shares.astype(self.kernel.dtype)
        return Layer(self.kernel @ shares, None if self.bias is None else self.bias @ shares)


def fit_layer(
    start: Layer, embeddings: np.ndarray, targets: np.ndarray, weights: np.ndarray, spread: float
) -> Layer:
    """Logistic regression with a ridge penalty on the distance from `start`.

    Args:
      start: The layer to stay close to.
      embeddings: (N, D).
      targets: (N, K) probabilities.
      weights: (N,) of each one's cross-entropy.
      spread: The usual deviation of one feature within a category.
    """
    has_bias, count = start.bias is not None, targets.shape[1]
    middle = np.average(embeddings, 0, weights) if has_bias else np.zeros(embeddings.shape[1])
    constant = np.full(len(embeddings), _BIAS_SCALE if has_bias else 0)
    features = np.column_stack([(embeddings - middle) / spread, constant]).astype(np.float32)
    before = start.logits(embeddings)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        change = flat.reshape(-1, count)
        logs = log_softmax(before + features @ np.float32(change), axis=1)
        losses = -(targets * logs).sum(axis=1)
        gradient = features.T @ np.float32(weights[:, None] * (np.exp(logs) - targets))
        return weights @ losses + _RIDGE / 2 * flat @ flat, (gradient + _RIDGE * change).ravel()

    unchanged, options = np.zeros(features.shape[1] * count), {"maxiter": _ITERATIONS}
    found = minimize(loss_and_gradient, unchanged, jac=True, method="L-BFGS-B", options=options)
    change = found.x.reshape(-1, count)
    kernel, bias = change[:-1] / spread, _BIAS_SCALE * change[-1]
    return Layer(start.kernel + kernel, start.bias + bias - middle @ kernel if has_bias else None)
