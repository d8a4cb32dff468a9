"""A small network that ignores the heading and carries over to other sensors."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from mpo_jax.models.layers import conv


class PanoFeatures(nn.Module):
    """(N, H, W, C) panoramas to (N, 4 to 7, W / 8, 2 x width) maps. `Pano` has the attributes."""

    elevations: tuple[float, ...]
    max_range: float
    without: frozenset[str]
    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        depth, planes = x[..., 0], list(jnp.unstack(jnp.sqrt(x[..., 1:] + 1e-3), axis=-1))
        if "masks" not in self.without:
            planes += [depth > 0, depth >= 0]
        if "geometry" in self.without:
            planes.append(jnp.maximum(depth, 0))
        else:
            planes += surface_planes(depth * self.max_range, np.radians(self.elevations))
        x = halve_columns(halve_columns(jnp.stack(planes, axis=-1, dtype=jnp.float32)))
        while x.shape[1] >= 64:
            x = halve_rows(x)
        wrap = "wrap" not in self.without
        x = nn.relu(conv(jnp.concatenate(_row_pairs(x), axis=-1), self.width, wrap))
        x = nn.relu(conv(halve_columns(halve_rows(x)), 2 * self.width, wrap))
        x = nn.relu(conv(halve_rows(x), 2 * self.width, wrap))
        return nn.relu(conv(x, 2 * self.width, wrap))


class Pano(nn.Module):
    """(N, H, W, C) panoramas to (N, categories) logits.

    The first channel is depth, with 0 for no return and -1 outside the sensor's view.

    Attributes:
      categories: How many there are.
      elevations: The degrees of each row.
      max_range: The metres that a depth of 1 stands for.
      without: The ideas to leave out: "geometry", "masks", "wrap" or "pooling".
      dropout: The share of the last layer's inputs that each training step drops.
      width: The channels of the first convolution. The others have twice as many.
    """

    categories: int
    elevations: tuple[float, ...]
    max_range: float
    without: frozenset[str] = frozenset()
    dropout: float = 0.2
    width: int = 32

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        settings = self.elevations, self.max_range, self.without, self.width
        x = PanoFeatures(*settings, name="features")(x)
        if "pooling" not in self.without:
            x = jnp.concatenate([x.mean(axis=2), x.max(axis=2)], axis=-1)
        x = nn.Dropout(self.dropout, deterministic=not train)(x.reshape(len(x), -1))
        return nn.Dense(self.categories, name="scores")(x)


def surface_planes(metres: jax.Array, elevations: np.ndarray) -> list[jax.Array]:
    """What depends on the place more than on the sensor, each about -1 to 1 and 0 for no return.

    These are the log range, the height above the ground on a fine and a coarse scale, how upright
    the surface is, and how rough it is along the row.

    Args:
      metres: (N, H, W) ranges; 0 or less for no return.
      elevations: (H,) radians.
    """
    hit = metres > 0
    metres = jnp.maximum(metres, 0.1)
    z, flat = metres * np.sin(elevations)[:, None], metres * np.cos(elevations)[:, None]
    log_range = jnp.log(metres)

    # Most columns' lowest return is on the ground, and one far down a slope counts for little.
    lowest = jnp.where(hit, z, 0).min(axis=1, keepdims=True)
    weights = (lowest < 0) * jnp.exp(-0.5 * jnp.abs(lowest))
    ground = (weights * lowest).sum(2, keepdims=True) / (weights.sum(2, keepdims=True) + 1e-3)
    height = z - ground

    rise, run = jnp.abs(z - _below(z)), jnp.abs(flat - _below(flat))
    upright = _below(hit) * (2 * rise / (rise + run + 1e-3) - 1)

    left, right = (jnp.roll(log_range, side, axis=2) for side in (1, -1))
    between_hits = jnp.roll(hit, 1, axis=2) & jnp.roll(hit, -1, axis=2)
    rough = between_hits * jnp.tanh(10 * jnp.abs(left + right - 2 * log_range))

    planes = (log_range / 1.5 - 1.5, jnp.tanh(height / 1.5), jnp.tanh(height / 6), upright, rough)
    return [hit * plane for plane in planes]


def halve_columns(x: jax.Array) -> jax.Array:
    """Blurs with 1 3 3 1 round the circle first, so that a small turn changes the result little."""
    n, rows, columns, channels = x.shape
    pairs = x[:, :, : columns // 2 * 2].reshape(n, rows, -1, 2, channels)
    even, odd = pairs[:, :, :, 0], pairs[:, :, :, 1]
    return (3 * (even + odd) + jnp.roll(odd, 1, axis=2) + jnp.roll(even, -1, axis=2)) / 8


def halve_rows(x: jax.Array) -> jax.Array:
    """The mean of each pair of rows."""
    return jnp.add(*_row_pairs(x)) / 2


def _row_pairs(x: jax.Array) -> list[jax.Array]:
    pairs = x[:, : x.shape[1] // 2 * 2].reshape(len(x), -1, 2, *x.shape[2:])
    return [pairs[:, :, 0], pairs[:, :, 1]]


def _below(image: jax.Array) -> jax.Array:
    return jnp.concatenate([image[:, 1:], jnp.zeros_like(image[:, :1])], axis=1)
