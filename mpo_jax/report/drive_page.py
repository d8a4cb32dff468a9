"""The drive page, on which a user looks through recordings and names their stretches."""

import bisect
import itertools
import math
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mpo_jax.evaluation.segments import find_starts, group_stretches, variation
from mpo_jax.inference.batch import Input
from mpo_jax.inference.model import Model
from mpo_jax.inference.stretches import REFUSED
from mpo_jax.report.colours import NAMED_COLOURS
from mpo_jax.report.drive_log import DriveLog, Step
from mpo_jax.report.html import render
from mpo_jax.storage import fingerprint, write_text

MAX_STRETCHES = 200
_LOOK = 2.0  # Seconds after which a sweep is a fresh look at its place.
_FRAME_PERIOD = 0.1  # Seconds between scan files, which have no times.
_METRES_PER_DEGREE = 111_195.0


def write_drive_page(
    path: Path,
    log: DriveLog,
    inputs: Sequence[Input],
    model: Model,
    manifest: str,
    teach_flags: Sequence[str] = (),
) -> None:
    """Writes the page of a log in which some scan was classified.

    Args:
      path: Where to.
      log: The scans.
      inputs: What they were read from.
      model: What classified them.
      manifest: The name under which the page saves.
      teach_flags: What `teach` needs besides the manifest to read the scans in the same way.
    """
    drives, steps, categories = log.drives(), log.steps, model.categories
    labels = [step.labels.most_common(1)[0][0] for step in steps]
    answers = list(dict.fromkeys([*categories, *labels]))
    numbers = [step.number for step in steps]
    root = Path(os.path.commonpath([own[0].drive.path.absolute().parent for own in drives]))
    described = [_describe(own, inputs, root) for own in drives]
    data = {
        # It does not depend on the model, so the names survive a page that is made again.
        "key": fingerprint([[drive["path"], drive["marks"]] for drive in described]),
        "manifest": manifest,
        "colours": NAMED_COLOURS,
        "categories": list(categories),
        "answers": answers,
        "drives": described,
        "answer": [answers.index(label) for label in labels],
        "percent": [round(100 * step.confidence / step.labels.total()) for step in steps],
        "scans": [step.labels.total() for step in steps],
        "stretches": find_stretches(drives, log.step_size * inputs[0].stride),
        "sketched": [bisect.bisect_right(numbers, number) - 1 for number, _ in log.sketches],
    }
    first, others = described[0]["name"], len(drives) - 1
    page = render(
        "drive.html",
        title=f"{first} and {others:,} more" if others else first,
        data=data,
        sketches=[sketch for _, sketch in log.sketches],
        simulated_model=model.simulated,
        refused=sum(step.labels[REFUSED] for step in steps),
        command=shlex.join(["mpo-jax", "teach", f"./{manifest}", "--workdir=taught", *teach_flags]),
    )
    write_text(path, page)


def find_stretches(drives: Sequence[Sequence[Step]], step_size: int) -> list[dict[str, int]]:
    """The first step and the group of each stretch. Groups span drives, and stretches do not."""
    embeddings = _embeddings([step for own in drives for step in own])
    edges = list(itertools.accumulate(map(len, drives), initial=0))
    lags = [_lag(own, step_size) for own in drives]
    variance = variation(embeddings, min(lags))
    starts = []
    for (first, end), lag in zip(itertools.pairwise(edges), lags, strict=True):
        most = math.ceil(MAX_STRETCHES * (end - first) / len(embeddings))
        starts += [first + i for i in find_starts(embeddings[first:end], lag, variance, most)]
    groups = group_stretches(embeddings, starts, variance)
    return [{"start": start, "group": group} for start, group in zip(starts, groups, strict=True)]


def _embeddings(steps: Sequence[Step]) -> np.ndarray:
    """(steps, D) means. A step of refused scans has zeros, far from any other."""
    sums = np.array(np.broadcast_arrays(*(step.embedding for step in steps)), np.float32)
    counts = [max(step.labels.total() - step.labels[REFUSED], 1) for step in steps]
    return sums / np.array(counts, np.float32)[:, None]


def _lag(steps: Sequence[Step], step_size: int) -> int:
    """How many steps make one look. In a short drive it is fewer, so that it can still be cut."""
    period = step_size * _FRAME_PERIOD
    if steps[0].drive.is_recording and len(steps) > 1:
        period = max(float(np.median(np.diff([step.start or 0.0 for step in steps]))), 1e-3)
    return max(1, min(round(_LOOK / period), len(steps) // 16))


def _describe(steps: Sequence[Step], inputs: Sequence[Input], root: Path) -> dict[str, Any]:
    """A drive. Its `marks` say where each step starts and the last one ends.

    In a recording they are milliseconds on the clock of `start` and `end`. In a folder they count
    its `files`. The path is absolute, since a browser saves the manifest in a folder of its own.
    """
    drive, first = steps[0].drive, steps[0].index
    path, files = drive.path.resolve(), None
    if drive.is_recording:
        times = [*(step.start or 0.0 for step in steps), (steps[-1].last or 0.0) + 1e-3]
        marks = list(itertools.accumulate((round(1e6 * time) // 1000 for time in times), max))
    else:
        own = itertools.takewhile(lambda each: each.drive() == drive, inputs[first:])
        files = [each.path.name for each in own]
        marks = [*(step.index - first for step in steps), len(files)]
    return {
        # Many drives' folders have one name, as KITTI's velodyne_points/data do. A name need only
        # tell this page's apart, but a set also those of a manifest that is joined to this one.
        "name": " ".join([str(drive.path.absolute().relative_to(root)), *drive.parts]),
        "set": " ".join([str(path), *drive.parts]),
        "path": str(path),
        "topic": inputs[first].options.topic if drive.is_recording else None,
        "files": files,
        "marks": marks,
        **_route(steps),
    }


def _route(steps: Sequence[Step]) -> dict[str, Any]:
    """Each step's metres east and north if most have a GPS fix, or else its x and y."""
    fixes = [step.fix for step in steps if step.fix]
    positions = [step.position for step in steps if step.position]
    has_gps = 2 * len(fixes) > len(positions)
    if not (has_gps or positions):
        return {"route": None, "gps": False}
    origin = (fixes if has_gps else positions)[0]

    def metres(point: tuple[float, ...]) -> list[float]:
        x, y = point[0] - origin[0], point[1] - origin[1]
        if has_gps:
            east = (x + 180) % 360 - 180
            x = east * _METRES_PER_DEGREE * math.cos(math.radians(origin[1]))
            y *= _METRES_PER_DEGREE
        return [round(x, 2), round(y, 2)]

    points = (step.fix if has_gps else step.position for step in steps)
    return {"route": [point and metres(point) for point in points], "gps": has_gps}
