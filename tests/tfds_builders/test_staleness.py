"""Changes, interruptions and missing files never give a wrong or partial dataset."""

import dataclasses
import os
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

from mpo_jax.categories import MPO_FOLDERS
from mpo_jax.data import file_source
from mpo_jax.data.examples import Histogram
from mpo_jax.data.settings import DataSettings
from mpo_jax.errors import InputError
from mpo_jax.progress import Progress
from tfds_builders import MpoSparse, ScanFolder
from tfds_builders.arrays import read_dataset

FIRST = "Data/class0_set001_scan00000.npy"
LTP = Histogram("ltp_ni", ("depth", "reflectance"))


@pytest.fixture
def first_split(metres):
    def first_split(**arguments):
        return metres(tfds.data_source("mpo_sparse", split="set01", builder_kwargs=arguments))

    return first_split


def test_a_changed_file_is_read_again_and_an_unchanged_one_never(
    raw, write_room, first_split, monkeypatch
):
    assert first_split(path=raw) == [11, 61]
    write_room(raw / FIRST, 9)
    assert first_split(path=raw) == first_split() == [9, 61]
    monkeypatch.setattr(file_source, "read_scans", None)
    assert first_split(path=raw, channels="reflectance") == [9, 61]


def test_each_setting_that_changes_the_examples_changes_the_name(raw, monkeypatch):
    changes = [
        {},
        {"stride": 2},
        {"shape": (16, 384)},
        {"max_range": 120},
        {"blend_holes": False},
        {"mount": (0, 0, 90)},
        {"set_pattern": r"scan(\d+)"},
        {"file_format": "tfrecord"},
    ]
    names = [MpoSparse(path=raw, **change).dataset_name for change in changes]
    assert len(set(names)) == len(changes)
    monkeypatch.chdir(raw / "Data")
    assert MpoSparse(path="..").dataset_name == names[0]


@pytest.mark.parametrize("manifest", [False, True])
def test_without_a_path_the_dataset_outlives_its_files(raw, first_split, manifest):
    rows = f"path,category,set\n{FIRST},coast,1\nData/class1_set001_scan00000.npy,forest,1"
    (raw / "manifest.csv").write_text(rows)
    first_split(**({"manifest": raw / "manifest.csv"} if manifest else {"path": raw}))
    for file in raw.glob("Data/*"):
        file.unlink()
    assert first_split() == [11, 61]
    shutil.rmtree(raw)
    assert read_dataset(MpoSparse()).labels[:2].tolist() == [0, 1]
    with pytest.raises(InputError, match=r"not prepared with these settings.*Kyushu"):
        first_split(stride=2)
    again = tfds.download.DownloadConfig(download_mode=tfds.GenerateMode.FORCE_REDOWNLOAD)
    with pytest.raises(InputError, match="without its files"):
        MpoSparse().download_and_prepare(download_config=again)
    assert first_split() == [11, 61]


def test_of_two_copies_neither_is_chosen_silently(raw, write_room, first_split):
    other = shutil.copytree(raw, raw.with_name("other"))
    write_room(other / FIRST, 9)
    assert (first_split(path=other), first_split(path=raw)) == ([9, 61], [11, 61])
    with pytest.raises(InputError, match=r"prepared from .*other and from .*raw"):
        MpoSparse()
    shutil.rmtree(raw)
    assert first_split() == [9, 61]


@pytest.mark.parametrize("place", ["downloads/manual", "downloads/manual/mpo_sparse"])
def test_the_manual_folder(raw, data_dir, first_split, place):
    shutil.copytree(raw, data_dir / place)
    assert first_split() == [11, 61]


def test_the_manual_folder_of_a_download_config(raw, metres):
    builder = MpoSparse()
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir=raw))
    assert builder.info.features["label"].names == ["coast", "forest"]
    assert metres(builder.as_data_source("set01")) == [11, 61]


