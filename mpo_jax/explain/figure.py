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
from matplotlib.figure import Figure

from mpo_jax.explain import panels
from mpo_jax.explain.maps import Maps
from mpo_jax.explain.panels import FAINT, INK, ROW, STRIP, TOP
from mpo_jax.explain.points import values_at, values_in_both_views
from mpo_jax.explain.ticks import DISTANCES, HEIGHTS
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.storage import MARK, replacing

_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "text.parse_math": False,  # A name may hold dollar signs.
    "text.usetex": False,
    "text.color": INK,
    "axes.labelcolor": FAINT,
    "axes.linewidth": 0,
    "axes.titlesize": 9.5,
    "axes.titlepad": 4,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
}
_WIDE_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "IPAGothic")

_WIDTH, _BOTTOM, _LEFT = 13.0, 0.42, 0.62  # Inches.
_SPAN = _LEFT, 6.68
_HIDDEN = "softmax score with the part hidden"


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
    """The network's input and its maps, beside the (N, 3) points from above."""
    importance, rows = maps.arrays["importance"], 4
    colours = panels.importance_colours(importance)
    with styled():
        figure = _page(rows, heading)
        if pano.overhead is None:
            assert pano.elevations is not None
            _beam_strips(figure, pano, maps, colours)
            values = values_at(importance, pano.elevations, points)
        else:
            _point_strips(figure, pano, maps, colours)
            values = values_in_both_views(importance, pano.depth, points)
        panels.label_azimuths(figure)
        side = (rows - 1) * ROW + STRIP
        axes = panels.add_axes(figure, _WIDTH - side - 0.16, TOP, side, side)
        panels.birds_eye(axes, points, values, colours)
        panels.rim(axes, np.fmax.reduce(importance), colours)
    return figure


def _beam_strips(figure: Figure, pano: Panorama, maps: Maps, colours: Mapping[str, Any]) -> None:
    """The panorama over its occlusion and gradient maps."""
    assert pano.elevations is not None
    arrays = maps.arrays
    strip = functools.partial(panels.strip, figure, _SPAN, panels.angles(pano.elevations))
    ranges = strip(0, *panels.ranges(pano), "Range", "metres; black is no return")
    panels.mark_unseen(ranges, pano.observed)
    bar = strip(1, arrays["importance"], colours, "Occlusion", _HIDDEN)
    panels.mark_scores(bar, float(arrays["log_odds"]))
    shown = [key for key in ("guided_backprop", "grad_cam") if key in arrays]
    for row, key in enumerate(shown, 2):
        strip(row, *panels.gradient_strip(key, arrays[key]))
    _note(figure, _LEFT, TOP + (2 + len(shown)) * ROW + 0.2, maps.left_out.values())


def _point_strips(figure: Figure, pano: Panorama, maps: Maps, colours: Mapping[str, Any]) -> None:
    """Each of the two views over its occlusion map."""
    assert pano.observed is not None
    views = (
        (HEIGHTS, "height", "From the side", "distance", panels.ranges(pano), pano.observed),
        (DISTANCES, "distance", "From above", "height", panels.tops(pano), pano.observed_above),
    )
    for number, (ticks, rows, title, shown, picture, observed) in enumerate(views):
        strip = functools.partial(panels.strip, figure, _SPAN, ticks)
        seen = strip(2 * number, *picture, title, f"{shown} in metres; black is empty")
        panels.mark_unseen(seen, observed)
        importance = np.split(maps.arrays["importance"], 2)[number]
        bar = strip(2 * number + 1, importance, colours, f"Occlusion {title.lower()}", _HIDDEN)
        panels.mark_scores(bar, float(maps.arrays["log_odds"]))
        for each in seen, bar:
            each.mappable.axes.set_ylabel(rows, labelpad=1)  # type: ignore[attr-defined]


def mean_figure(
    means: Mapping[str, Mapping[str, np.ndarray]],
    left_out: Mapping[str, str],
    elevations: np.ndarray | None,
    heading: Heading,
) -> Figure:
    """Each category's mean "importance" over its "scans", and its mean "guided_backprop".

    With no `elevations`, the maps are from bare points, and the second view takes that one's place.
    """
    with styled():
        figure = _page(len(means), heading)
        left, right = (functools.partial(panels.strip, figure, (x, 5.2)) for x in (_LEFT, 7.0))
        for row, (category, mean) in enumerate(means.items()):
            title = f"{legible(category, 30)} ({mean['scans']})"
            colours, unit = panels.importance_colours(mean["importance"]), "fall in log-odds"
            if elevations is None:
                side, above = np.split(mean["importance"], 2)
                left(HEIGHTS, row, side, colours, title, f"from the side, by height: {unit}")
                right(DISTANCES, row, above, colours, "", f"from above, by distance: {unit}")
                continue
            ticks = panels.angles(elevations)
            left(ticks, row, mean["importance"], colours, title, f"occlusion: {unit}")
            if "guided_backprop" in mean:
                guided = panels.signed(mean["guided_backprop"])
                right(ticks, row, *guided, "", "guided backpropagation")
        if "guided_backprop" in left_out:
            _note(figure, 7.0, TOP, [left_out["guided_backprop"]])
        panels.label_azimuths(figure)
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
    height = TOP + (rows - 1) * ROW + STRIP + _BOTTOM
    figure = _Page((_WIDTH, height), facecolor="white")
    _text(figure, _LEFT, 0.33, legible(heading.title, 70), size=14, weight="bold")
    _text(figure, _LEFT, 0.56, legible(heading.line, 150), color=FAINT, size=9)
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
    _text(figure, left, top, text, color=FAINT, size=9.5, va="top", linespacing=1.6)


def legible(text: str, most: int) -> str:
    """One line that the font renderer accepts, shortened in the middle."""
    text = "".join(c if c.isprintable() else "?" for c in text)
    return text if len(text) <= most else f"{text[: most // 3]}…{text[-2 * most // 3 :]}"
