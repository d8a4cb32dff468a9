"""What a user can say about files that do not say it themselves."""

import dataclasses
import math
import re
from typing import Any

from mpo_jax.errors import InputError, check_choice

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
SCANS_IN = ("sensor", "world")
_UNIT_SPELLINGS = {
    "m": r"m|met(er|re)s?",
    "cm": r"cm|centimet(er|re)s?",
    "mm": r"mm|millimet(er|re)s?",
    "ft": r"(us|survey|international)*(ft|foot|feet)(us)?",
    "in": r"in|inch(es)?",
}
_UNIT_IN_BRACKETS = re.compile(r"[\[(] *(?:in +)?(.+?) *[\])]")
_UNIT_SUFFIX = re.compile(r"^(\W*[xyz])[ _/]+(?:in +)?([a-z]+)$", re.IGNORECASE)
_UNIT_LINE = re.compile(r"^\W*units *[:=] *(\w+)", re.IGNORECASE | re.MULTILINE)
_UNIT_MENTION = re.compile(
    r"\b(?:units?\W+(?:are +|in +)*|coordinates in +)((?:us |survey )*\w+)", re.IGNORECASE
)


def unit_named(text: str) -> str | None:
    """The key in `METRES_PER_UNIT` of a unit as a file spells it, or None."""
    text = re.sub(r"[\W_]", "", text.lower())
    return next((key for key, form in _UNIT_SPELLINGS.items() if re.fullmatch(form, text)), None)


def split_unit(field: str) -> tuple[str, str | None]:
    """A field's name and its unit, if it has one: `x (mm)`, `X[mm]` and `x_mm` do."""
    if found := _UNIT_IN_BRACKETS.search(field):
        return field[: found.start()], found[1]
    found = _UNIT_SUFFIX.match(field)
    return (found[1], found[2]) if found and unit_named(found[2]) else (field, None)


def unit_in_comments(text: str) -> str:
    """The unit that a file's title or comments give; by default, metres."""
    mentioned = filter(unit_named, _UNIT_MENTION.findall(text))
    return next(mentioned, None) or next(iter(_UNIT_LINE.findall(text)), "m")


def metres_per(unit: str) -> float:
    """The length of a unit that a file names. One that is not known is refused."""
    if (key := unit_named(unit)) is None:
        raise InputError(
            f"its coordinates are in {unit!r:.60}, which is no known unit of length; "
            f"give --units: {', '.join(METRES_PER_UNIT)}"
        )
    return METRES_PER_UNIT[key]


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """How to read scans. None leaves the choice to the file, which is refused if it is ambiguous.

    Attributes:
      topic: A bag's topic, several with commas to merge them, or a capture's ADDRESS:PORT.
      frame: The sensor's TF frame in a bag.
      poses: The path of a KITTI or TUM pose file, for a folder of scans.
      scans_in: "sensor" or "world": the frame of points that come with a VIEWPOINT or a pose.
      layout: The record of a `.bin` file: a name such as "kitti", or fields such as
        "x,y,z,intensity:u1,_:3".
      units: The unit of a scan file's coordinates: "m", "cm", "mm", "ft" or "in".
      intensity_max: The intensity that stands for a reflectance of 1.
    """

    topic: str | None = None
    frame: str | None = None
    poses: str | None = None
    scans_in: str | None = None
    layout: str | None = None
    units: str | None = None
    intensity_max: float | None = None

    def __post_init__(self) -> None:
        if self.scans_in is not None:
            check_choice("scans_in", self.scans_in, SCANS_IN)
        if self.units is not None:
            check_choice("units", self.units, METRES_PER_UNIT)
        if self.intensity_max is not None and not 0 < self.intensity_max < math.inf:
            raise InputError(f"intensity_max must be a positive number, not {self.intensity_max}")

    def keywords(self) -> dict[str, Any]:
        """The options that are set, as keywords for `read_scan` and `read_scans`."""
        return {name: value for name, value in vars(self).items() if value is not None}
