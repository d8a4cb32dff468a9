import pickle
import subprocess
import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds

from mpo_jax.data.examples import Histogram, example_panorama
from mpo_jax.data.sets import make_fold
from mpo_jax.errors import InputError
from tfds_builders import BUILDERS, MpoSim, MpoSparse, ScanFolder, fold_splits
from tfds_builders.arrays import read_dataset

# Split by split, and in each by category.
ALL = [11, 61, 21, 22, 71, 72, 31, 32, 33, 81, 82, 83, 41, 42, 43, 44]


def prepared(builder):
    builder.download_and_prepare()
    return builder


@pytest.mark.parametrize(("config", "shape"), [("paper", (32, 384)), ("native", (32, 64))])
def test_an_example_at_the_papers_size_and_the_sensors(raw, config, shape):
    splits = tfds.data_source(f"mpo_sparse/{config}", builder_kwargs={"path": raw})
    assert [len(splits[f"set0{k}"]) for k in (1, 2, 3, 4)] == [2, 4, 6, 4]
    example = splits["set03"][4]
    np.testing.assert_allclose(example["depth"], np.full(shape, 0.82), 1e-5)
    np.testing.assert_allclose(example["reflectance"], np.full(shape, 51 / 255), 1e-5)
    assert example["mask"].all() and example["observed"].all() and example["has_reflectance"]
    assert [example[key] for key in ("label", "set", "drive", "position")] == [1, 2, 0, 1]
    assert example["source"].decode() == str(raw / "Data/class1_set003_scan00001.npy")


def test_the_arrays_are_the_split_all(raw, metres):
    builder = prepared(MpoSparse(path=raw))
    data = read_dataset(builder, ("depth", "reflectance"))
    examples = list(builder.as_data_source("all"))
    assert metres(examples) == ALL
    images = [np.dstack([example["depth"], example["reflectance"]]) for example in examples]
    np.testing.assert_array_equal(data.inputs, images)
    assert data.labels.tolist() == [int(m > 50) for m in ALL]
    assert data.positions.tolist() == [m % 10 - 1 for m in ALL]
    assert data.drives.tolist() == [0, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5, 5, 6, 6, 6, 6]


def test_fold_splits_give_the_scans_of_make_fold(raw, metres):
    builder = prepared(MpoSparse(path=raw))
    data = read_dataset(builder)
    assert fold_splits(builder.info, 0) == ("set03+set04", "set02", "set01")
    assert fold_splits(builder.info, 3)[2] == "set01[1:2]+set04"  # Forest wraps round.
    for fold in (0, 1, 2, 3, "final"):
        roles = make_fold(data.about.sets, data.about.categories, fold)
        for split, role in zip(fold_splits(builder.info, fold), roles, strict=True):
            examples = builder.as_data_source(split) if split else []
            assert metres(examples) == [ALL[row] for row in data.indices(role)]


def test_a_long_shard_from_processes_is_whole_and_in_order(tmp_path, write_room, monkeypatch):
    monkeypatch.setattr("mpo_jax.parallel._WORTH_PROCESSES", 100)
    ranges = np.linspace(2, 90, 130)
    for scan, distance in enumerate(ranges):
        write_room(tmp_path / f"raw/Coast/set1/{scan}.npy", distance)
    data = read_dataset(prepared(MpoSparse(path=tmp_path / "raw")))
    np.testing.assert_allclose(100 * data.inputs[:, 5, 5, 0], ranges, 1e-5)
    assert data.positions.tolist() == list(range(130))


