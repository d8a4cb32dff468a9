import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mpo_jax.geometry.augment import augment, distort, flip, shift

IMAGE = np.arange(2 * 5 * 2, dtype=np.float32).reshape(2, 5, 2)


def test_flip_and_shift_act_on_columns():
    np.testing.assert_array_equal(flip(IMAGE), IMAGE[:, [4, 3, 2, 1, 0]])
    np.testing.assert_array_equal(shift(IMAGE, 2), IMAGE[:, [3, 4, 0, 1, 2]])


@given(st.integers(0, 2**31 - 1))
def test_augment_gives_every_flip_and_shift_and_nothing_else(seed):
    made = jax.jit(augment)(jax.random.key(seed), np.stack([IMAGE] * 200))
    possible = {
        np.roll(image, n, 1).tobytes() for image in (IMAGE, IMAGE[:, ::-1]) for n in range(5)
    }
    assert {image.tobytes() for image in np.asarray(made)} == possible


@given(st.integers(0, 2**31 - 1))
def test_distort_keeps_panoramas_valid(seed):
    images = np.zeros((8, 32, 64, 2), np.float32)
    images[:, :6, :, 0], images[:, 12:] = -1, 0.5  # Out of view, then sky, then returns.
    depth, reflectance = np.moveaxis(jax.jit(distort)(jax.random.key(seed), images), -1, 0)
    assert (depth[:, :5] == -1).all()
    assert (depth[:, :11] <= 0).all()
    assert (depth[:, 13:] > 0).mean() > 0.5
    assert ((depth == -1) | (depth == 0) | ((depth >= 0.4) & (depth <= 0.625))).all()
    np.testing.assert_array_equal(reflectance > 0, depth > 0)
    assert len(np.unique(depth.max(axis=(1, 2)))) == 8
