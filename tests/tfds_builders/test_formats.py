"""Whatever a release has stored opens in every later one. Never remake an archive: add another.

format_1.zip is a TFDS folder with two datasets of the same twelve scans, whose files are gone: two
categories of three sets, each with two of the rooms that conftest.py's `raw` describes.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

from mpo_jax.data.examples import Histogram
from mpo_jax.geometry.view import View
from tfds_builders import MpoSparse, fold_splits
from tfds_builders.arrays import read_dataset

NAME = "mpo_sparse/8x16_8121b22f87_76eb7246ee"
METRES = [11, 12, 61, 62, 21, 22, 71, 72, 31, 32, 81, 82]


@pytest.fixture(autouse=True)
def stored(data_dir):
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), data_dir)


def test_panoramas_open_by_their_stored_name(metres):
    builder = tfds.builder(NAME)
    assert builder.info.features["label"].names == ["coast", "forest"]
    assert metres(tfds.data_source(NAME, split="all")) == METRES
    assert fold_splits(builder.info, 2) == ("set02", "set01", "set03")


def test_panoramas_are_found_by_their_settings():
    builder = MpoSparse(shape=(8, 16))
    builder.download_and_prepare()
    data = read_dataset(builder, ("depth", "reflectance"))
    assert (data.about.name, data.inputs.shape) == (NAME, (12, 8, 16, 2))
    np.testing.assert_allclose(data.inputs[:, 3, 7], [[m / 100, 0.2] for m in METRES], 1e-5)
    assert data.labels.tolist() == [0, 0, 1, 1] * 3
    assert data.positions.tolist() == [0, 1] * 6
    assert View.from_dict(data.about.view).range_scale == 100


def test_histograms_are_found_by_their_settings():
    data = read_dataset(MpoSparse(histogram=Histogram("lbp", ("reflectance",))))
    # Even reflectance has one code, at every pixel but those of the top and bottom row.
    assert data.inputs[range(12)].tolist() == [[0] * 255 + [30 * 64, 0]] * 12
    np.testing.assert_allclose(100 * data.depth[:, 0, 0], METRES, 1e-3)