def test_more_than_ten_shards_and_a_hundred_splits_keep_their_order(tmp_path, write_room, metres):
    for category in range(12):
        for scan in range(category + 1):
            write_room(tmp_path / f"raw/c{category}/0/{scan}.npy", category + 2)
    for k in range(1, 101):
        write_room(tmp_path / f"raw/c0/{k}/0.npy", 20 + k // 2 + k / 1000)
    prepared(ScanFolder(path=tmp_path / "raw", check=False, sensor="hdl32e"))
    builder = ScanFolder(path=tmp_path / "raw", check=False, sensor="hdl32e")
    expected = [c + 2 for c in range(12) for _ in range(c + 1)]
    expected += [20 + k // 2 for k in range(1, 101)]
    assert metres({"depth": depth} for depth in read_dataset(builder).depth) == expected
    assert metres(builder.as_data_source("all")) == expected


def test_histograms_are_stored_exactly():
    from mpo_jax.descriptors.describe import describe
    from mpo_jax.geometry.panorama import Panorama

    tiny = {"sets": 1, "scans_per_set": 2, "rays": (32, 64), "categories": ("coast", "urban")}
    histogram = Histogram("ltp_ni", ("depth", "reflectance"))
    counts = read_dataset(prepared(MpoSim(histogram=histogram, **tiny))).inputs
    examples = prepared(MpoSim(shape=(), **tiny)).as_data_source("all")
    panoramas = (Panorama(e["depth"], e["reflectance"], e["mask"]) for e in examples)
    expected = [describe("ltp_ni", p) for p in panoramas]
    np.testing.assert_array_equal(counts[range(counts.shape[0])], expected)


def test_simulated_scans_may_have_fewer_beams_and_each_site_is_a_drive():
    builder = MpoSim(sets=1, scans_per_set=4, sites_per_set=2, rays=(16, 96), categories="urban")
    data = read_dataset(prepared(builder))
    assert data.inputs.shape == (4, 32, 384, 1)
    assert (data.drives.tolist(), data.positions.tolist()) == ([0, 0, 1, 1], [0, 1, 0, 1])


def test_category_names_survive_tfdss_text_file(tmp_path, write_room):
    names = {
        " two\nlines ": "two lines",
        "<a & 'b'>,\"c\"": "<a & 'b'>,\"c\"",
        "駐車場": "駐車場",
        "caf\udce9": "caf\\udce9",
    }
    for metres, name in enumerate(names, 5):
        write_room(tmp_path / "raw" / name / "1" / "a.npy", metres)
    builder = prepared(ScanFolder(path=tmp_path / "raw", check=False))
    for opened in (
        ScanFolder(path=tmp_path / "raw", check=False),
        tfds.builder_from_directory(builder.data_dir),
    ):
        assert opened.info.features["label"].names == sorted(names.values())


def test_reflectance_is_asked_of_every_scan(raw, write_room):
    write_room(raw / "Data/class0_set002_scan00001.npy", 5, intensity=None)
    builder = prepared(MpoSparse(path=raw))
    assert len(read_dataset(builder).inputs) == len(ALL)
    with pytest.raises(InputError, match=r"set002_scan00001\.npy: has no reflectance"):
        read_dataset(builder, ("reflectance",))


def test_a_stored_name_opens_without_the_files(raw, metres):
    name = prepared(MpoSparse(path=raw)).dataset_name
    raw.rename(raw.with_name("gone"))
    examples = tfds.data_source(name, split="set02[1:]")
    assert metres(pickle.loads(pickle.dumps(examples))) == [22, 71, 72]  # As loaders' workers do.
    assert fold_splits(tfds.builder(name).info, 1) == ("set01+set04", "set03", "set02")
    with pytest.raises(InputError, match="holds no prepared dataset"):
        MpoSparse(config="32x384_0123456789_0123456789")


def test_the_only_dataset_opens_by_the_bare_name_without_our_code(raw, data_dir):
    prepared(MpoSparse(path=raw))
    script = "import tensorflow_datasets as t; print(len(t.data_source('mpo_sparse', split='all')))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=raw, text=True) == "16\n"
    prepared(MpoSparse(path=raw, stride=4))
    assert not (data_dir / "mpo_sparse/.config/metadata.json").exists()


def test_tfds_users_see_progress_and_no_warning(raw, capfd, caplog):
    tfds.data_source("mpo_sparse", builder_kwargs={"path": raw})
    assert "Preparing mpo_sparse/" in capfd.readouterr().err
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"config": "big"}, "choose from paper, native"),
        ({"file_format": "parquet"}, "choose from array_record, tfrecord"),
        ({"strides": 2}, "did you mean data.stride"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        MpoSparse(**arguments)


def test_real_scans_of_several_sensors_share_one_grid(real_scans):
    builder = prepared(ScanFolder(path=real_scans / "places"))
    data = read_dataset(builder, ("marked_depth",))
    assert data.about.categories == ("forest", "residential", "urban")
    assert data.inputs.shape == (len(list(real_scans.glob("places/*/*/*"))), 32, 384, 1)
    assert ((data.inputs > 0).mean(axis=(1, 2, 3)) > 0.2).all() and (data.inputs == -1).any()


def test_an_example_gives_its_panorama(raw, write_room):
    write_room(raw / "Data/class1_set001_scan00000.npy", 5, intensity=None)
    first, second = map(example_panorama, prepared(MpoSparse(path=raw)).as_data_source("set01"))
    np.testing.assert_allclose([first.depth[3, 3], first.reflectance[3, 3]], [0.11, 0.2], 1e-5)
    assert second.reflectance is None and second.mask.all()
    with pytest.raises(InputError, match="holds a descriptor's histogram"):
        example_panorama({"counts": [1]})


def test_a_short_dataset_is_never_taken_for_the_whole(raw, metres):
    builder = MpoSparse(path=raw)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(max_examples_per_split=3)
    )
    assert metres(builder.as_data_source("all")) == [11, 61, 21, 22, 71, 31, 32, 33, 41, 42, 43]
    assert not MpoSparse(path=raw).is_prepared()


