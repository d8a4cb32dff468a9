"""The route of a drive as GeoJSON (RFC 7946), with a feature for each stretch.

GeoJSON's coordinates are longitude and latitude. Metres in a map or odometry frame would put the
route off the coast of Africa, so without GPS a feature has no geometry, and its metres are in the
property `local_route`.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mpo_jax.errors import InputError
from mpo_jax.inference.batch import ScanResult
from mpo_jax.inference.stretches import REFUSED, Row, Tally
from mpo_jax.report.colours import colour
from mpo_jax.storage import MARK, write_lines

_MAX_SCANS = 20_000  # In one feature, so that memory stays flat.


def write_geojson(path: Path, rows: Iterable[Row], simulated: bool) -> bool:
    """Streams the features to a file, all or nothing. Returns whether any is on the Earth."""
    has_gps = has_poses = False

    def lines() -> Iterator[str]:
        nonlocal has_gps, has_poses
        yield f'{{"type": "FeatureCollection", "generator": "{MARK}", "features": ['
        for number, feature in enumerate(_features(rows, simulated)):
            has_gps |= feature["geometry"] is not None
            has_poses |= "local_route" in feature["properties"]
            yield (",\n" if number else "\n") + json.dumps(feature)
        if not (has_gps or has_poses):
            raise InputError(
                "no scan has a GPS fix or a pose, so there is no route for a .geojson file; "
                "a .csv or .html output needs none"
            )
        yield "\n]}\n"

    write_lines(path, lines())
    return has_gps


def _features(rows: Iterable[Row], simulated: bool) -> Iterator[dict[str, Any]]:
    tally, current = None, None
    fixes: list[list[float]] = []
    poses: list[list[float]] = []
    for drive, result, update in rows:
        is_same_drive = drive == current
        if is_same_drive:  # A line runs on to the next one's start, so the route has no gaps.
            _extend(fixes, poses, result)
        if not (
            tally and is_same_drive and tally.scans < _MAX_SCANS and tally.take(result, update)
        ):
            if tally:
                yield _feature(tally, fixes, poses, simulated)
            tally, current, fixes, poses = Tally.starting(drive.path, result, update), drive, [], []
            _extend(fixes, poses, result)
    if tally:
        yield _feature(tally, fixes, poses, simulated)


def _extend(fixes: list[list[float]], poses: list[list[float]], result: ScanResult) -> None:
    for line, point, digits in ((fixes, result.fix, 7), (poses, result.position, 3)):
        if point and line[-1:] != [rounded := [round(value, digits) for value in point]]:
            line.append(rounded)


def _feature(
    tally: Tally, fixes: list[list[float]], poses: list[list[float]], simulated: bool
) -> dict[str, Any]:
    properties: dict[str, Any] = {
        "source": str(tally.path),
        "category": None if tally.label == REFUSED else tally.label,
        "probability": tally.probability and round(tally.probability, 3),
        "scans": tally.scans,
        "first": tally.first.source,
        "last": tally.last.source,
        "start": tally.first.elapsed and round(tally.first.elapsed, 6),
        "end": tally.last.elapsed and round(tally.last.elapsed, 6),
        "simulated_model": simulated,
        "stroke": colour(tally.label),  # Web maps draw the line in it.
    }
    if poses and not fixes:
        properties["local_route"] = poses
    return {"type": "Feature", "geometry": _geometry(fixes), "properties": properties}


def _geometry(fixes: list[list[float]]) -> dict[str, Any] | None:
    """A line is parted where it crosses longitude 180, or a map would draw it round the world."""
    parts: list[list[list[float]]] = []
    for fix in fixes:
        if not parts or abs(fix[0] - parts[-1][-1][0]) > 180:
            parts.append([])
        parts[-1].append(fix)
    lines = [part for part in parts if len(part) > 1]
    if len(lines) > 1:
        return {"type": "MultiLineString", "coordinates": lines}
    if lines:
        return {"type": "LineString", "coordinates": lines[0]}
    return {"type": "Point", "coordinates": fixes[0]} if fixes else None