def test_other_data_in_the_manual_folder_is_not_mpo(data_dir, write_room):
    for folder in ("Data", MPO_FOLDERS[1]):
        write_room(data_dir / "downloads/manual" / folder / "set1.npy", 5)
    with pytest.raises(InputError, match="is not prepared"):
        MpoSparse().download_and_prepare()


def test_simulated_files_are_used_only_by_their_path(raw, first_split):
    (raw / "SIMULATED.txt").touch()
    first_split(path=raw)
    with pytest.raises(InputError, match=r"raw are simulated.*Kyushu"):
        first_split()


def test_a_full_disk_leaves_nothing_that_passes_for_whole(raw, data_dir, first_split):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    builder = MpoSparse(path=raw, progress=Progress())
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, usual[1]))
    try:
        with pytest.raises(OSError, match=r"mpo_sparse.*File too large"):
            builder.download_and_prepare()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not list(data_dir.rglob("*array_record*"))
    assert first_split(path=raw) == [11, 61]


STALLING = """
import contextlib, sys, tfds_builders, mpo_jax.progress

class Stalling(mpo_jax.progress.Progress):
    @contextlib.contextmanager
    def task(self, *_):
        yield lambda _: None
        print("written", flush=True)
        input()

tfds_builders.MpoSparse(path=sys.argv[1], progress=Stalling()).download_and_prepare()
"""


@pytest.mark.parametrize("killed", [False, True])
def test_a_second_process_waits_for_the_first_or_takes_over(raw, data_dir, metres, killed):
    command = [sys.executable, "-c", STALLING, raw]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    notes = []

    class Releasing(Progress):
        def note(self, text):
            notes.append(text.split()[0])
            if len(notes) == 1:
                first.kill() if killed else first.communicate(b"\n")

    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as first:
        assert first.stdout.readline() == b"written\n"
        second = MpoSparse(path=raw, progress=Releasing())
        assert list(data_dir.rglob("*array_record*")) and not second.is_prepared()
        second.download_and_prepare()
    assert notes == (["Waiting", "Preparing"] if killed else ["Waiting"])
    assert metres(second.as_data_source("set04")) == [41, 42, 43, 44]
    assert not list(data_dir.rglob("incomplete*"))


@pytest.mark.parametrize("damage", ["cut", "changed", "deleted"])
def test_a_damaged_shard_is_one_line(raw, damage):
    (builder := MpoSparse(path=raw)).download_and_prepare()
    (shard,) = Path(builder.data_dir).glob("*set04*")
    content = shard.read_bytes()
    shard.write_bytes(content[:999] + (b"" if damage == "cut" else b"1234" + content[1003:]))
    if damage == "deleted":
        shard.unlink()
    with pytest.raises(InputError, match="damaged; delete that folder"):
        read_dataset(builder)


@pytest.mark.parametrize("name", ["dataset_info.json", "metadata.json"])
def test_a_cut_description_is_one_line(raw, name):
    (builder := MpoSparse(path=raw)).download_and_prepare()
    file = Path(builder.data_dir) / name
    file.write_bytes(file.read_bytes()[:99])
    with pytest.raises(InputError, match="damaged"):
        read_dataset(MpoSparse(path=raw))


def test_a_lost_description_is_one_line(raw):
    (builder := MpoSparse(path=raw)).download_and_prepare()
    (Path(builder.data_dir) / "dataset_info.json").unlink()
    with pytest.raises(InputError, match="damaged"):
        read_dataset(MpoSparse(config=builder.builder_config_name))


@pytest.mark.parametrize("change", ["chmod", "link", "move", "copy"])
def test_files_that_hold_the_same_scans_keep_their_dataset(raw, monkeypatch, change):
    (first := MpoSparse(path=raw)).download_and_prepare()
    if change == "chmod":
        (raw / FIRST).chmod(0o400)
    elif change == "link":
        (raw.parent / "backup.npy").hardlink_to(raw / FIRST)
    else:
        raw = (shutil.move if change == "move" else shutil.copytree)(raw, raw.with_name("new"))
    assert MpoSparse(path=raw).dataset_name == first.dataset_name
    monkeypatch.setattr(file_source, "read_scans", None)  # They are compared only once.
    assert MpoSparse(path=raw).dataset_name == first.dataset_name


