"""Chooses the scans to explain, from files or from a fold's test scans."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mpo_jax.data.picking import pick_scan
from mpo_jax.data.sets import FoldId
from mpo_jax.errors import InputError
from mpo_jax.explain.points import scan_points
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.inference.loading import load
from mpo_jax.inference.model import Model
from mpo_jax.jobs.stored import stored_panoramas
from mpo_jax.runs.folder import Run
from mpo_jax.runs.predictions import FoldPredictions
from mpo_jax.scans.read import is_recording, read_scans
from mpo_jax.scans.scan import Scan

Item = TypeVar("Item")


@dataclasses.dataclass(frozen=True, eq=False)
class Subject:
    """A scan to explain.

    Attributes:
      model: The one that judges it.
      source: Its name in messages.
      name: The start of its files' names.
      pano: What the model sees of it.
      points: (N, 3) for the view from above; None for the panorama's own.
      category: The one whose score is mapped; None for the predicted one.
      drawn: Whether it gets a figure.
    """

    model: Model
    source: str
    name: str
    pano: Panorama
    points: np.ndarray | None
    category: str | None
    drawn: bool = True


def spread_out(items: Sequence[Item], count: int | None) -> list[Item]:
    """At most `count` items, each from the middle of an equal share. None takes all."""
    count = min(count or len(items), len(items))
    return [items[(2 * i + 1) * len(items) // (2 * count)] for i in range(count)]


def file_subjects(
    model: Model,
    path: Path,
    category: str | None = None,
    *,
    index: int | None = None,
    check: bool = True,
    **options: Any,
) -> Iterator[Subject | InputError]:
    """Each scan of a file, or why it is refused. A recording gives only one sweep.

    The `options` are those of `read_scans`.
    """
    stem = Path(path.absolute().name.removesuffix(".gz")).stem

    def subject(scan: Scan) -> Subject | InputError:
        try:
            pano = model.project(scan, check)
        except InputError as error:
            return error
        name = stem + scan.source.removeprefix(str(path))  # As in " sweep 3".
        return Subject(model, scan.source, name, pano, scan_points(scan.xyz, model.view), category)

    try:
        if index is not None or is_recording(path):
            yield subject(pick_scan(path, index, **options))
        else:
            yield from map(subject, read_scans(path, **options))
    except InputError as error:
        yield error


def held_out_subjects(
    run: Run, folds: Sequence[FoldId], count: int | None, figures: int, category: str | None = None
) -> tuple[int, Iterator[Subject]]:
    """How many test scans are chosen, and each with the model of the fold that held it out.

    Args:
      run: The run.
      folds: Finished folds that have test scans.
      count: How many scans to take from each category, evenly along its drives; None for all.
      figures: How many of those get a figure.
      category: The only one to take scans from, if any.
    """
    categories = run.dataset().categories
    tested: dict[int, tuple[FoldId, str, str]] = {}
    for fold in folds:
        said = FoldPredictions.load(run.fold_folder(fold))
        for index, label, source in zip(
            said.indices.tolist(), said.labels, said.sources, strict=True
        ):
            tested.setdefault(index, (fold, categories[label], str(source)))
    chosen: set[int] = set()
    drawn: set[int] = set()
    for name in [category] if category else categories:
        some = spread_out([index for index in tested if tested[index][1] == name], count)
        chosen.update(some)
        drawn.update(spread_out(some, figures) if figures else ())
    indices = [index for index in tested if index in chosen]
    panos = zip(indices, stored_panoramas(run, indices), strict=True)

    def subjects() -> Iterator[Subject]:
        for fold, members in itertools.groupby(panos, lambda pair: tested[pair[0]][0]):
            model = load(run.fold_folder(fold))
            for index, pano in members:
                _, label, source = tested[index]
                mapped = label if label in model.categories else None  # "unknown" has no score.
                yield Subject(model, source, f"{label}_{index}", pano, None, mapped, index in drawn)

    return len(indices), subjects()
