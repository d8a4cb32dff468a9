"""The nearest solid along every ray of a panorama.

Each solid is bounded by a rectangle of rows and columns. The rectangles are cut into tiles, a few
neighbouring rays of one row, and all (solid, tile) pairs are intersected in flat passes, from
near to far, so that tiles which are already hidden cost nothing.
"""

import itertools
from typing import NamedTuple

import numpy as np

from mpo_jax.simulation import noise
from mpo_jax.simulation.solids import OPAQUE, Solids, ball_span, box_span

_SHELLS = (6.0, 15.0, 35.0)  # Metres at which the hidden tiles are worked out afresh.
_RAYS_A_PASS = 60_000  # Keeps a pass's arrays in the cache.
_LEAF = 0.06  # Metres; rays closer than this meet the same leaf.
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)), np.float32)


class Bounds(NamedTuple):
    """Per solid: radians of its left and right, top and bottom, and a lower limit on its range."""

    left: np.ndarray
    right: np.ndarray
    top: np.ndarray
    bottom: np.ndarray
    near: np.ndarray


def azimuths(columns: int, count: int | None = None) -> np.ndarray:
    """Radians of the first `count` of a panorama's columns; by default, of all."""
    return (np.pi - (np.arange(count or columns) + 0.5) * 2 * np.pi / columns).astype(np.float32)


def bounds(solids: Solids) -> Bounds:
    """What each solid can cover, seen from the origin."""
    x, y, z = solids.centre
    distance, bearing = np.hypot(x, y), np.arctan2(y, x)
    cos, sin = np.cos(bearing), np.sin(bearing)
    ax, ay, az = solids.axes.swapaxes(0, 1)
    # (3 axes, 3, N), with components away from the origin, to the left and up.
    axes = np.stack([ax * cos + ay * sin, ay * cos - ax * sin, az], axis=1)
    snug = np.eye(3, dtype=np.float32)[..., None] * np.sqrt(np.square(axes).sum(0))
    axes = np.where(solids.rounded, snug, axes)
    away, across = (np.einsum("ck,kn->cn", _CORNERS, axes[:, k]) for k in range(2))
    away += distance

    # A long wall that runs past the origin is only kept away by the gap along its own normal.
    near = away.min(0)
    for along, side, _ in axes[:2]:
        gap = np.abs(side * distance) - np.abs(side * axes[:, 0] - along * axes[:, 1]).sum(0)
        near = np.maximum(near, gap / (np.hypot(along, side) + 1e-9))
    near = np.maximum(near, 0)
    far = np.sqrt((away * away + across * across).max(0))
    turn = np.arctan2(across, away)
    tall = np.abs(axes[:, 2]).sum(0)
    return Bounds(
        left=bearing + np.where(near > 0, turn.max(0), np.pi),
        right=bearing + np.where(near > 0, turn.min(0), -np.pi),
        top=np.arctan2(z + tall, np.where(z + tall > 0, near, far)),
        bottom=np.arctan2(z - tall, np.where(z - tall < 0, near, far)),
        near=np.hypot(near, np.maximum(np.abs(z) - tall, 0)),
    )


