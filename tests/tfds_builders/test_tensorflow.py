import numpy as np
import pytest
import tensorflow_datasets as tfds

from tfds_builders import MpoSparse, fold_splits

pytest.importorskip("tensorflow")


@pytest.mark.parametrize("file_format", ["array_record", "tfrecord"])
def test_load_gives_splits_slices_and_pairs(raw, metres, file_format):
    arguments = {"builder_kwargs": {"path": raw, "file_format": file_format}}
    data, info = tfds.load("mpo_sparse/paper", split="set03[2:]+set01", with_info=True, **arguments)
    assert (len(data), metres(data)) == (6, [33, 81, 82, 83, 11, 61])
    test = fold_splits(info, 1)[2]
    depth, labels = tfds.load(
        "mpo_sparse", split=test, as_supervised=True, batch_size=-1, **arguments
    )
    assert (depth.shape, labels.numpy().tolist()) == ((4, 32, 384), [0, 0, 1, 1])


@pytest.mark.parametrize("config", ["paper", "native"])
def test_load_by_the_stored_name_equals_the_data_source(raw, metres, config):
    (builder := MpoSparse(config=config, path=raw)).download_and_prepare()
    examples = builder.as_data_source("all")
    loaded = tfds.as_numpy(tfds.load(builder.dataset_name, split="all"))
    np.testing.assert_equal(list(loaded), list(examples))
    shuffled = metres(tfds.load(builder.dataset_name, split="all", shuffle_files=True))
    assert shuffled != metres(examples) and sorted(shuffled) == sorted(metres(examples))


def test_load_by_the_stored_name_from_another_folder(raw, metres, tmp_path):
    (builder := MpoSparse(path=raw, data_dir=tmp_path / "other")).download_and_prepare()
    loaded = tfds.load(builder.dataset_name, split="set01", data_dir=tmp_path / "other")
    assert metres(loaded) == [11, 61]
