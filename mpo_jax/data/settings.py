"""The `data` part of a config, which is also what the TFDS builders take."""

import dataclasses
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mpo_jax.categories import ALL_CATEGORIES, CATEGORIES, UNKNOWN
from mpo_jax.conversion import changed
from mpo_jax.descriptors.describe import CHANNELS
from mpo_jax.errors import InputError, check_at_least, check_choice
from mpo_jax.scans.options import ReadOptions

if TYPE_CHECKING:
    from mpo_jax.geometry.view import View

DATASETS = ("mpo_sparse", "mpo_dense", "mpo_sim", "scan_folder")

# The settings that say where the files are, and nothing about what is made of them.
LOCATION = ("path", "manifest", "set_pattern")


@dataclasses.dataclass(frozen=True)
class DataSettings:
    """Which scans to use, and what to make of them. docs/configs.md explains each setting."""

    dataset: str = "mpo_sim"
    path: str = ""
    manifest: str = ""
    set_pattern: str = ""
    topic: str = ""
    frame: str = ""
    layout: str = ""
    units: str = ""
    scans_in: str = ""
    intensity_max: float = 0.0
    stride: int = 1
    check: bool = False
    drives: bool = True
    channels: tuple[str, ...] = ()

    projection: str = "beams"
    sensor: str = "hdl32e"
    shape: tuple[int, ...] = (32, 384)
    blend_holes: bool = True
    elevations: tuple[float, ...] = ()
    max_range: float = 0.0
    mount: tuple[float, ...] = ()
    height: float = 0.0
    body: tuple[float, ...] = ()

    seed: int = 0
    categories: tuple[str, ...] = CATEGORIES
    sets: int = 10
    scans_per_set: int = 50
    sites_per_set: int = 1
    rays: tuple[int, ...] = ()
    like: str = ""

    def __post_init__(self) -> None:
        check_choice("data.dataset", self.dataset, DATASETS)
        check_choice("data.projection", self.projection, ("beams", "points"))
        simulated = (*ALL_CATEGORIES, UNKNOWN)
        for key, choices in (("channels", CHANNELS), ("categories", simulated)):
            values = getattr(self, key)
            for value in values:
                check_choice(f"data.{key}", value, choices)
            if len(set(values)) < len(values):
                raise InputError(f"data.{key} has one name twice: {','.join(values)}")
        for key in ("seed", "height"):
            check_at_least(f"data.{key}", getattr(self, key), 0)
        for key, count in (("mount", 3), ("body", 6)):
            if len(getattr(self, key)) not in (0, count):
                raise InputError(f"data.{key} must be {count} numbers, not {getattr(self, key)}")
        for key in ("stride", "sets", "scans_per_set", "sites_per_set"):
            check_at_least(f"data.{key}", getattr(self, key), 1)
        for key in ("shape", "rays"):
            if (size := getattr(self, key)) and (len(size) != 2 or min(size) < 4):
                raise InputError(f"data.{key} must be ROWS,COLUMNS, each at least 4, not {size}")
        if self.like:
            check_choice("data.like", self.like, ("mpo_sparse", "mpo_dense", "ltp_paper"))
        if self.dataset == "mpo_sim" and (self.path or self.manifest):
            raise InputError(
                "this config simulates its scans and reads no files; "
                "for files, use the config sparse, dense or folder"
            )
        try:
            self.read_options()
        except InputError as error:
            raise InputError(f"data.{error}") from None
        try:
            re.compile(self.set_pattern)
        except re.error as error:
            raise InputError(f"data.set_pattern is no regular expression: {error}") from error

    def read_options(self) -> ReadOptions:
        """How the files are to be read."""
        keys = ("topic", "frame", "layout", "units", "scans_in", "intensity_max")
        return ReadOptions(**{key: getattr(self, key) or None for key in keys})

    def view(self) -> "View":
        """The projection that these settings ask for."""
        from mpo_jax.geometry.mount import make_mount
        from mpo_jax.geometry.view import make_view, points_view

        mount = make_mount(self.mount, self.height or None, self.body)
        if self.projection == "points":
            return points_view(mount)
        return make_view(
            self.sensor,
            self.shape,
            elevations=self.elevations,
            max_range=self.max_range or None,
            blend_holes=self.blend_holes,
            mount=mount,
        )

    def replace(self, **changes: Any) -> "DataSettings":
        """A copy with some settings changed. Paths and lists will do for text and tuples."""
        return changed(self, "data", changes)

    def resolved(self) -> "DataSettings":
        """A copy whose paths do not depend on the working directory."""
        paths = {key: getattr(self, key) for key in ("path", "manifest") if getattr(self, key)}
        return self.replace(**{k: Path(path).expanduser().resolve() for k, path in paths.items()})

    def changes(self) -> dict[str, Any]:
        """What differs from the defaults. A setting that a later release adds leaves this alone."""
        defaults = dataclasses.asdict(DataSettings())
        return {k: v for k, v in dataclasses.asdict(self).items() if v != defaults[k]}


_DENSE: dict[str, Any] = {"sensor": "focus3d", "shape": (192, 576), "drives": False}

# By TFDS name. The shipped configs start from these too.
PRESETS = {
    "mpo_sparse/paper": DataSettings("mpo_sparse"),
    "mpo_sparse/native": DataSettings("mpo_sparse", shape=()),
    "mpo_dense/paper": DataSettings("mpo_dense", **_DENSE),
    "mpo_dense/native": DataSettings("mpo_dense", **{**_DENSE, "shape": ()}),
    "mpo_sim/sparse": DataSettings(),
    "mpo_sim/dense": DataSettings(sets=7, scans_per_set=15, rays=(192, 576), **_DENSE),
    "mpo_sim/lms151": DataSettings(
        sensor="lms151", shape=(192, 576), drives=False, height=0.95, like="ltp_paper"
    ),
    "mpo_sim/any_sensor": DataSettings(
        sensor="auto",
        blend_holes=False,
        elevations=(21.5, -25.0),
        max_range=80.0,
        drives=False,
        scans_per_set=200,
        sites_per_set=100,
    ),
    "mpo_sim/points": DataSettings(
        projection="points",
        sensor="auto",
        blend_holes=False,
        drives=False,
        categories=(*ALL_CATEGORIES, UNKNOWN),
        sets=20,
        scans_per_set=400,
        sites_per_set=50,
    ),
    "scan_folder/default": DataSettings(
        "scan_folder", sensor="auto", blend_holes=False, check=True
    ),
    "scan_folder/points": DataSettings(
        "scan_folder", projection="points", sensor="auto", blend_holes=False, check=True
    ),
}
