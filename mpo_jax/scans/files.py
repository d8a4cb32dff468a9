"""Which files are scans, and which other files belong to them."""

import collections
import csv
import importlib
import itertools
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from mpo_jax.errors import InputError
from mpo_jax.scans.options import ReadOptions

# The module of this package that reads each suffix. The first group may also be gzipped.
_PLAIN = {
    ".pcd": "pcd",
    ".ptx": "ptx",
    ".bin": "raw",
    ".npy": "arrays",
    ".npz": "arrays",
    ".ply": "ply",
    **dict.fromkeys((".xyz", ".csv", ".tsv", ".txt", ".asc", ".pts"), "text"),
    **dict.fromkeys((".xyzi", ".xyzn", ".xyzrgb"), "text"),
}
_RECORDINGS = {".bag": "ros", ".db3": "ros", ".mcap": "ros", ".pcap": "pcap", ".pcapng": "pcap"}
FORMATS = {
    **_PLAIN,
    ".las": "las",
    ".laz": "las",
    ".e57": "e57",
    ".feather": "feather",
    **_RECORDINGS,
}
SCAN_SUFFIXES = tuple(suffix for suffix in FORMATS if suffix not in _RECORDINGS)

# Words in the names of the tables that datasets keep beside their scans.
_SIDECAR = re.compile(
    r"(?<![a-z])(read_?me|licen[cs]e|copying|notes?|simulated|manifest|index|labels?|categories"
    r"|classes|splits?|predictions|results|time(stamp)?s|poses?|trajectory|calib(ration)?"
    r"|meta(data)?|info|gps|imu|odom(etry)?|checksums?|md5sums?|requirements"
    r"|annotations?|se3|intrinsics)(?![a-z])"
)
# Arrays that mark an .npz as a result of `explain` or of `project`.
_RESULTS = ({"maps_format.npy"}, {"depth.npy", "mask.npy", "max_range.npy", "dropped.npy"})
MPO_NAME = re.compile(r"class\d_set\d+_scan\d+", re.IGNORECASE)  # In its converted layouts.
_DIGITS = re.compile(r"(\d+)")
_BAG_STORAGE = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_BAG_ENDINGS = (".bag.active", *_BAG_STORAGE)
_SIDECAR_SUFFIXES = (".json", ".yaml", ".yml", ".md", ".png", ".jpg", ".jpeg")

# Why a search passes a file over.
DANGLING_LINK = "dangling link"
UNKNOWN_SUFFIX = "unknown suffix"
SIDECAR = "sidecar"
RESULT = "result of mpo-jax"

StrPath = str | os.PathLike[str]


class Found(NamedTuple):
    """What a folder holds, apart from hidden files and MPO's reflectance images.

    Attributes:
      scans: Scan files and ROS 2 bag folders, in natural order.
      passed_over: Every other path, with the reason.
    """

    scans: list[Path]
    passed_over: dict[Path, str]


def natural_key(text: str) -> tuple[list[str | int], str]:
    """A sort key that puts `set2` before `set10`, whatever the letter case."""
    parts: list[str | int] = [*_DIGITS.split(text.casefold())]
    parts[1::2] = map(int, parts[1::2])
    return parts, text


def format_of(path: Path) -> str | None:
    """The name of the module that reads `path`, or None."""
    if bag_storage(path):
        return "ros"
    return _format_of_name(path.name)


def is_recording(path: StrPath) -> bool:
    """Whether `path` is a bag or a packet capture: sweeps in time."""
    return format_of(Path(path)) in _RECORDINGS.values()


def companions(path: StrPath) -> list[Path]:
    """The other files whose content decides what `path` reads as."""
    path = Path(path)
    if is_recording(path):
        own = [path / "metadata.yaml", *bag_storage(path)] if path.is_dir() else []
        beside = [*ouster_metadata(path), velodyne_calibration(path)]
        return [file for file in (*own, *beside) if file and file.exists()]
    from mpo_jax.scans.pose_file import calibration_file, find_pose_file  # It loads NumPy.

    poses = find_pose_file(path)
    others = reflectance_file(path), poses, poses and calibration_file(path.parent)
    return [file for file in others if file and file.exists()]


def sibling_scans(folder: Path, suffix: str) -> list[Path]:
    """The scan files with this suffix that lie in the folder itself, in natural order."""
    names = (file.name for file in folder.iterdir() if file.suffix.lower() == suffix)
    files = (folder / name for name in sorted(names, key=natural_key) if name[0] not in ".~")
    return [file for file in files if not (_is_sidecar(file) or is_result(file))]


def find_scan_files(folder: StrPath) -> list[Path]:
    """Every scan file and ROS 2 bag folder under `folder`, in natural order."""
    return search_folder(folder).scans


def search_folder(folder: StrPath) -> Found:
    """The scans under `folder`, and what else is there.

    Links are followed, except one that leads back into the folders above it.
    """
    found = Found([], {})
    try:
        for path, reason in _walk(Path(folder), frozenset()):
            if reason:
                found.passed_over[path] = reason
            else:
                found.scans.append(path)
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror}") from error
    return found


def describe_passed_over(passed_over: Mapping[Path, str]) -> str:
    """One line that counts the files for each reason, and names the first. Empty if none."""
    examples = {reason: path for path, reason in reversed(list(passed_over.items()))}
    counts = collections.Counter(passed_over.values())
    parts = [f"{reason}: {count:,}, such as {examples[reason]}" for reason, count in counts.items()]
    return f"Passed over: {'; '.join(parts)}" if parts else ""


