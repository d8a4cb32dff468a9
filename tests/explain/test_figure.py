import io

import numpy as np
import pytest
from PIL import Image

from mpo_jax.explain.figure import Heading, mean_figure, save_figure, scan_figure
from mpo_jax.explain.maps import Maps
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.storage import is_ours

FLAT, ELEVATIONS = np.zeros((4, 8), np.float32), np.float32([3, 2, 1, 0])
EMPTY, HEADING = Panorama(FLAT, None, FLAT > 0, elevations=ELEVATIONS), Heading("a", "b", True)
OCCLUSION = {"log_odds": np.float32(80), "importance": FLAT}


def test_an_empty_panorama_with_flat_and_undefined_maps_is_drawn(tmp_path):
    maps = Maps(OCCLUSION | {"guided_backprop": FLAT + np.nan, "grad_cam": FLAT}, {})
    heading = Heading("$\\x$ \udc80" * 40, "\n", False)
    save_figure(tmp_path / "flat.png", scan_figure(EMPTY, np.zeros((0, 3)), maps, heading))
    assert is_ours(tmp_path / "flat.png")
    with Image.open(tmp_path / "flat.png") as picture:
        common = {colour for count, colour in picture.convert("RGB").getcolors(10**6) if count > 99}
    assert (253, 231, 36) not in common


def test_rows_outside_the_view_are_grey_and_those_with_no_return_black():
    observed = np.tile(np.arange(4)[:, None] > 0, 8)
    pano = Panorama(FLAT, None, FLAT > 0, observed, ELEVATIONS)
    figure = scan_figure(pano, np.zeros((0, 3)), Maps(OCCLUSION, {}), HEADING)
    pixels = np.array(Image.open(io.BytesIO(figure._repr_png_())).convert("RGB"))
    places = figure.axes[0].transData.transform([(20, 0), (20, 2)]).astype(int)
    outside, no_return = (pixels[-y, x] for x, y in places)
    assert outside.min() > 190
    assert no_return.max() < 30


@pytest.mark.parametrize(("suffix", "start"), [(".svg", b"<?xml"), (".pdf", b"%PDF")])
def test_a_vector_figure_says_what_is_left_out(tmp_path, suffix, start):
    means, path = {"coast": OCCLUSION | {"scans": 2}}, tmp_path / f"mean{suffix}"
    figure = mean_figure(means, {"guided_backprop": "no such map"}, ELEVATIONS, HEADING)
    assert "There is no such map." in [text.get_text() for text in figure.texts]
    save_figure(path, figure)
    assert path.read_bytes().startswith(start)
    assert is_ours(path)
