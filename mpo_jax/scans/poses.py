"""Scan files that come with a pose file: their positions, and their points in the sensor's frame.

Some tools save the sensor's own points beside the poses, and others the registered points.
"""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans.files import sibling_scans
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.pose_file import Trajectory, calibration_file, find_pose_file, read_trajectory
from mpo_jax.scans.scan import Scan
from mpo_jax.scans.transforms import blend, transformed
from mpo_jax.scans.viewpoint import NEGLIGIBLE, is_registered

_TRIED = 3  # Scans that settle the frame of a folder.
_MAX_COORDINATE = 2.0**18  # Metres. Beyond it, float32 has steps of 3 cm.
_MAX_GAP = 1.0  # Seconds between a scan and the nearest pose.

Reader = Callable[[Path, ReadOptions], Iterator[Scan]]


def read_posed(read: Reader, path: Path, options: ReadOptions) -> Iterator[Scan]:
    """The scans that `read` gives, placed by the pose file if there is one."""
    file = Path(options.poses) if options.poses else find_pose_file(path)
    if file is None:
        yield from read(path, options)
        return
    path.stat()  # A scan that is missing is refused as that.
    folder = path.absolute().parent
    sources = (file, folder, *filter(Path.exists, [calibration_file(folder)]))
    version = tuple((s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, sources))
    found = _folder_poses(read, folder, path.suffix.lower(), file, options, version)
    if isinstance(found, str) or path.name not in found[0]:
        if options.scans_in == "sensor" and not options.poses:
            yield from read(path, options)
            return
        cause = found if isinstance(found, str) else f"{file} has no pose for it"
        raise InputError(
            f"{cause}; give the right file with --poses, or --scans_in=sensor alone to do without"
        )
    pose, in_world = found[0][path.name], found[1]
    if in_world is None:
        raise InputError(
            f"the points do not settle how to take {file}; give --scans_in=world if its poses are "
            "the sensor's places among them, or --scans_in=sensor if the sensor is at their origin"
        )
    if in_world and np.abs(pose[:3, 3]).max() > _MAX_COORDINATE:
        raise InputError("its map coordinates are too large to keep; save it with a nearer origin")
    for scan in read(path, _as_stored(options)):
        placed = transformed(scan, np.linalg.inv(pose)) if in_world else scan
        yield dataclasses.replace(placed, position=tuple(pose[:3, 3].tolist()))


def _as_stored(options: ReadOptions) -> ReadOptions:
    """The pose file goes before a PCD file's own VIEWPOINT."""
    return dataclasses.replace(options, scans_in="sensor")


@functools.lru_cache(8)
def _folder_poses(
    read: Reader, folder: Path, suffix: str, file: Path, options: ReadOptions, _version: object
) -> tuple[dict[str, np.ndarray], bool | None] | str:
    """Each scan's pose by its name, and whether the points are registered; or why there is none."""
    names = [path.name for path in sibling_scans(folder, suffix) if not path.samefile(file)]
    try:
        poses = _match(names, read_trajectory(file, calibration_file(folder)), file)
    except InputError as error:
        return str(error)
    if options.scans_in:
        return poses, options.scans_in == "world"
    if all(np.abs(pose - np.eye(4)).max() < NEGLIGIBLE for pose in poses.values()):
        return poses, False
    # The further a pose is from the origin, the plainer it is which of the two the returns circle.
    offsets = {name: float(np.linalg.norm(pose[:3, 3])) for name, pose in poses.items()}
    answers = set()
    for name in sorted(offsets, key=offsets.__getitem__)[-_TRIED:]:
        with contextlib.suppress(Exception):  # A damaged file is named when its turn comes.
            scan = next(read(folder / name, _as_stored(options)))
            moved = (scan.xyz - poses[name][:3, 3]) @ poses[name][:3, :3]
            answers.add(is_registered(scan.xyz, moved, offsets[name]))
    answers.discard(None)
    return poses, answers.pop() if len(answers) == 1 else None


def _match(names: list[str], trajectory: Trajectory, file: Path) -> dict[str, np.ndarray]:
    """Pairs scans with poses: by the time in a name, else in order, else by a name's number."""
    poses, times = trajectory
    numbers = {
        name: float(found[-1]) for name in names if (found := re.findall(r"\d+(?:\.\d+)?", name))
    }
    if times is not None and (by_time := _at_times(numbers, poses, times)):
        return by_time
    if len(names) == len(poses):
        return dict(zip(names, poses, strict=True))
    indices = {name: int(n) for name, n in numbers.items() if n.is_integer() and n < len(poses)}
    # A part of a sequence keeps its numbers. Only KITTI's are known to count lines from 0.
    if times is None and len(set(indices.values())) == len(names):
        return {name: poses[index] for name, index in indices.items()}
    raise InputError(f"{file} has {len(poses):,} poses for {len(names):,} scans")


def _at_times(
    numbers: dict[str, float], poses: np.ndarray, times: np.ndarray
) -> dict[str, np.ndarray]:
    """The poses of the scans that are named by a Unix time which the trajectory covers."""
    order = np.argsort(times, kind="stable")
    seconds, matched = np.array([_seconds(time) for time in times[order]]), {}
    for name, number in numbers.items():
        time = _seconds(number)
        after = min(int(np.searchsorted(seconds, time)), len(seconds) - 1)
        before = max(after - 1, 0)
        gap = seconds[after] - seconds[before]
        nearest = min(abs(seconds[after] - time), abs(seconds[before] - time))
        is_within = seconds[0] <= time <= seconds[-1]
        if time > 1e8 and nearest <= (_MAX_GAP if is_within else 0.02):
            share = min(max((time - seconds[before]) / gap, 0), 1) if gap else 0
            matched[name] = blend(poses[order[before]], poses[order[after]], share)
    return matched


def _seconds(time: float) -> float:
    """A Unix time in seconds, from one in any unit down to nanoseconds."""
    return time / next((unit for unit in (1e9, 1e6, 1e3) if time > 1e8 * unit), 1)
