"""Pose files in KITTI's and TUM's forms: where they lie, and what they hold."""

import contextlib
import functools
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans.limits import MAX_LINE
from mpo_jax.scans.transforms import pose_matrix

_NAME = re.compile(r"(poses|trajectory)(_kitti|_tum)?\.(txt|csv|tum)", re.IGNORECASE)
_MAX_BYTES = 256 << 20  # Three hours at 100 Hz.
_TUM = ("x", "y", "z", "qx", "qy", "qz", "qw")
_FORMS = "12 numbers (KITTI) or time x y z qx qy qz qw (TUM)"


class Trajectory(NamedTuple):
    """(N, 4, 4) poses of the sensor, and their (N,) times in seconds if the file has any."""

    poses: np.ndarray
    times: np.ndarray | None


def find_pose_file(scan: Path) -> Path | None:
    """The pose file in a scan's folder or beside that, or where KITTI's odometry set keeps it."""
    folder = Path(os.path.abspath(scan)).parent  # noqa: PTH100 (links stay as they are)
    for place in (folder, folder.parent):
        with contextlib.suppress(OSError):  # Reading the scan will name the cause, if it matters.
            if file := _pose_file_in(place, place.stat().st_mtime_ns):
                return file
    sequence = folder.parent
    if sequence.parent.name == "sequences":
        file = sequence.parent.with_name("poses") / f"{sequence.name}.txt"
        return file if file.is_file() else None
    return None


@functools.lru_cache(256)
def _pose_file_in(folder: Path, _version: int) -> Path | None:
    names = sorted(filter(_NAME.fullmatch, os.listdir(folder)), key=str.lower)  # noqa: PTH208
    return folder / names[0] if names else None


def read_trajectory(file: Path, calibration: Path | None = None) -> Trajectory:
    """The poses in a file. KITTI's are the camera's, if its `calibration` has the line `Tr`."""
    names, rows = _table(file)
    if rows.shape[1] == 8:
        order = [names.index(name) for name in _TUM] if set(_TUM) <= set(names) else range(1, 8)
        (time,) = set(range(8)) - set(order)
        poses = np.array([pose_matrix(row) for row in rows[:, order].tolist()])
        sound = np.abs(np.linalg.norm(rows[:, order[3:]], axis=1) - 1) < 0.02
        times = rows[:, time]
    else:
        poses, times = _matrices(rows), None
        rotations = poses[:, :3, :3]
        sound = np.abs(rotations @ rotations.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2)) < 0.02
    if not (sound := sound & np.isfinite(rows).all(axis=1)).all():
        raise InputError(
            f"{file}: pose {sound.argmin() + 1} is not a position and a rotation; "
            f"a line holds {_FORMS}"
        )
    if times is None and calibration and calibration.is_file():
        text = calibration.read_text("utf-8-sig", errors="replace")
        if line := re.search(r"^Tr:(.*)", text, re.MULTILINE):
            (to_camera,) = _matrices(np.array([line[1].split()], float))
            poses = np.linalg.inv(to_camera) @ poses @ to_camera
    return Trajectory(poses, times)


def _matrices(rows: np.ndarray) -> np.ndarray:
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    poses[:, :3] = rows[:, :12].reshape(-1, 3, 4)
    return poses


def _table(file: Path) -> tuple[list[str], np.ndarray]:
    """The names of the columns, if a header gives them, and the rows of numbers."""
    if file.stat().st_size > _MAX_BYTES:
        raise InputError(f"{file} is past the limit of {_MAX_BYTES:,} bytes for a pose file")
    names: list[str] = []
    rows: list[np.ndarray] = []
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            cells = _cells(line[:MAX_LINE])
            try:
                row = np.array([cell.replace(",", ".") for cell in cells], float)
            except ValueError:
                row = np.empty(0)
            widths = (len(rows[0]),) if rows else (8, 12, 16)
            if len(row) in widths:
                rows.append(row)
            elif cells and (len(row) > 1 or (rows and not line.lstrip().startswith("#"))):
                raise InputError(f"{file}: line {number} is no pose; a line holds {_FORMS}")
            elif not rows and len(header := _cells(line.lstrip("#% "))) == 8:
                names = [re.sub(r"^(t|p|pos)(?=[xyz]$)", "", _letters(name)) for name in header]
    if not rows:
        raise InputError(f"{file} holds no poses; it is UTF-8 text, and a line holds {_FORMS}")
    return names, np.array(rows)


def _cells(line: str) -> list[str]:
    """A comma parts cells, unless something else does: then it is a decimal mark."""
    line = line.replace("\N{MINUS SIGN}", "-")
    cells = re.findall(r"[^\s;|\"\x1a]+", re.sub(r"(?<!\d),|,(?![\d])", " ", line))
    return cells if len(cells) in (8, 12, 16) else re.findall(r"[^\s;|\"\x1a,]+", line)


def _letters(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())
