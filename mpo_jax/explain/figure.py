"""A scan's maps, drawn like figure 5 of Nakashima et al. (2017), and each category's mean."""

import contextlib
import functools
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import LogLocator, MaxNLocator

from mpo_jax.explain.maps import Maps
from mpo_jax.explain.points import values_at
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.storage import MARK, replacing

_INK, _FAINT, _NIGHT, _UNSEEN = "#1c2430", "#5f6b7a", "#10131a", "#c9ced6"
_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "text.parse_math": False,  # A name may hold dollar signs.
    "text.usetex": False,
    "text.color": _INK,
    "axes.labelcolor": _FAINT,
    "axes.linewidth": 0,
    "axes.titlesize": 9.5,
    "axes.titlepad": 4,
    "xtick.color": _FAINT,
    "ytick.color": _FAINT,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
}
_WIDE_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "IPAGothic")
_AZIMUTHS = {180: "180° behind", 90: "90° left", 0: "0° ahead", -90: "-90° right", -180: "-180°"}

# Sizes in inches.
_WIDTH, _TOP, _BOTTOM, _LEFT, _ROW, _STRIP = 13.0, 0.98, 0.42, 0.55, 1.2, 0.88


class Heading(NamedTuple):
    """A title, the line below it, and whether the model learnt from simulated scans."""

    title: str
    line: str
    simulated: bool


class _Page(Figure):
    def _repr_png_(self) -> bytes:
        """Lets a notebook show it without pyplot."""
        with styled(), io.BytesIO() as picture:
            self.savefig(picture, format="png")
            return picture.getvalue()


def scan_figure(pano: Panorama, points: np.ndarray, maps: Maps, heading: Heading) -> Figure:
    """The panorama over its maps, beside the (N, 3) points from above."""
    assert pano.elevations is not None
    arrays, importance = maps.arrays, maps.arrays["importance"]
    colours, rows = _importance_colours(importance), 4
    with styled():
        figure = _page(rows, heading)
        strip = functools.partial(_strip, figure, (_LEFT, 6.75), pano.elevations)
        ranges = strip(0, *_ranges(pano), "Range", "metres; black is no return").mappable
        if pano.observed is not None and not pano.observed.all():
            _mark_unseen(ranges, pano.observed)
        bar = strip(1, importance, colours, "Occlusion", "softmax score with the part hidden")
        _mark_scores(bar, float(arrays["log_odds"]))
        shown = [key for key in ("guided_backprop", "grad_cam") if key in arrays]
        for row, key in enumerate(shown, 2):
            strip(row, *_gradient_strip(key, arrays[key]))
        _label_azimuths(figure)
        _note(figure, _LEFT, _TOP + (2 + len(shown)) * _ROW + 0.2, maps.left_out.values())
        side = (rows - 1) * _ROW + _STRIP
        axes = _axes(figure, _WIDTH - side - 0.16, _TOP, side, side)
        _birds_eye(axes, points, values_at(importance, pano.elevations, points), colours)
        _rim(axes, np.fmax.reduce(importance), colours)
    return figure


def mean_figure(
    means: Mapping[str, Mapping[str, np.ndarray]],
    left_out: Mapping[str, str],
    elevations: np.ndarray,
    heading: Heading,
) -> Figure:
    """Each category's mean "importance" and "guided_backprop" over its "scans"."""
    with styled():
        figure = _page(len(means), heading)
        for row, (category, mean) in enumerate(means.items()):
            title = f"{legible(category, 30)} ({mean['scans']})"
            left = mean["importance"], _importance_colours(mean["importance"])
            unit = "occlusion: fall in log-odds"
            _strip(figure, (_LEFT, 5.2), elevations, row, *left, title, unit)
            if "guided_backprop" in mean:
                right = _signed(mean["guided_backprop"])
                _strip(figure, (7.0, 5.2), elevations, row, *right, "", "guided backpropagation")
        if "guided_backprop" in left_out:
            _note(figure, 7.0, _TOP, [left_out["guided_backprop"]])
        _label_azimuths(figure)
    return figure


