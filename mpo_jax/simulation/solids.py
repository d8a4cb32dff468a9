"""The two shapes that places are built from, and where a ray passes through them."""

from typing import NamedTuple

import numpy as np

OPAQUE = np.inf
_TINY = np.float32(1e-12)


class Solids(NamedTuple):
    """Boxes and ellipsoids. The last axis of every array runs over the N solids.

    In its own coordinates each solid fills the cube from -1 to 1, or the ball inside it.

    Attributes:
      centre: (3, N) metres.
      axes: (3, 3, N); `axes[k]` is the k-th half axis as a vector. They are at right angles.
      rounded: (N,) True for an ellipsoid.
      taper: (2, N), the share of a box's length and width that is gone at its top.
      density: (N,) hits per metre of a ray inside it: foliage, fences; `OPAQUE` for the rest.
      material: (N,) values of `Material`.
      tint: (N,) factor on the material's albedo.
      windows: (3, N) metres between windows along a wall and up it, and the share of each
        of those distances that is glass; a share of 0 for no windows.
    """

    centre: np.ndarray
    axes: np.ndarray
    rounded: np.ndarray
    taper: np.ndarray
    density: np.ndarray
    material: np.ndarray
    tint: np.ndarray
    windows: np.ndarray

    def select(self, chosen: np.ndarray) -> "Solids":
        """The solids at those indices."""
        return Solids(*(field.take(chosen, axis=-1) for field in self))

    def joined(self, other: "Solids") -> "Solids":
        """These solids, then the others."""
        return Solids(*(np.concatenate(pair, axis=-1) for pair in zip(self, other, strict=True)))

    def seen_from(self, origin: np.ndarray, rotation: np.ndarray) -> "Solids":
        """The same solids in the frame at `origin` whose axes are the columns of `rotation`."""
        return self._replace(
            centre=np.einsum("ij,in->jn", rotation, self.centre - origin[:, None]),
            axes=np.einsum("ij,kin->kjn", rotation, self.axes),
        )

    def own_frames(self) -> tuple[np.ndarray, np.ndarray]:
        """Matrices (3, 3, N) into each solid's coordinates, and the origin (3, N) in them."""
        matrix = self.axes / np.square(self.axes).sum(1, keepdims=True)
        return matrix, -(matrix * self.centre).sum(1)


def box_span(
    start: np.ndarray, step: list[np.ndarray], taper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The t >= 0 at which `start + t * step` enters and leaves a tapered unit box.

    A ray misses unless it enters before it leaves. `start` (3, N) and `taper` (2, N) broadcast
    against the three components of `step`.
    """
    faces = [(step[2], 1 - start[2]), (-step[2], 1 + start[2])]
    for k in range(2):
        slant = taper[k] / 2
        rise, room = slant * step[2], 1 - slant * (1 + start[2])
        faces += [(rise + step[k], room - start[k]), (rise - step[k], room + start[k])]
    # Working with 1 / t needs no branch on the ray: the start alone says whether a face can
    # only be entered (the gap is negative) or only be left.
    front, back = np.full_like(step[0], 1 / _TINY), np.full_like(step[0], _TINY)
    for approach, gap in faces:
        inverse = approach * (1 / (gap + _TINY))
        inside = (gap >= 0) * (2 / _TINY)
        np.minimum(front, inverse + inside, out=front)
        np.maximum(back, inverse + (inside - 2 / _TINY), out=back)
    return 1 / np.maximum(front, _TINY), 1 / back


def ball_span(start: np.ndarray, step: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """As `box_span`, for the unit ball."""
    x, y, z = step
    inverse = 1 / (x * x + y * y + z * z)
    middle = (x * -start[0] - y * start[1] - z * start[2]) * inverse
    # Going through the closest point keeps thin, far trunks exact in float32, which the usual
    # discriminant does not.
    inside = 1 - sum(np.square(start[k] + middle * step[k]) for k in range(3))
    half = np.sqrt(np.maximum(inside, 0) * inverse)
    return np.maximum(middle - half, 0), middle + half
