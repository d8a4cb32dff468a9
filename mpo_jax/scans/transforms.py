"""Rigid transforms, and ROS's tree of them over time. Messages may be rosbags' or rclpy's."""

import bisect
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans.recording import NANOSECONDS
from mpo_jax.scans.scan import Scan

MAX_GAP = 5 * NANOSECONDS  # The longest time that is bridged between two poses.
_KEPT = 3 * MAX_GAP
_MAX_SAMPLES = 20_000
_AT_THE_SENSOR = 0.05  # Metres: inside any housing.
_SAME_TIME = NANOSECONDS // 50

# A 4 x 4 matrix, or x, y, z and a quaternion's x, y, z, w. Few are ever needed as a matrix.
Pose = np.ndarray | tuple[float, ...]


class NoTransform(InputError):
    """The tree does not link two frames at that time. A later sweep may fare better."""


def pose_matrix(pose: Pose | Sequence[float]) -> np.ndarray:
    """The 4 x 4 matrix of a pose."""
    if isinstance(pose, np.ndarray) and pose.ndim == 2:
        return pose
    *position, x, y, z, w = pose
    s = 2 / (x * x + y * y + z * z + w * w or 1)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), position[0]],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), position[1]],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), position[2]],
            [0, 0, 0, 1],
        ]
    )


def blend(before: Pose, after: Pose, share: float) -> np.ndarray:
    """The pose `share` of the way from one to the next, which is close by."""
    pose = (1 - share) * pose_matrix(before) + share * pose_matrix(after)
    left, _, right = np.linalg.svd(pose[:3, :3])
    pose[:3, :3] = left @ right
    return pose


def transformed(scan: Scan, matrix: np.ndarray, frame: str | None = None) -> Scan:
    """The scan in another frame, to which `matrix` takes its points."""
    # The origin is taken off first: map coordinates can be too large to rotate in float32.
    origin = -matrix[:3, :3].T @ matrix[:3, 3]
    coarse = origin.astype(np.float32)
    planes = scan.xyz.T - coarse[:, None]
    planes -= (origin - coarse).astype(np.float32)[:, None]
    planes = np.einsum("ij,jn->in", matrix[:3, :3].astype(np.float32), planes)
    # Misses, stored as 0 0 0 and then moved with the rest, come back to lie at the sensor.
    returns = np.abs(planes).max(axis=0) > _AT_THE_SENSOR
    moved = dataclasses.replace(scan, xyz=planes.T, frame=frame)
    return moved if returns.all() else moved.take(returns)


def frame_name(name: str) -> str:
    """A frame's name without the slash that ROS 1 once put before it."""
    return name.lstrip("/")


def header_stamp(header: Any) -> int:
    """A header's time in nanoseconds."""
    return header.stamp.sec * NANOSECONDS + header.stamp.nanosec


@dataclasses.dataclass
class _Link:
    """A frame's poses in its parent. A static link has one, and no stamps."""

    parent: str
    is_odometry: bool = False
    stamps: list[int] = dataclasses.field(default_factory=list)
    poses: list[Pose] = dataclasses.field(default_factory=list)

    def add(self, stamp: int, pose: Pose) -> None:
        if not self.stamps or stamp < self.stamps[-1] - _KEPT:  # The clock may jump back.
            self.stamps, self.poses = [], []
        i = bisect.bisect_left(self.stamps, stamp)
        end = i + (self.stamps[i : i + 1] == [stamp])
        self.stamps[i:end], self.poses[i:end] = [stamp], [pose]
        while self.stamps[0] < stamp - _KEPT or len(self.stamps) > _MAX_SAMPLES:
            del self.stamps[0], self.poses[0]

    def at(self, stamp: int) -> np.ndarray | None:
        """Interpolates, or carries the motion on for one update's time. 0 means the latest."""
        stamps = self.stamps
        if not stamps or not stamp:
            return pose_matrix(self.poses[-1])
        i = max(min(bisect.bisect_left(stamps, stamp), len(stamps) - 1), 1)
        if len(stamps) > 1 and (gap := stamps[i] - stamps[i - 1]) <= MAX_GAP:
            share = (stamp - stamps[i - 1]) / gap
            if -1 <= share <= 2:
                return blend(self.poses[i - 1], self.poses[i], share)
        nearest = min(range(i - 1, min(i + 1, len(stamps))), key=lambda j: abs(stamps[j] - stamp))
        is_near = abs(stamps[nearest] - stamp) <= _SAME_TIME
        return pose_matrix(self.poses[nearest]) if is_near else None


