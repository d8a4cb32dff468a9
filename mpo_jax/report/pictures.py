"""A panorama as a picture or as arrays."""

from pathlib import Path

import numpy as np

from mpo_jax.geometry.panorama import Panorama
from mpo_jax.storage import MARK, replacing, write_arrays


def save_panorama(pano: Panorama, path: Path) -> None:
    """Writes its arrays to an .npz file, or else its depth as a PNG, one pixel for each."""
    if path.suffix.lower() == ".npz":
        write_arrays(path, {name: value for name, value in vars(pano).items() if value is not None})
        return
    from PIL import Image
    from PIL.PngImagePlugin import PngInfo

    about = PngInfo()
    about.add_text("Software", MARK)
    with replacing(path) as partial:
        Image.fromarray(depth_picture(pano.depth)).save(partial, "PNG", pnginfo=about)


def depth_picture(depth: np.ndarray) -> np.ndarray:
    """8-bit grey that grows with the square root of the range, so that near things show too."""
    return np.ceil(255 * np.sqrt(depth, dtype=np.float32)).astype(np.uint8)
