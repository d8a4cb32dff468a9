"""Fills the templates. Everything that they print is escaped."""

import base64
import io
from typing import Any

import numpy as np

from mpo_jax import __version__
from mpo_jax.explain.ticks import DISTANCES, HEIGHTS
from mpo_jax.progress import counted
from mpo_jax.report.colours import colour

# Colour scales, as their darkest, middle and brightest colours.
SCALES = {
    "depth": ("#000000", "#8c9aa6", "#ffffff"),
    "views": ("#000000", "#3f9bc0", "#ffffff"),
    "reflectance": ("#000000", "#9a9a9a", "#ffffff"),
    "occlusion": ("#1d1147", "#c53c68", "#fdf09a"),
    "nearness": ("#0b1020", "#3d7fb0", "#fff3c4"),
    "height": ("#0b1020", "#2fa39b", "#fff3c4"),
    "guided": ("#06141f", "#1f9e9a", "#f2ffe0"),
}


def render(template: str, simulated: bool = False, **values: Any) -> str:
    """A page that needs no other file. One about simulated scans gets a banner."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mpo_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"colour": colour, "png": png, "counted": counted, "points": points}
    environment.globals |= {"version": __version__, "scales": SCALES, "zip": zip}
    environment.globals["view_ticks"] = {"height": HEIGHTS, "distance": DISTANCES}
    return environment.get_template(template).render(values, simulated=simulated)


def png(picture: np.ndarray, scale: str) -> str:
    """The data URI of a (rows, columns) uint8 picture in one of `SCALES`."""
    from PIL import Image, ImageOps

    dark, middle, bright = SCALES[scale]
    ramp = Image.fromarray(np.linspace(0, 255, 64).astype(np.uint8)[None])
    # 64 levels look the same as 256, in a much smaller file.
    image = Image.fromarray(picture // 4)
    image.putpalette(ImageOps.colorize(ramp, dark, bright, middle).tobytes())
    image.save(file := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def points(difference: float) -> str:
    """A signed difference, with a true minus sign."""
    return f"{difference:+z.2f}".replace("-", "\N{MINUS SIGN}")