def bag_storage(folder: Path) -> list[Path]:
    """The storage files of a ROS 2 bag folder in the order of recording; none for other paths.

    A recorder that lost power leaves no metadata.yaml, only STEM_0.db3, STEM_1.db3 and so on.
    """
    if not os.path.isdir(folder):  # noqa: PTH112 (Path's raises if unreadable)
        return []
    listed = os.listdir(folder)  # noqa: PTH208
    stored = {name for name in listed if name.lower().endswith(_BAG_STORAGE) and name[0] != "."}
    if stored and "metadata.yaml" not in listed:
        names = {name for name in listed if name[0] != "."}
        stems = {re.sub(r"_\d+\.(db3|mcap)(\.zstd)?$", "", name) for name in stored}
        others = (
            name for name in names - stored if _format_of_name(name) or (folder / name).is_dir()
        )
        if len(stems) > 1 or stems & stored or any(others):
            return []
    # Playing a compressed bag leaves an unpacked copy beside each file.
    stored -= {f"{name}.zstd" for name in stored}
    return [folder / name for name in sorted(stored, key=natural_key)]


def reflectance_file(path: Path) -> Path | None:
    """Where the reflectance of `Depth/<name>.npy` belongs, if there is a Reflectance folder."""
    folder = path.absolute().parent
    if folder.name.lower() != "depth" or not _is_npy(path.name):
        return None
    sibling = _sibling(folder, "reflectance")
    return sibling and sibling / path.name


def ouster_metadata(recording: Path) -> list[Path]:
    """Ouster's metadata beside a recording: NAME.json, or NAME_0.json, NAME_1.json and so on."""
    single = _first_file(recording, (".json", ".JSON", recording.suffix + ".json"))
    numbered = (recording.parent / f"{recording.stem}_{i}.json" for i in itertools.count())
    for files in ([single] if single else [], itertools.takewhile(Path.is_file, numbered)):
        if found := [file for file in files if b'"beam_altitude_angles"' in file.read_bytes()]:
            return found
    return []


def velodyne_calibration(capture: Path) -> Path | None:
    """The `.yaml` named like a capture."""
    return _first_file(capture, (".yaml", ".yml"))


def _first_file(path: Path, endings: tuple[str, ...]) -> Path | None:
    files = (path.parent / (path.stem + ending) for ending in endings)
    return next((file for file in files if file.is_file()), None)


def _format_of_name(name: str) -> str | None:
    name = name.lower()
    if name.endswith(_BAG_ENDINGS):
        return "ros"
    unzipped = name.removesuffix(".gz")
    _, dot, suffix = unzipped.rpartition(".")
    return (FORMATS if name == unzipped else _PLAIN).get(dot + suffix)


def _is_sidecar(path: Path) -> bool:
    """Whether a table is named like poses, labels or notes, and holds no point cloud."""
    name = path.name.lower()
    if not (name.endswith((".txt", ".csv", ".tsv", ".feather")) and _SIDECAR.search(name)):
        return False
    reader = importlib.import_module(f"mpo_jax.scans.{_format_of_name(name)}")
    try:
        xyz = next(reader.read(path, ReadOptions(units="m"))).xyz
    except (ValueError, OSError, csv.Error):
        return True
    if len(xyz) < 200 or (xyz[0, 0] >= 0 and (xyz[1:, 0] >= xyz[:-1, 0]).all()):
        return True  # Few rows, or a first column of times.
    # Poses read as points too. But a rotation stays within -1..1, and a track never jumps.
    extent = (xyz.max(axis=0) - xyz.min(axis=0)).max()
    return extent < 2.1 or abs(xyz[1:] - xyz[:-1]).max() < 0.1 * extent


def is_result(path: Path) -> bool:
    """Whether `project` or `explain` wrote this .npz file, which then is no scan."""
    if not path.name.lower().endswith(".npz") or not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
    except Exception:  # It may be any file at all. Reading it as a scan will name the cause.
        return False
    return any(marks <= names for marks in _RESULTS)


def _is_npy(name: str) -> bool:
    return _format_of_name(name) == "arrays"


def _is_reflectance(folder: Path) -> bool:
    folder = folder.absolute()
    return folder.name.lower() == "reflectance" and _sibling(folder, "depth") is not None


def _sibling(folder: Path, name: str) -> Path | None:
    spellings = (folder.with_name(spelling) for spelling in (name.title(), name, name.upper()))
    return next((sibling for sibling in spellings if sibling.is_dir()), None)


def _walk(folder: Path, above: frozenset[tuple[int, int]]) -> Iterator[tuple[Path, str | None]]:
    """Each path, with the reason why it is no scan, or None."""
    status = folder.stat()
    identity = (status.st_dev, status.st_ino)
    if identity in above:
        return
    if bag_storage(folder):
        yield folder, None
        return
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith((".", "~$"))]
    names = {entry.name for entry in entries}
    if {"config.json", "dataset.json"} <= names and any(n.startswith("fold_") for n in names):
        yield folder, RESULT  # A run folder.
        return
    reflectance = _is_reflectance(folder)
    for entry in sorted(entries, key=lambda entry: natural_key(entry.name)):
        path = folder / entry.name
        if entry.is_symlink() and not path.exists():
            yield path, DANGLING_LINK
        elif entry.is_dir():
            yield from _walk(path, above | {identity})
        elif (kind := _format_of_name(entry.name)) is None:
            yield (
                path,
                SIDECAR if entry.name.lower().endswith(_SIDECAR_SUFFIXES) else UNKNOWN_SUFFIX,
            )
        elif kind in ("text", "feather"):
            yield path, SIDECAR if _is_sidecar(path) else None
        elif kind != "arrays":
            yield path, None
        elif not reflectance:
            yield path, RESULT if not entry.name.endswith(".npy") and is_result(path) else None