@pytest.mark.parametrize("name", BUILDERS)
def test_tfds_build_finds_each_builder_by_its_folder(name):
    module = f"tfds_builders.{name}.{name}_dataset_builder"
    assert tfds.core.community.builder_cls_from_module(module) is BUILDERS[name]


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
def test_a_copy_of_a_scan_in_another_set_is_refused(raw, suffix):
    points = np.load(raw / "Data/class0_set002_scan00001.npy")
    (np.save if suffix == ".npy" else np.savez)(raw / f"Data/class0_set004_scan9{suffix}", points)
    with pytest.raises(InputError, match=r"set004_scan9.*is a copy of .*set002_scan00001"):
        prepared(MpoSparse(path=raw))
    assert not MpoSparse(path=raw).is_prepared()


def test_one_intensity_scale_is_settled_and_stored(tmp_path, write_room):
    for number, intensity in enumerate((512, 512, 512, 128)):  # Alone, the last looks like bytes.
        write_room(tmp_path / f"raw/Coast/set{number}/a.npy", 5 + number, intensity)
    data = read_dataset(prepared(MpoSparse(path=tmp_path / "raw")), ("reflectance",))
    assert data.about.view["intensity_scale"] == 1024
    np.testing.assert_allclose(data.inputs[:, 5, 5, 0], [0.5, 0.5, 0.5, 0.125], 1e-5)


@pytest.mark.parametrize(("fault", "cause"), [("unit", "millimetres"), ("half", "full turn")])
def test_mpo_refuses_millimetres_and_half_scans(raw, fault, cause):
    file = raw / "Data/class1_set003_scan00001.npy"
    points = np.load(file)
    np.save(file, points * [1000, 1000, 1000, 1] if fault == "unit" else points[points[..., 1] > 0])
    with pytest.raises(InputError, match=f"set003_scan00001.*{cause}"):
        prepared(MpoSparse(path=raw))


def test_what_was_passed_over_is_told_also_when_the_dataset_is_reused(raw, capfd):
    (raw / "Data/scan.obj").touch()
    for _ in range(2):
        prepared(MpoSparse(path=raw))
        assert "Passed over: unknown suffix: 1" in capfd.readouterr().err


def test_like_never_overrides_the_users_counts():
    assert len(MpoSim(config="dense", like="mpo_dense").source.sets) == 42
    for key in ("sets", "scans_per_set"):
        with pytest.raises(InputError, match=f"decides data.{key}"):
            MpoSim(config="lms151", **{key: 3})


def test_a_stored_name_in_any_folder_opens_with_our_builder(raw, tmp_path):
    (builder := MpoSparse(path=raw, data_dir=tmp_path / "other")).download_and_prepare()
    assert type(tfds.builder(builder.dataset_name, data_dir=tmp_path / "other")) is MpoSparse
