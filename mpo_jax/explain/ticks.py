"""Where round metres lie among the rows of the two views from bare points."""

import numpy as np

from mpo_jax.geometry.points import grid

Ticks = dict[str, float]  # Each label's row. The middle of the top row is 0.

HEIGHTS: Ticks = {f"{m} m": grid.LAYERS - 0.5 - grid.layer_at(np.array(m)) for m in (0, 2, 5, 15)}
DISTANCES: Ticks = {f"{m} m": grid.RINGS - 0.5 - grid.ring_at(m) for m in (2, 8, 20, 50)}
