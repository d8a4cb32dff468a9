"""Which TF frame is the sensor's, and bringing clouds into it.

TF does not say what a frame stands for, so this goes by the names of REP 105 and of the drivers.
"""

import contextlib
import dataclasses
import re
from collections.abc import Collection

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans.scan import Scan
from mpo_jax.scans.transforms import NoTransform, TransformTree, frame_name, transformed

_WORLD = re.compile(r"(^|_)(map|odom|odometry|world|earth|utm|enu|init)(_|\d|$)")
_VEHICLES = ("base_link", "base_footprint", "body", "base", "vehicle", "ego_vehicle", "chassis")
_LIDAR = re.compile(
    r"lidar|laser|velo(dyne|_link|$)|ouster|hesai|pandar|livox|robosense|vlp|vls|hdl"
    r"|(^|_)os\d*_?sensor"
)
_NOT_A_LIDAR = re.compile(r"imu|optical|camera|mount|bracket|plate")
_OUSTER_LIDAR = re.compile(r"(^|[_/])os\d*_lidar$")
# From Ouster's lidar frame, whose x points backwards, to its sensor frame; as for an OS1.
_TO_OUSTER_SENSOR = np.array([[-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 1, 0.03618], [0, 0, 0, 1]])
_ONE_SENSOR = 0.12  # Metres between the frames of its housing and of its beams, at most.


class SensorFrame:
    """Brings one topic's clouds into the sensor's frame, and finds where they were taken.

    Args:
      tree: The transforms, which the caller keeps up to date.
      frame: The sensor's frame, if the user names it.
      ignored: Frames that are not the sensor's, such as those of 2-D scanners.

    Attributes:
      track: The fixed frame and the moving one, once `pose` has found them.
    """

    def __init__(
        self, tree: TransformTree, frame: str | None = None, ignored: Collection[str] = ()
    ) -> None:
        self._tree = tree
        self._frame = frame and frame_name(frame)
        self._ignored = ignored
        self._chosen: dict[str, str] = {}
        self.track: tuple[str, str] | None = None

    def place(self, scan: Scan, stamp: int) -> Scan:
        """A cloud whose `frame` is set, in the sensor's frame. `stamp` is its header's.

        Raises:
          NoTransform: If TF lacks what it takes, at least for now.
          InputError: If several frames could be the sensor's.
        """
        source = scan.frame or ""
        if source not in self._chosen:
            self._chosen[source] = self._frame or choose_frame(self._tree, source, self._ignored)
        target = self._chosen[source]
        if target == source or not source:
            return scan if source else dataclasses.replace(scan, frame=target or None)
        if target == _housing(source):
            is_linked = target in self._tree.linked(source)
            matrix = self._tree.lookup(target, source, stamp) if is_linked else _TO_OUSTER_SENSOR
            return dataclasses.replace(transformed(scan, matrix, target), to_housing=matrix)
        return transformed(scan, self._tree.lookup(target, source, stamp), target)

    def pose(self, frame: str | None, *stamps: int) -> np.ndarray | None:
        """The pose of `frame` in the map or odometry frame, at the first stamp that TF covers.

        It is the vehicle's pose if TF does not link the sensor to it, and None if nothing moves.
        """
        if not self._tree:
            return None
        self.track = self.track or _track(self._tree, frame or "")
        for stamp in stamps:
            with contextlib.suppress(NoTransform):
                return self.track and self._tree.lookup(*self.track, stamp)
        return None


def as_published(scan: Scan) -> Scan:
    """An Ouster's cloud with its driver's intensity and frame, as models of format 1 learnt it."""
    if scan.to_housing is not None:
        scan = transformed(scan, np.linalg.inv(scan.to_housing))
    return scan if scan.signal is None else dataclasses.replace(scan, intensity=scan.signal)


def choose_frame(tree: TransformTree, frame: str, ignored: Collection[str] = ()) -> str:
    """The frame that a cloud in `frame` belongs in: the sensor's, or else the vehicle's."""
    if _is_lidar(frame):
        return _housing(frame)
    linked = tree.linked(frame)
    lidars = [name for name in linked if _is_lidar(name) and name not in ignored]
    vehicles = _vehicles(linked)
    below = [name for name in linked if name != frame and frame in tree.ancestors(name)]
    carries = any(name in below and tree.moves(name, frame) for name in vehicles)
    is_world = _is_world(frame) or (carries and frame not in vehicles)
    if not is_world and frame not in vehicles and set(lidars).isdisjoint(below):
        return frame
    sensors = _one_for_each_sensor(tree, lidars)
    if not sensors and not is_world:
        return frame
    if not sensors:
        parents = {parent for name in linked for parent in tree.ancestors(name)[1:]}
        leaves = [name for name in linked if name not in parents and not _is_world(name)]
        sensors = vehicles[:1] or leaves
    if len(sensors) > 1:
        raise InputError(
            f"its clouds are in the frame {frame}, and several frames could be the sensor's; "
            f"choose one with --frame: {', '.join(sensors)}"
        )
    if not sensors:
        raise NoTransform(
            f"its clouds are in the frame {frame}, and no TF or odometry says where the sensor is "
            f"in that; if they are centred on the sensor all the same, give --frame={frame}"
        )
    return sensors[0]


def _plain(frame: str) -> str:
    return frame.rpartition("/")[2].lower()


def _is_world(frame: str) -> bool:
    return bool(_WORLD.search(_plain(frame)))


def _is_lidar(frame: str) -> bool:
    name = frame.lower().replace("/", "_")
    return bool(_LIDAR.search(name)) and not (_NOT_A_LIDAR.search(name) or _is_world(frame))


def _vehicles(frames: Collection[str]) -> list[str]:
    return [frame for name in _VEHICLES for frame in frames if _plain(frame) == name]


def _housing(frame: str) -> str:
    """The frame that a capture of the same sensor is in."""
    return frame.removesuffix("lidar") + "sensor" if _OUSTER_LIDAR.search(frame) else frame


def _one_for_each_sensor(tree: TransformTree, lidars: list[str]) -> list[str]:
    """Leaves out the housings of sensors, which drivers give a frame above that of the beams."""
    housings = {
        parent
        for name in lidars
        for parent in tree.ancestors(name)[1:]
        if parent in lidars and np.linalg.norm(tree.lookup(parent, name, 0)[:3, 3]) < _ONE_SENSOR
    }
    beams = [name for name in lidars if name not in housings]
    return [_housing(name) if _housing(name) in lidars else name for name in beams]


def _track(tree: TransformTree, frame: str) -> tuple[str, str] | None:
    """The fixed frame, and the frame whose way through it is followed."""
    for moving in (frame, *_VEHICLES):
        above = [name for name in tree.ancestors(moving) if tree.moves(moving, name)]
        if fixed := [name for name in above if _is_world(name)]:
            local = [name for name in fixed if _plain(name) not in ("earth", "utm")]
            return (local or fixed)[-1], moving
        if above and not _vehicles(above[-1:]):
            return above[-1], moving
    return None
