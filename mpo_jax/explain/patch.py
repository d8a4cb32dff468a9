"""The square that hides a part of a panorama, and where it goes."""

import dataclasses

import numpy as np

from mpo_jax.errors import InputError, check_at_least


@dataclasses.dataclass(frozen=True)
class Patch:
    """The defaults are those of Nakashima et al. (2017), section IV-D.

    Attributes:
      size: Its side in pixels.
      stride: The pixels between two of its places.
      wrap: Whether it also goes over the right edge, and comes back in on the left.
      views: How many images lie one over the other in the input. It never hides parts of two.
    """

    size: int = 8
    stride: int = 1
    wrap: bool = False
    views: int = 1

    def __post_init__(self) -> None:
        for name, value in (("patch", self.size), ("stride", self.stride)):
            if not isinstance(value, int | np.integer):
                raise InputError(f"{name} must be a whole number of pixels, not {value!r}")
            check_at_least(name, value, 1)

    def __str__(self) -> str:
        text = f"{self.size} x {self.size} patch, stride {self.stride}"
        return f"{text}, wrapped" if self.wrap else text

    def count(self, shape: tuple[int, ...]) -> int:
        """How many places it has on an image of this shape."""
        tops, lefts = self.places(shape)
        return len(tops) * len(lefts)

    def places(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The rows of its top edge and the columns of its left edge, on an image of this shape."""
        rows, columns = shape[0] // self.views, shape[1]
        if self.size > min(rows, columns):
            raise InputError(
                f"a patch of {self.size} pixels does not fit a panorama of {rows} x {columns}"
            )
        end = columns if self.wrap else columns - self.size + 1
        tops = np.arange(0, rows - self.size + 1, self.stride)
        return (rows * np.arange(self.views)[:, None] + tops).ravel(), np.arange(
            0, end, self.stride
        )

    def spread(self, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """(rows, columns): each pixel's mean of the values of the places that hide it.

        This aligns an occlusion map with its panorama. A pixel that is never hidden gets NaN.
        """
        tops, lefts = self.places(shape)
        below = np.arange(shape[0])[:, None] - tops
        beside = (np.arange(shape[1])[:, None] - lefts) % shape[1]
        in_rows = ((below >= 0) & (below < self.size)).astype(np.float32)
        in_columns = (beside < self.size).astype(np.float32)
        with np.errstate(invalid="ignore"):
            return in_rows @ values @ in_columns.T / np.outer(in_rows.sum(1), in_columns.sum(1))
