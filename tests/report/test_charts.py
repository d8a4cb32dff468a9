import base64
import io

import hypothesis
import numpy as np
from hypothesis import strategies as st
from PIL import Image

from mpo_jax.report.charts import Axis
from mpo_jax.report.colours import colour
from mpo_jax.report.html import png


@hypothesis.given(st.lists(st.floats(0, 100), min_size=1, max_size=4))
@hypothesis.example([100.0])
@hypothesis.example([0.0])
@hypothesis.example([99.9999999, 100.0])
def test_an_axis_holds_its_values_with_a_few_ticks(values):
    axis = Axis.around(values, 100)
    assert all(0 <= axis.at(value) <= 100 for value in values)
    assert 2 <= len(axis.ticks) <= 7 and 0 <= axis.low < axis.high <= 100


def test_ticks_are_round():
    assert Axis.around([72.2, 96.7]).ticks == (70, 75, 80, 85, 90, 95, 100)
    assert Axis.counting(50).ticks == (1, 10, 20, 30, 40, 50)
    assert Axis.counting(1).ticks == (1, 2)


def test_a_picture_keeps_its_pixels_in_place():
    uri = png(np.array([[0, 255, 0], [0, 0, 0]], np.uint8), "depth")
    image = Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))
    assert np.array(image.convert("L")).tolist() == [[0, 255, 0], [0, 0, 0]]


def test_thirty_categories_have_thirty_colours():
    assert len({colour(f"place {category}") for category in range(30)}) == 30