@pytest.mark.parametrize("column", [0, 3])
def test_one_changed_number_gives_a_new_dataset_whatever_the_files_dates(raw, column):
    (first := MpoSparse(path=raw)).download_and_prepare()
    before, points = (raw / FIRST).stat(), np.load(raw / FIRST)
    points[17, 30, column] += 0.01
    np.save(raw / FIRST, points)
    os.utime(raw / FIRST, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not MpoSparse(path=raw, earlier=first.about).is_prepared()


def test_a_runs_deleted_dataset_gets_its_name_back_from_moved_files(raw, data_dir):
    (first := MpoSparse(path=raw)).download_and_prepare()
    earlier = first.about
    shutil.rmtree(data_dir)
    again = MpoSparse(path=raw.rename(raw.with_name("moved")), earlier=earlier)
    again.download_and_prepare()
    assert (again.about.name, again.about.content) == (earlier.name, earlier.content)


def test_only_a_resumed_run_gets_the_dataset_of_an_earlier_preprocessing(
    raw, write_room, monkeypatch
):
    with monkeypatch.context() as patch:
        view = DataSettings.view
        patch.setattr(DataSettings, "view", lambda s: dataclasses.replace(view(s), revision=1))
        (old := MpoSparse(path=raw)).download_and_prepare()
        (MpoSparse(path=raw, histogram=LTP)).download_and_prepare()
    assert not MpoSparse(path=raw).is_prepared()
    assert MpoSparse(path=raw, earlier=old.about).dataset_name == old.dataset_name
    write_room(raw / FIRST, 9)
    assert not MpoSparse(path=raw, earlier=old.about).is_prepared()
    shutil.rmtree(raw)
    assert MpoSparse().is_prepared() and not MpoSparse(histogram=LTP).is_prepared()


@pytest.mark.parametrize(("days", "resumes"), [("mon tue", True), ("fri mon", False)])
def test_a_run_from_before_names_joined_folders_resumes_unless_it_leaks(
    tmp_path, write_room, monkeypatch, days, resumes
):
    for metres, name in enumerate(["a/mon", "a/tue", *(f"b/{day}" for day in days.split())], 5):
        write_room(tmp_path / "raw" / name / "x.npy", metres)
    settings = {"path": tmp_path / "raw", "check": False, "sensor": "hdl32e"}
    with monkeypatch.context() as patch:
        patch.setattr("mpo_jax.data.drives._NUMBERED", re.compile(".*"))
        (old := ScanFolder(**settings)).download_and_prepare()
    earlier = dataclasses.replace(old.about, outline="", content="")
    (tmp_path / "raw/a/mon/poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0")  # It was not read.
    assert (ScanFolder(**settings, earlier=earlier).dataset_name == earlier.name) == resumes


@pytest.mark.parametrize("name", ["poses.txt", "calib.txt"])
def test_a_changed_pose_file_gives_a_new_dataset(tmp_path, write_room, name):
    line = "1 0 0 {} 0 1 0 0 0 0 1 0\n"
    for metres, key in enumerate(["a/1", "a/2", "b/1", "b/2"], 5):
        write_room((folder := tmp_path / "raw" / key) / "velodyne" / "0.npy", metres)
        (folder / "poses.txt").write_text(line.format(1))
        (folder / "calib.txt").write_text("Tr: " + line.format(0))
    settings = {"path": tmp_path / "raw", "scans_in": "world", "check": False}
    (first := ScanFolder(**settings)).download_and_prepare()
    file, before = folder / name, (folder / name).stat()
    file.write_text(line.format(2) if name == "poses.txt" else "Tr: 0 1 0 0 0 0 1 0 1 0 0 0\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not ScanFolder(**settings, earlier=first.about).is_prepared()
