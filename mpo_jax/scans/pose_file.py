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


def calibration_file(folder: Path) -> Path:
    """Where KITTI keeps the calibration of the scans in a folder."""
    return folder.absolute().parent / "calib.txt"


def read_trajectory(file: Path, calibration: Path | None = None) -> Trajectory:
    """The poses in a file. KITTI's are the camera's, if its `calibration` has the line `Tr`."""
    rows = _table(file)
    if rows.shape[1] == 8:
        poses = np.array([pose_matrix(row) for row in rows[:, 1:].tolist()])
        sound = np.abs(np.linalg.norm(rows[:, 4:], axis=1) - 1) < 0.02
        times = rows[:, 0]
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


def _table(file: Path) -> np.ndarray:
    """The rows of numbers. Columns that a header names are put in TUM's order."""
    if file.stat().st_size > _MAX_BYTES:
        raise InputError(f"{file} is past the limit of {_MAX_BYTES:,} bytes for a pose file")
    order: list[int] = []
    rows: list[np.ndarray] = []
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            cells = _cells(line[:MAX_LINE])
            is_comment = re.match(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]))", line)  # Not #DIV/0!
            if not rows and (named := _tum_order(cells)):
                order = named
            elif cells and not is_comment and (rows or sum(map(_has_digit, cells)) > 6):
                try:
                    kept = [cells[i] for i in order] or cells
                    row = np.array([cell.replace(",", ".") for cell in kept], float)
                except (ValueError, IndexError):
                    row = np.empty(0)
                if len(row) not in ((len(rows[0]),) if rows else (8, 12, 16)):
                    raise InputError(f"{file}: line {number} is no pose; a line holds {_FORMS}")
                rows.append(row)
    if not rows:
        raise InputError(f"{file} holds no poses; it is UTF-8 text, and a line holds {_FORMS}")
    return np.array(rows)


def _cells(line: str) -> list[str]:
    """A comma parts cells, unless something else does: then it is a decimal mark."""
    line = re.sub(r"\[[a-z]*\]|^\s*[#%]", "", line.replace("\N{MINUS SIGN}", "-"))
    cells = [cell for part in re.split(r'[\s;|"\x1a]', line) if (cell := part.strip(","))]
    return cells if len(cells) >= 8 else [part for c in cells for part in c.split(",") if part]


def _tum_order(header: list[str]) -> list[int]:
    """Where a header has the time, x, y, z, qx, qy, qz and qw; nothing if it is no header."""
    letters = (re.sub(r"[^a-z]", "", name.lower()) for name in header)
    names = [re.sub(r"^(t|p|pos)(?=[xyz]$)", "", name) for name in letters]
    if not set(_TUM) < set(names):
        return []
    others = [i for i, name in enumerate(names) if name not in _TUM]
    time = next((i for i in others if re.search("time|stamp|^t$", names[i])), others[0])
    return [time, *map(names.index, _TUM)]


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