def save_figure(path: Path, figure: Figure) -> None:
    """Writes a PNG, SVG or PDF file, as the suffix says."""
    with styled(), replacing(path) as partial:
        figure.savefig(partial, dpi=125, metadata={"Creator": MARK})


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """The look of all figures, with a font for Chinese and Japanese names if one is installed."""
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed)]
    with matplotlib.rc_context({**_STYLE, "font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _page(rows: int, heading: Heading) -> Figure:
    """A figure with room for so many strips."""
    height = _TOP + (rows - 1) * _ROW + _STRIP + _BOTTOM
    figure = _Page((_WIDTH, height), facecolor="white")
    _text(figure, _LEFT, 0.33, legible(heading.title, 70), size=14, weight="bold")
    _text(figure, _LEFT, 0.56, legible(heading.line, 150), color=_FAINT, size=9)
    if heading.simulated:
        badge = {"boxstyle": "round,pad=0.4", "facecolor": "#ffe2a8", "linewidth": 0}
        mark = "TRAINED ON SIMULATED SCANS"
        _text(figure, _WIDTH - 0.22, 0.33, mark, ha="right", weight="bold", bbox=badge)
    return figure


def _text(figure: Figure, left: float, top: float, text: str, **style: Any) -> None:
    across, down = figure.get_size_inches()
    figure.text(left / across, 1 - top / down, text, **style)


def _note(figure: Figure, left: float, top: float, causes: Iterable[str]) -> None:
    """Says which maps are left out, where they would be."""
    text = "\n".join(f"There is {cause}." for cause in causes)
    _text(figure, left, top, text, color=_FAINT, size=9.5, va="top", linespacing=1.6)


def _axes(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Places in inches from the top left keep rows aligned, and need no layout pass."""
    across, down = figure.get_size_inches()
    return figure.add_axes(
        (left / across, 1 - (top + height) / down, width / across, height / down)
    )


def _strip(
    figure: Figure,
    span: tuple[float, float],
    elevations: np.ndarray,
    row: int,
    image: np.ndarray,
    colours: Mapping[str, Any],
    title: str,
    unit: str,
) -> Colorbar:
    """One (H, W) image with angle axes and a colour bar. `span` is its left edge and width."""
    (left, width), top = span, _TOP + row * _ROW
    axes = _axes(figure, left, top, width, _STRIP)
    axes.set_facecolor(_NIGHT)
    extent = (180, -180, len(image) - 0.5, -0.5)
    shown = axes.imshow(image, extent=extent, aspect="auto", interpolation="nearest", **colours)
    axes.set_title(title, loc="left", weight="bold")
    axes.set_title(unit, loc="right", color=_FAINT, size=8.5)
    axes.set_xticks(list(_AZIMUTHS), [])
    # The rows need not be evenly spaced, so round angles are looked up among them.
    degrees = np.array(MaxNLocator(5, steps=[1, 2, 3, 5]).tick_values(*elevations[[-1, 0]]))
    degrees = degrees[(degrees >= elevations[-1]) & (degrees <= elevations[0])]
    at = np.interp(-degrees, -elevations, np.arange(len(image)))
    axes.set_yticks(at, [f"{angle + 0:g}°" for angle in degrees])
    cax = _axes(figure, left + width + 0.07, top, 0.09, _STRIP)
    ticks: Any = MaxNLocator(3)
    if isinstance(shown.norm, LogNorm):
        low, high = shown.get_clim()
        ticks = LogLocator(subs=(1, 3) if high < 200 * low else (1,), numticks=9)
    bar = figure.colorbar(shown, cax, ticks=ticks, format="%.3g")
    bar.minorticks_off()
    return bar


def _label_azimuths(figure: Figure) -> None:
    """Under the lowest strip of each column."""
    lowest = {axes.get_position().x0: axes for axes in figure.axes if axes.images}
    for axes in lowest.values():
        axes.set_xticklabels(_AZIMUTHS.values())


def _mark_unseen(ranges: Any, observed: np.ndarray) -> None:
    """Covers what the sensor could not see, which says nothing of the place."""
    unseen, layout = np.ma.masked_array(observed, observed), {"extent": ranges.get_extent()}
    grey = ListedColormap([_UNSEEN])
    ranges.axes.imshow(unseen, grey, aspect="auto", interpolation="nearest", **layout)
    ranges.axes.set_title(
        "metres; black is no return, grey is outside the view", loc="right", color=_FAINT, size=8.5
    )


def _birds_eye(axes: Axes, xyz: np.ndarray, values: np.ndarray, colours: Mapping[str, Any]) -> None:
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
    axes.set_title("Occlusion, from above", loc="left", weight="bold")
    axes.set_title("the rim has each direction's peak", loc="right", color=_FAINT, size=8.5)


def _rim(axes: Axes, columns: np.ndarray, colours: Mapping[str, Any]) -> None:
    """Each column's value on a ring, since sky and water matter too and leave no points."""
    angles = np.linspace(np.pi, -np.pi, len(columns) + 1)
    radii = axes.get_ylim()[1] * np.array([[0.955], [0.98]])
    axes.pcolormesh(
        radii * np.sin(angles), radii * np.cos(angles), columns[None], rasterized=True, **colours
    )


def _importance_colours(importance: np.ndarray) -> dict[str, Any]:
    """Yellow speaks for the category and purple against it. No effect is always the same blue."""
    limit = max(_finite(abs(importance)).max(), 1e-3)  # Less would be rounding error.
    shades = np.interp(np.linspace(-1, 1, 511), [-1, 0, 1], [0, 0.27, 1])
    colours = ListedColormap(matplotlib.colormaps["viridis"](shades))
    return {"cmap": colours, "norm": Normalize(-limit, limit)}


def _ranges(pano: Panorama) -> tuple[np.ndarray, dict[str, Any]]:
    """Metres, coloured by their logarithm so that near things stand apart too."""
    metres = np.where(pano.mask, pano.depth * pano.max_range, np.nan)
    near = np.quantile(np.append(metres[pano.mask], [pano.max_range]), 0.01)
    norm = LogNorm(np.clip(near, 1e-3, pano.max_range / 10), pano.max_range, clip=True)
    return metres, {"cmap": "Spectral", "norm": norm}


def _mark_scores(bar: Colorbar, log_odds: float) -> None:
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


def _signed(image: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    """Colours about zero, on a scale that a few extreme pixels do not set."""
    sizes = _finite(abs(image))
    limit = float(np.quantile(sizes, 0.995) or sizes.max() or 1)
    return image, {"cmap": "RdBu_r", "norm": Normalize(-limit, limit)}


def _gradient_strip(name: str, image: np.ndarray) -> tuple[np.ndarray, dict[str, Any], str, str]:
    if name == "guided_backprop":
        return *_signed(image), "Guided backpropagation", "gradient"
    colours = {"cmap": "magma", "norm": Normalize(0, _finite(image).max() or 1.0)}
    evidence = "evidence" if image.any() else "no positive evidence"
    return image, colours, "Grad-CAM", f"{evidence} in the last feature map"


def _finite(image: np.ndarray) -> np.ndarray:
    """0 where a map has no value, as where a network takes the root of a pixel with no return."""
    return np.where(np.isfinite(image), image, 0)


def legible(text: str, most: int) -> str:
    """One line that the font renderer accepts, shortened in the middle."""
    text = "".join(c if c.isprintable() else "?" for c in text)
    return text if len(text) <= most else f"{text[: most // 3]}…{text[-2 * most // 3 :]}"
