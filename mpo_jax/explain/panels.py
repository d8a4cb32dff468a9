"""The parts of a figure of maps: strips with their axes and colours, and the points from above."""

from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import FuncNorm, ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import LogLocator, MaxNLocator

from mpo_jax.explain.ticks import Ticks
from mpo_jax.geometry.panorama import Panorama

INK, FAINT, _NIGHT, _UNSEEN = "#1c2430", "#5f6b7a", "#10131a", "#c9ced6"
TOP, ROW, STRIP = 0.98, 1.2, 0.88  # Inches.

_AZIMUTHS = {180: "180° behind", 90: "90° left", 0: "0° ahead", -90: "-90° right", -180: "-180°"}


def add_axes(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Places in inches from the top left keep rows aligned, and need no layout pass."""
    across, down = figure.get_size_inches()
    return figure.add_axes(
        (left / across, 1 - (top + height) / down, width / across, height / down)
    )


def strip(
    figure: Figure,
    span: tuple[float, float],
    rows: Ticks,
    row: int,
    image: np.ndarray,
    colours: Mapping[str, Any],
    title: str,
    unit: str,
) -> Colorbar:
    """One (H, W) image with its axes and a colour bar. `span` is its left edge and width."""
    (left, width), top = span, TOP + row * ROW
    axes = add_axes(figure, left, top, width, STRIP)
    axes.set_facecolor(_NIGHT)
    extent = (180, -180, len(image) - 0.5, -0.5)
    shown = axes.imshow(image, extent=extent, aspect="auto", interpolation="nearest", **colours)
    axes.set_title(title, loc="left", weight="bold")
    axes.set_title(unit, loc="right", color=FAINT, size=8.5)
    axes.set_xticks(list(_AZIMUTHS), [])
    axes.set_yticks(list(rows.values()), list(rows))
    cax = add_axes(figure, left + width + 0.07, top, 0.09, STRIP)
    ticks: Any = MaxNLocator(3)
    if isinstance(shown.norm, LogNorm):
        low, high = shown.get_clim()
        ticks = LogLocator(subs=(1, 3) if high < 200 * low else (1,), numticks=9)
    elif isinstance(shown.norm, FuncNorm):
        ticks = [0, 1, 3, 10]
    bar = figure.colorbar(shown, cax, ticks=ticks, format="%.3g")
    bar.minorticks_off()
    return bar


def angles(elevations: np.ndarray) -> Ticks:
    """The rows need not be evenly spaced, so round angles are looked up among them."""
    degrees = np.array(MaxNLocator(5, steps=[1, 2, 3, 5]).tick_values(*elevations[[-1, 0]]))
    degrees = degrees[(degrees >= elevations[-1]) & (degrees <= elevations[0])]
    at = np.interp(-degrees, -elevations, np.arange(len(elevations)))
    return {f"{angle + 0:g}°": row for angle, row in zip(degrees, at, strict=True)}


def label_azimuths(figure: Figure) -> None:
    """Under the lowest strip of each column."""
    lowest = {axes.get_position().x0: axes for axes in figure.axes if axes.images}
    for axes in lowest.values():
        axes.set_xticklabels(_AZIMUTHS.values())


def mark_unseen(bar: Colorbar, observed: np.ndarray | None) -> None:
    """Covers what the sensor could not see in that bar's strip, which says nothing of the place."""
    if observed is None or observed.all():
        return
    image: Any = bar.mappable
    unseen, layout = np.ma.masked_array(observed, observed), {"extent": image.get_extent()}
    grey = ListedColormap([_UNSEEN])
    image.axes.imshow(unseen, grey, aspect="auto", interpolation="nearest", **layout)
    unit = f"{image.axes.get_title('right')}, grey is outside the view"
    image.axes.set_title(unit, loc="right", color=FAINT, size=8.5)


def birds_eye(axes: Axes, xyz: np.ndarray, values: np.ndarray, colours: Mapping[str, Any]) -> None:
    """The points from above, with ahead at the top and the most important drawn last."""
    order = np.argsort(values)[: np.isfinite(values).sum()]
    ahead, left = xyz[order, 0], xyz[order, 1]
    reach = max(2.0, 1.1 * np.quantile(np.append(np.maximum(abs(ahead), abs(left)), [0]), 0.95))
    size = np.clip(60_000 / (len(order) + 1), 1.5, 6)
    axes.scatter(left, ahead, size, values[order], linewidths=0, rasterized=True, **colours)
    box = {"facecolor": _NIGHT, "alpha": 0.7, "linewidth": 0, "pad": 1.5}
    radii = np.array(MaxNLocator(4, steps=[1, 2, 5]).tick_values(0, reach)[1:])
    for radius in radii[radii < 0.9 * reach]:
        axes.add_artist(Circle((0, 0), radius, fill=False, color="white", alpha=0.22, lw=0.6))
        axes.text(0, -radius, f"{radius:g} m", color="white", ha="center", va="center", bbox=box)
    axes.plot(0, 0, "^", color="white", markersize=6)
    axes.set(xlim=(reach, -reach), ylim=(-reach, reach), xticks=[], yticks=[], facecolor=_NIGHT)
    axes.set_title("Occlusion on the points", loc="left", weight="bold")
    axes.set_title("the rim has each direction's peak", loc="right", color=FAINT, size=8.5)


def rim(axes: Axes, columns: np.ndarray, colours: Mapping[str, Any]) -> None:
    """Each column's value on a ring, since sky and water matter too and leave no points."""
    angles = np.linspace(np.pi, -np.pi, len(columns) + 1)
    radii = axes.get_ylim()[1] * np.array([[0.955], [0.98]])
    axes.pcolormesh(
        radii * np.sin(angles), radii * np.cos(angles), columns[None], rasterized=True, **colours
    )


def importance_colours(importance: np.ndarray) -> dict[str, Any]:
    """Yellow speaks for the category and purple against it. No effect is always the same blue."""
    limit = max(_finite(abs(importance)).max(), 1e-3)  # Less would be rounding error.
    shades = np.interp(np.linspace(-1, 1, 511), [-1, 0, 1], [0, 0.27, 1])
    colours = ListedColormap(matplotlib.colormaps["viridis"](shades))
    return {"cmap": colours, "norm": Normalize(-limit, limit)}


def ranges(pano: Panorama) -> tuple[np.ndarray, dict[str, Any]]:
    """Metres, coloured by their logarithm so that near things stand apart too."""
    metres = np.where(pano.mask, pano.depth * pano.max_range, np.nan)
    near = np.quantile(np.append(metres[pano.mask], [pano.max_range]), 0.01)
    norm = LogNorm(np.clip(near, 1e-3, pano.max_range / 10), pano.max_range, clip=True)
    return metres, {"cmap": "Spectral", "norm": norm}


def tops(pano: Panorama) -> tuple[np.ndarray, dict[str, Any]]:
    """Metres of each cell's highest point, coloured so that kerbs and crowns both show."""
    assert pano.overhead is not None
    _, highest, filled = np.moveaxis(pano.overhead.astype(np.float32), -1, 0)
    scale = (lambda metres: np.arcsinh(metres / 0.5)), (lambda shade: 0.5 * np.sinh(shade))
    norm = FuncNorm(scale, -0.5, 15, clip=True)
    return np.where(filled > 0, highest, np.nan), {"cmap": "Spectral_r", "norm": norm}


def mark_scores(bar: Colorbar, log_odds: float) -> None:
    """Labels a bar of falls in log-odds with the softmax scores that they lead to."""
    falls = np.linspace(bar.vmin, bar.vmax, 3)  # type: ignore[attr-defined]
    odds = np.exp(log_odds - falls.astype(float))
    for digits in range(2, 6):
        if odds.min() > 1e3:
            labels = [f"1 - {rest:.{digits - 2}e}".replace("e-0", "e-") for rest in 1 / (1 + odds)]
        else:
            labels = [f"{score:#.{digits + 1}g}" for score in odds / (1 + odds)]
        if len(set(labels)) == len(labels):
            break
    bar.set_ticks(falls.tolist(), labels=labels)


def signed(image: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    """Colours about zero, on a scale that a few extreme pixels do not set."""
    sizes = _finite(abs(image))
    limit = float(np.quantile(sizes, 0.995) or sizes.max() or 1)
    return image, {"cmap": "RdBu_r", "norm": Normalize(-limit, limit)}


def gradient_strip(name: str, image: np.ndarray) -> tuple[np.ndarray, dict[str, Any], str, str]:
    if name == "guided_backprop":
        return *signed(image), "Guided backpropagation", "gradient"
    colours = {"cmap": "magma", "norm": Normalize(0, _finite(image).max() or 1.0)}
    evidence = "evidence" if image.any() else "no positive evidence"
    return image, colours, "Grad-CAM", f"{evidence} in the last feature map"


def _finite(image: np.ndarray) -> np.ndarray:
    """0 where a map has no value, as where a network takes the root of a pixel with no return."""
    return np.where(np.isfinite(image), image, 0)