class TransformTree:
    """Static transforms, and the last 15 seconds of those that move."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def __len__(self) -> int:
        return len(self._links)

    def add(self, parent: str, child: str, pose: Pose, stamp: int | None = None) -> None:
        """Sets the pose of `child` in `parent` at a time in nanoseconds, or for all times."""
        link = self._links.get(child)
        if stamp is None:
            self._links[child] = _Link(parent, poses=[pose])
            return
        if link is None or link.parent != parent or link.is_odometry:
            link = self._links[child] = _Link(parent)
        link.add(stamp, pose)

    def add_tf(self, message: Any, static: bool = False) -> None:
        """Takes a TFMessage."""
        for each in message.transforms:
            if pose := _pose(each.transform.translation, each.transform.rotation):
                frames = frame_name(each.header.frame_id), frame_name(each.child_frame_id)
                self.add(*frames, pose, None if static else header_stamp(each.header))

    def add_odometry(self, message: Any) -> None:
        """Takes an Odometry message, which counts only if TF does not say how its frame moves."""
        parent = frame_name(message.header.frame_id) or "odom"
        child = frame_name(message.child_frame_id) or "base_link"
        chain = self.ancestors(child)
        if len(chain) > 1 and self._links[chain[-2]].is_odometry:
            chain.pop()
        if parent in chain or self.moves(child, chain[-1]):
            return
        if not (numbers := _pose(message.pose.pose.position, message.pose.pose.orientation)):
            return
        root = chain[-1]
        pose = numbers if root == child else pose_matrix(numbers) @ self.lookup(child, root, 0)
        link = self._links.setdefault(root, _Link(parent, is_odometry=True))
        if link.parent == parent:
            link.add(header_stamp(message.header), pose)

    def ancestors(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        chain = [frame]
        while (link := self._links.get(chain[-1])) and link.parent not in chain:
            chain.append(link.parent)
        return chain

    def linked(self, frame: str) -> list[str]:
        """All the frames of the tree that holds `frame`, in order of name."""
        root = self.ancestors(frame)[-1]
        return sorted({root, *(name for name in self._links if self.ancestors(name)[-1] == root)})

    def moves(self, frame: str, other: str) -> bool:
        """Whether a link between two frames of one tree is not static."""
        between = set(self.ancestors(frame)) ^ set(self.ancestors(other))
        return any(self._links[name].stamps for name in between if name in self._links)

    def lookup(self, target: str, source: str, stamp: int) -> np.ndarray:
        """The matrix that takes points from `source` to `target` at a time; 0 is the latest."""
        up, down = self.ancestors(source), self.ancestors(target)
        if (common := next((name for name in up if name in down), None)) is None:
            raise NoTransform(f"TF does not link the frames {source} and {target}")
        matrices = []
        for chain in (down, up):
            matrix = np.eye(4)
            for name in chain[: chain.index(common)]:
                if (pose := self._links[name].at(stamp)) is None:
                    raise NoTransform(
                        f"TF has no pose of {name} in {self._links[name].parent} "
                        f"at the cloud's stamp, {stamp / NANOSECONDS:.3f}"
                    )
                matrix = pose @ matrix
            matrices.append(matrix)
        return np.linalg.solve(*matrices)


def _pose(position: Any, rotation: Any) -> tuple[float, ...] | None:
    pose = (position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w)
    return pose if abs(sum(pose)) < np.inf else None
