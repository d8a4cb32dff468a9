"""Works out from the first lines of a text file where its points are."""

import csv
import dataclasses
import re

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.scans.options import split_unit, unit_in_comments, unit_named
from mpo_jax.scans.points import plain_name, point_fields
from mpo_jax.scans.rows import plain_row

COMMENT = r'[ \t"]*(#(?!N/A)|//)'
# A comma comes late since it may be the decimal point. None stands for runs of blanks.
_DELIMITERS = (";", "|", "\t", ",", None)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_ADD_HEADER = "put a header line above the points that names the columns, such as x,y,z,intensity"


@dataclasses.dataclass(frozen=True)
class Layout:
    """How to parse a text file.

    Attributes:
      first_line: Where the points begin, from 0.
      delimiter: What parts the cells; None for blanks.
      decimal_point: A point or a comma.
      width: Cells in a row.
      filled: Those up to the last that is not always empty.
      keep: The positions of x, y, z and any intensity.
      units: What the lines above the points call the units of x, y and z.
      count: The number of points, if a line announces it.
    """

    first_line: int
    delimiter: str | None
    decimal_point: str
    width: int
    filled: int
    keep: list[int]
    units: list[str]
    count: int | None


def find_layout(lines: list[str], is_pts: bool) -> Layout:
    """The layout of a file that begins with `lines`: titles, a header, a count, then points."""
    if any("\0" in line for line in lines):
        raise InputError("not UTF-8 text; if it is UTF-16 ('Unicode text'), save it as CSV UTF-8")
    header_at = next((i for i, line in enumerate(lines) if _names(line)), -1)
    names = _names(lines[header_at]) if header_at >= 0 else []
    body = {
        i: line for i, line in enumerate(lines) if i > header_at and not re.match(COMMENT, line)
    }
    delimiter = _delimiter(list(body.values()))
    table = {i: _cells(line, delimiter) for i, line in body.items()}
    first = next((i for i, cells in table.items() if _begins_points(cells, bool(names))), None)
    if first is None:
        raise InputError(f"its rows do not begin with x, y and z; {_ADD_HEADER}")
    above = [cells for i, cells in table.items() if i < first and any(cells)]
    width = len(table[first])
    points = [
        cells for i, cells in table.items() if i >= first and len(cells) == width and any(cells)
    ]
    if names:
        keep = _named_columns(names, points)
    elif above and len(above[-1]) == width and all(above[-1]):
        raise InputError(f"the header {above[-1]!r:.200} does not name x, y and z; rename them")
    else:
        keep = _unnamed_columns(points, delimiter, is_pts)
    announced = "".join(above[-1]) if above and not any(above[-1][1:]) else ""
    return Layout(
        first_line=first,
        delimiter=delimiter,
        decimal_point="," if any("," in cells[i] for cells in points for i in keep[:3]) else ".",
        width=width,
        filled=_filled(points),
        keep=keep,
        units=[_unit(i, names, above, lines[:first]) for i in keep[:3]],
        count=int(announced) if announced.isdecimal() else None,
    )


def _unit(column: int, names: list[str], above: list[list[str]], titles: list[str]) -> str:
    """A column's unit: from its name, a row of units below the header, or a title."""
    if names and (named := split_unit(names[column])[1]):
        return named
    for cells in above if names else []:
        cell = "".join(cells[column : column + 1])
        if cell and (unit_named(cell) or cells.count(cell) >= 3):
            return cell
    return unit_in_comments("".join(titles))


def _filled(points: list[list[str]]) -> int:
    return max(i for i, column in enumerate(zip(*points, strict=True), 1) if any(column))


def _cells(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return plain_row(line).split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]


def _numbers(cells: list[str]) -> int:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells)


def _value(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _names(line: str) -> list[str]:
    """The cells of a header line, or none if the line does not name x, y and z."""
    if not re.search("[xX]|Points", line):
        return []
    # A unit stays with its name where blanks part the columns.
    line = re.sub(r" +(?=[\[(])", "", re.sub("^ *(#|//|%) *", "", line))
    for delimiter in _DELIMITERS:
        cells = _cells(line, delimiter)
        if {"x", "y", "z"} <= set(map(plain_name, cells)) and not _numbers(cells):
            return cells
    return []


def _delimiter(lines: list[str]) -> str | None:
    """The delimiter of the last of the lines that hold three numbers, well past any title."""
    for line in reversed(lines):
        for delimiter in _DELIMITERS:
            if _numbers(_cells(line, delimiter)) >= 3:
                return delimiter
    raise InputError("its first lines hold no row of three or more numbers: not a list of points")


def _begins_points(cells: list[str], below_header: bool) -> bool:
    # Lenient, so that a damaged first row is reported, not passed over as a title.
    return sum(map(bool, cells)) > 1 and _numbers(cells if below_header else cells[:3]) >= 2


def _named_columns(names: list[str], points: list[list[str]]) -> list[int]:
    named = max(i for i, name in enumerate(names) if name) + 1
    if named > len(points[0]) or any(any(cells[len(names) :]) for cells in points):
        raise InputError(
            f"the header names {named} columns, but the row {points[0]!r:.100} has {len(points[0])}"
        )
    return point_fields(names)


def _unnamed_columns(points: list[list[str]], delimiter: str | None, is_pts: bool) -> list[int]:
    """x, y and z come first; intensity is taken only where it cannot be a colour or a normal."""
    values = np.array([[_value(cell) for cell in row] for row in points])
    width = _filled(points)
    whole = (values == np.round(values)).all(axis=0)
    if width < 3 or (delimiter == "," and width >= 6 and whole[:6].all()):
        raise InputError(f"cannot tell x, y and z in the row {points[0]!r:.100}; {_ADD_HEADER}")
    if width > 3 and len(values) > 10 and whole[0] and (np.diff(values[:, 0]) > 0).all():
        raise InputError(f"the first column counts the rows, so it is not x; {_ADD_HEADER}")
    colour = whole & ((values >= 0) & (values <= 255)).all(axis=0)
    if width in (4, 5) or (width == 7 and (is_pts or (colour[4:7].all() and not colour[3]))):
        return [0, 1, 2, 3]
    if width == 7 and colour[3:6].all() and not colour[6]:  # CloudCompare puts colour first.
        return [0, 1, 2, 6]
    return [0, 1, 2]
