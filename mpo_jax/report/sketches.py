"""Two small pictures of a sweep, drawn from its points alone, whatever the model makes of them."""

import math
from typing import NamedTuple

import numpy as np

from mpo_jax.arrays import quantiles, spread
from mpo_jax.geometry.mount import Mount
from mpo_jax.report.html import png

_POINTS = 40_000
_ROWS, _COLUMNS = 48, 480
_DEPTH = 50  # The far end of the panorama's scale, over the near one.
_SIDE = 240
_REACHES = (10, 20, 40)  # Metres from the sensor to the edge of the view from above.
_TALL = 5.0  # Metres above the ground at the end of its scale.


class Sketch(NamedTuple):
    """The data URIs of a sweep's panorama and its view from above, and how far that reaches."""

    panorama: str
    overhead: str
    reach: int


def sketch(xyz: np.ndarray, mount: Mount) -> Sketch | None:
    """Draws (N, 3) points, if there are any."""
    if not len(xyz):
        return None
    points = mount.level(mount.centre(spread(xyz, _POINTS)))
    above, reach = overhead(points)
    return Sketch(png(panorama(points, 2 * reach), "nearness"), png(above, "height"), reach)


def panorama(xyz: np.ndarray, far: float) -> np.ndarray:
    """(rows, columns) uint8: darker out to `far` metres, and 0 for no return. Ahead is central."""
    x, y, z = xyz.T
    flat = np.sqrt(x * x + y * y)
    degrees = np.degrees(np.arctan2(z, flat))
    low, high = quantiles(degrees[::16], 0.01, 0.995)
    # Round limits, with some sky, keep the horizon still from one sweep to the next.
    low, high = 5 * math.floor(min(low, -5) / 5), 5 * math.ceil(max(high, 5) / 5)
    rows = ((high - degrees) * (_ROWS / (high - low))).clip(0, _ROWS - 1).astype(np.intp)
    columns = ((0.5 - np.arctan2(y, x) / math.tau) * _COLUMNS).astype(np.intp) % _COLUMNS
    metres = np.sqrt(flat * flat + z * z).clip(far / _DEPTH, far)
    nearness = np.log(far / metres) / math.log(_DEPTH)
    picture = _brightest(rows, columns, _shades(nearness, 28), (_ROWS, _COLUMNS))
    return _bridged(_bridged(picture.T, 2).T, 4)


def overhead(xyz: np.ndarray) -> tuple[np.ndarray, int]:
    """(side, side) uint8, in which bright is high and ahead is up, and the metres to its edge."""
    x, y, z = xyz.T
    distance = np.maximum(abs(x), abs(y))
    median, most = quantiles(distance[::16], 0.5, 0.85)
    reach = next((metres for metres in _REACHES if most < 0.7 * metres), _REACHES[-1])
    heights = z - quantiles(z[::16][distance[::16] <= median], 0.1)[0]
    # A ceiling or a canopy would hide the place. What stands under it shows all the same.
    shown = np.flatnonzero((distance < reach) & (heights < _TALL))
    rows, columns = (((reach - a[shown]) * (_SIDE / 2.001 / reach)).astype(np.intp) for a in (x, y))
    shades = _shades(np.sqrt(heights[shown].clip(0) / _TALL), 7)
    return _brightest(rows, columns, shades, (_SIDE, _SIDE)), reach


def _shades(values: np.ndarray, count: int) -> np.ndarray:
    """Values of 0..1 as a few shades, which pack well, and of which none is taken for empty."""
    return (48 + np.rint(values * (count - 1)) * (207 / (count - 1))).astype(np.uint8)


def _brightest(
    rows: np.ndarray, columns: np.ndarray, shades: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    picture = np.zeros(math.prod(shape), np.uint8)
    np.maximum.at(picture, rows * shape[1] + columns, shades)
    return picture.reshape(shape)


def _bridged(picture: np.ndarray, rows: int) -> np.ndarray:
    """Fills the gaps between beams: empty pixels with a return within `rows` above and below."""
    down, up = picture.copy(), picture.copy()
    for _ in range(rows):
        down[1:] += down[:-1] * (down[1:] == 0)
        up[:-1] += up[1:] * (up[:-1] == 0)
    return np.minimum(down, up)
