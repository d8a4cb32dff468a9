"""What an exported file says of itself."""

from typing import Any

from mpo_jax.geometry.panorama import OVERHEAD_SCALE
from mpo_jax.geometry.points import grid
from mpo_jax.inference.model import Model

FORMAT = 1

_AZIMUTHS = "180 - (column + 0.5) * 360 / columns degrees; x forward, y left, z up"
_CHANNELS = {
    "depth": "range / max_range, clipped at 1; 0 for no return",
    "marked_depth": "range / max_range, clipped at 1; 0 for no return; -1 outside the view",
    "reflectance": "intensity / its full scale, in 0..1; 0 for no return",
}
_FROM_THE_SIDE = {
    "depth": "the nearest point's distance along the ground / max_range; 0 for no return",
    "mask": "1 for a return, else 0",
    "observed": "0 above the highest point and in wide gaps of azimuth, else 1",
}
_FROM_ABOVE = {
    "lowest": f"metres above ground of the lowest voxel's nearest point / {OVERHEAD_SCALE}, or 0",
    "highest": "the same for the highest voxel",
    "filled": f"how many of the side's rows hold a point of this cell / {OVERHEAD_SCALE}",
}


def metadata(model: Model, source: str) -> dict[str, Any]:
    """JSON values by key, for the graph whose input is named `source`."""
    on_beams = model.view.projection == "beams"
    if source == "points":
        steps = {"points": "x, y, z in metres, any order; rows of NaN or of zeros are no returns"}
    else:
        steps = _beams(model) if on_beams else _both_views(model)
    return {
        "format": FORMAT,
        "model": model.settings.name,
        "categories": model.categories,
        "simulated": model.simulated,
        "preprocessing": {**steps, "view": model.view.to_dict()},
    } | ({"coverage": model.coverage.to_dict()} if on_beams else {})


def _beams(model: Model) -> dict[str, Any]:
    return {
        "shape": model.view.shape,
        "channels": {name: _CHANNELS[name] for name in model.network.channels},
        "max_range": model.view.range_scale,
        "row_elevations": model.view.row_elevations(),
        "column_azimuths": _AZIMUTHS,
    }


def _both_views(model: Model) -> dict[str, Any]:
    side, above = [0, grid.LAYERS], [grid.LAYERS, grid.LAYERS + grid.RINGS]
    return {
        "shape": model.view.input_shape(model.channels)[:2],
        "made_by": "model.project(points).both_views, which first levels the cloud on its ground",
        "side": {"rows": side, "channels": _FROM_THE_SIDE, "heights": grid.row_heights().tolist()},
        "above": {
            "rows": above,
            "channels": _FROM_ABOVE,
            "distances": grid.row_distances().tolist(),
        },
        "max_range": model.view.range_scale,
        "column_azimuths": _AZIMUTHS,
    }