def cast_solids(
    solids: Solids, box: Bounds, elevations: np.ndarray, limit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Casts a panorama's rays from the origin.

    Args:
      solids: In the sensor's frame. An opaque one that holds the origin is not seen.
      box: Their `bounds`.
      elevations: (H,) float32 radians, highest first.
      limit: (H, W) float32 metres at which each ray ends anyway.

    Returns:
      (H, W) ranges, and (H, W) indices of the solids hit, -1 where a ray reached its limit.
    """
    rows, columns = limit.shape
    width = int(np.clip(columns // 180, 2, 16))
    tiles = -(-columns // width)
    # The rays of a tile lie along the first axis, so what they share broadcasts at full speed.
    ranges = np.pad(limit, ((0, 0), (0, tiles * width - columns))).reshape(-1, width).T.copy()
    hits = np.full(ranges.shape, -1, np.int32)
    azimuth = azimuths(columns, tiles * width).reshape(tiles, width).T
    headings = np.ascontiguousarray([np.cos(azimuth), np.sin(azimuth)])
    cos_row, sin_row = np.cos(elevations), np.sin(elevations)
    matrix, start = solids.own_frames()
    frames = np.concatenate([matrix.reshape(9, -1), start])
    leaves = np.sqrt(np.square(solids.centre).sum(0) + 1) / np.float32(_LEAF)
    cores = 2 * np.sqrt(np.square(solids.axes).sum(1).min(0))
    lanes = np.arange(width, dtype=np.float32)[:, None]

    def intersect(solid: np.ndarray, row: np.ndarray, tile: np.ndarray) -> None:
        frame = frames.take(solid, axis=1)
        cos, sin = headings.take(tile, axis=2)
        level, rise = cos_row.take(row), sin_row.take(row)
        step = [
            cos * (a * level) + sin * (b * level) + c * rise
            for a, b, c in frame[:9].reshape(3, 3, -1)
        ]
        rounded = solids.rounded[solid[0]]
        if rounded:
            enter, leave = ball_span(frame[9:], step)
        else:
            enter, leave = box_span(frame[9:], step, solids.taper.take(solid, axis=1))
        density = solids.density.take(solid)
        if density.min() < OPAQUE:
            if rounded:  # A crown thins out towards its rim, which makes its outline ragged.
                density = density * np.clip((leave - enter) / cores.take(solid), 0.05, 1)
            scale = leaves.take(solid)
            up = (elevations.take(row) + 2) * scale + solid * 37
            column = lanes + (tile * width).astype(np.float32)
            along = column * (scale * np.float32(2 * np.pi / columns))
            enter += noise.lookup(noise.free_paths(), up, along) / density
        cell = row * tiles + tile
        np.minimum(leave, ranges.take(cell, axis=1), out=leave)
        found = np.flatnonzero((enter < leave) & (enter > 1e-6))
        lane = found // len(solid)
        pair = found - lane * len(solid)
        ray, distance = lane * ranges.shape[1] + cell.take(pair), enter.take(found)
        np.minimum.at(ranges.reshape(-1), ray, distance)
        won = np.flatnonzero(ranges.take(ray) == distance)
        hits.reshape(-1)[ray.take(won)] = solid.take(pair.take(won))

    rectangles = _rectangles(box, elevations, columns, width)
    group = np.searchsorted(_SHELLS, box.near) * 2 + solids.rounded
    group[(rectangles[1] <= 0) | (rectangles[3] <= 0)] = -1
    for number in np.unique(group[group >= 0]):
        solid, row, tile = _pairs(np.flatnonzero(group == number), rectangles, tiles)
        unhidden = np.flatnonzero(box.near.take(solid) < ranges.max(0).take(row * tiles + tile))
        for first in range(0, len(unhidden), _RAYS_A_PASS // width):
            some = unhidden[first : first + _RAYS_A_PASS // width]
            intersect(solid.take(some), row.take(some), tile.take(some))
    return ranges.T.reshape(rows, -1)[:, :columns], hits.T.reshape(rows, -1)[:, :columns]


def _rectangles(box: Bounds, elevations: np.ndarray, columns: int, width: int) -> np.ndarray:
    """(4, N): each solid's first row, number of rows, first tile and number of tiles."""
    margin = 1e-5  # For rounding in the bounds.
    row = np.searchsorted(-elevations, -box.top - margin)
    rows = np.searchsorted(-elevations, -box.bottom + margin) - row
    per_radian = columns / (2 * np.pi)
    first = np.ceil((np.pi - box.left - margin) * per_radian - 0.5).astype(int)
    last = np.floor((np.pi - box.right + margin) * per_radian - 0.5).astype(int)
    tiles = -(-columns // width)
    tile, end = (column // columns * tiles + column % columns // width for column in (first, last))
    return np.stack([row, rows, tile % tiles, np.minimum(end - tile + 1, tiles) * (last >= first)])


def _pairs(
    chosen: np.ndarray, rectangles: np.ndarray, tiles: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The solid, row and tile of every tile in the chosen solids' rectangles."""
    row, rows, tile, count = rectangles.take(chosen, axis=1)
    count = count.repeat(rows)
    tile = _runs(tile.repeat(rows), count)
    tile -= (tile >= tiles) * tiles
    return chosen.repeat(rows).repeat(count), _runs(row, rows).repeat(count), tile


def _runs(first: np.ndarray, count: np.ndarray) -> np.ndarray:
    """`arange(first[i], first[i] + count[i])` for every i, joined."""
    return np.arange(count.sum()) + (first + count - count.cumsum()).repeat(count)
