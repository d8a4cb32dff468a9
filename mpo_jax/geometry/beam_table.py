"""A user's own beam table: a list of elevations, Ouster metadata or a Velodyne calibration."""

import csv
import dataclasses
import json
import math
import re
from pathlib import Path

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.geometry.sensors import SENSORS, Sensor, unlisted_sensor

MAX_BYTES = 1 << 20
_HEADING = re.compile(r"elev|altitude|vert(?!.*offset)|pitch", re.IGNORECASE)
_UNIT = re.compile(r"deg|rad|angle|°|^[- ]+$", re.IGNORECASE)
# What may follow the beams: the checksum of Hesai's tables, a spreadsheet's total, or a fence.
_FOOTER = re.compile(r"\W*([0-9a-f]{32,}|total|sum|mean|average)\b|```", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)


def read_beam_table(path: Path) -> Sensor:
    """The profile that a file describes, named after the file."""
    try:
        if path.stat().st_size > MAX_BYTES or not path.is_file():
            raise InputError(f"not a beam table, which is a file of up to {MAX_BYTES:,} bytes")
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            return _ouster(path.name, json.loads(text))
        if path.suffix.lower() in (".yaml", ".yml"):
            radians = re.findall(r"\bvert_correction\s*:\s*([^\s,}]+)", text)
            return unlisted_sensor(path.name, _checked([math.degrees(float(r)) for r in radians]))
        return unlisted_sensor(path.name, _checked(_listed(text)))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give a beam table or a sensor") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save the beam table as UTF-8") from error
    except (ValueError, TypeError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error


def _ouster(name: str, metadata: object) -> Sensor:
    if not isinstance(metadata, dict):
        raise InputError("not an Ouster's metadata")
    # Newer firmware groups the same keys in sections.
    fields = dict(metadata)
    for section in metadata.values():
        fields.update(section if isinstance(section, dict) else {})
    elevations = _checked(fields.get("beam_altitude_angles", []))
    sensor = unlisted_sensor(
        name, elevations, int(str(fields.get("lidar_mode", 1024)).split("x")[0])
    )
    line = SENSORS.get(f"os{str(fields.get('prod_line'))[3:4]}-128", sensor)
    return dataclasses.replace(sensor, min_range=line.min_range, max_range=line.max_range)


def _listed(text: str) -> list[float]:
    """The elevations in one row, in one column, or in the column with a heading that says so."""
    rows = _cells(text)
    first = next((i for i, row in enumerate(rows) if _is_data(row)), len(rows))
    titled = [i for i in range(first) if _HEADING.search(" ".join(rows[i]))]
    headings, data = rows[first - 1] if first else [], rows[first:]
    if len(data) == 1:
        return [_number(cell) for cell in data[0] if cell]
    if titled and data and len(rows[titled[-1]]) == len(data[0]):
        # Below the headings only units may be skipped; anything else is a mistyped angle.
        between = rows[titled[-1] + 1 : first]
        units = [row for row in between if _UNIT.search(" ".join(row))]
        headings = [" ".join(cells) for cells in zip(rows[titled[-1]], *units, strict=False)]
        data = [row for row in between if row not in units] + data
    named = [i for i, heading in enumerate(headings) if _HEADING.search(heading)]
    width = max(map(len, data), default=0)
    columns = [[row[i] if i < len(row) else "" for row in data] for i in range(width)]
    if len(named) != 1 or len(headings) < width or named[0] >= width:
        named = [i for i, cells in enumerate(columns) if any(cells) and not _counts_up(cells)]
    if len(named) > 1:
        raise InputError("cannot tell which column holds the angles; head it 'elevation'")
    angles = [_number(cell) for i in named for cell in columns[i]]
    in_radians = any(re.search(r"\brad|_rad", headings[i].lower()) for i in named if headings[i:])
    return [math.degrees(angle) for angle in angles] if in_radians else angles


def _cells(text: str) -> list[list[str]]:
    lines = [
        line.split("#")[0] if re.match(r"\s*#\s", line) else line for line in text.splitlines()
    ]
    lines = [
        line.strip(" ").replace("\N{MINUS SIGN}", "-") for line in lines if line.strip(",;\t ")
    ]
    while lines and _FOOTER.match(lines[-1]):
        lines.pop()
    last = lines[-1] if lines else ""
    # Alone on its line, "-1,5" is a decimal comma; "0,-15" or "1,15" under two headings is not.
    one_column = all(_NUMBER.fullmatch(line) for line in lines if line[0] in "+-0123456789")
    one_column &= any(line[0] == "-" for line in lines)
    separator = next((mark for mark in ";\t|," if mark in last), None)
    if one_column or separator is None:
        return [re.split(r"\s+(?![(\[°])", line) for line in lines]
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator)]


def _is_data(row: list[str]) -> bool:
    numbers = sum(bool(_NUMBER.fullmatch(_bare(cell))) for cell in row)
    return numbers > 0 and 2 * numbers >= sum(map(bool, row)) and not _HEADING.search(" ".join(row))


def _counts_up(cells: list[str]) -> bool:
    """Whether a column numbers the beams."""
    return all(map(str.isdecimal, cells)) and any(
        sorted(map(int, cells)) == list(range(start, start + len(cells))) for start in (0, 1)
    )


def _bare(cell: str) -> str:
    return cell.strip('"° ')


def _number(cell: str) -> float:
    if not _NUMBER.fullmatch(_bare(cell)):
        raise InputError(f"{cell[:40]!r} is not an elevation in degrees")
    return float(_bare(cell).replace(",", "."))


def _checked(angles: list[float]) -> np.ndarray:
    """Degrees, highest first."""
    elevations = np.sort(np.array(angles, float))[::-1]
    if elevations.ndim != 1 or len(elevations) < 2:
        raise InputError(
            "has no beam angles; give a list of elevations in degrees, an Ouster's metadata "
            "(.json) or a Velodyne's calibration (.yaml)"
        )
    if not np.all(np.abs(elevations) <= 90):
        raise InputError("elevations must be degrees above the horizon, from -90 to 90")
    if np.ptp(elevations) < np.pi:
        raise InputError("its beams span under 3.2 degrees, as if in radians; give degrees")
    if len(same := elevations[1:][np.diff(elevations) > -0.005]):
        raise InputError(f"lists the elevation {same[0]:g} twice; give each beam once")
    return elevations
