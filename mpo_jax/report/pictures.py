"""A panorama as a picture or as arrays."""

from pathlib import Path

import numpy as np

from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.points import grid
from mpo_jax.storage import MARK, replacing, write_arrays


def save_panorama(pano: Panorama, path: Path) -> None:
    """Writes its arrays to an .npz file, or else its `picture` as a PNG, one pixel for each."""
    if path.suffix.lower() == ".npz":
        arrays = vars(pano) | row_axes(pano)
        write_arrays(path, {name: value for name, value in arrays.items() if value is not None})
        return
    from PIL import Image
    from PIL.PngImagePlugin import PngInfo

    about = PngInfo()
    about.add_text("Software", MARK)
    with replacing(path) as partial:
        Image.fromarray(picture(pano)).save(partial, "PNG", pnginfo=about)


def row_axes(pano: Panorama) -> dict[str, np.ndarray | None]:
    """What its rows stand for: degrees, or the metres of both views from bare points."""
    if pano.overhead is None:
        return {"elevations": pano.elevations}
    return {"heights": grid.row_heights(), "distances": grid.row_distances()}


def picture(pano: Panorama) -> np.ndarray:
    """Its depth in 8-bit grey. From bare points, the highest point of each cell is below that.

    There, black is empty, white is outside the sensor's view, and all else lies well between.
    """
    if pano.overhead is None:
        return depth_picture(pano.depth)
    _, highest, filled = np.moveaxis(pano.overhead.astype(np.float32), -1, 0)
    shades = np.concatenate([np.sqrt(pano.depth), grid.layer_at(highest) / grid.LAYERS])
    greys = np.where(np.concatenate([pano.mask, filled > 0]), 40 + 160 * shades.clip(0, 1), 0)
    observed = np.concatenate([np.asarray(pano.observed), pano.observed_above])
    return np.where(observed, greys, 255).astype(np.uint8)


def depth_picture(depth: np.ndarray) -> np.ndarray:
    """8-bit grey that grows with the square root of the range, so that near things show too."""
    return np.ceil(255 * np.sqrt(depth, dtype=np.float32)).astype(np.uint8)
