"""Reads single panoramas back from the prepared dataset that a run was trained on."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mpo_jax.data.sets import split_name
from mpo_jax.errors import InputError
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.view import View
from mpo_jax.runs.folder import Run


def stored_panoramas(run: Run, rows: Iterable[int]) -> Iterator[Panorama]:
    """The panoramas at these rows of the run's dataset, as `Predictions.rows` counts them.

    A descriptor's dataset keeps only a thumbnail of each depth image, so that is what comes back.
    A dataset that is gone is refused at once, before the first panorama is asked for.
    """
    import tensorflow_datasets as tfds

    about = run.dataset()
    root = Path(tfds.core.constants.get_default_data_dir())
    prepared = sorted((root / about.name).expanduser().glob("[0-9]*/dataset_info.json"))
    if not prepared:
        raise InputError(
            f"{run.path}: its prepared dataset {about.name} is not in {root}; set TFDS_DATA_DIR "
            "to the folder that holds it, or repeat the training command to prepare it again"
        )
    folder, view = prepared[-1].parent, View.from_dict(about.view)
    sizes = np.bincount([s.split for s in about.sets], [s.scans for s in about.sets]).astype(int)
    ends = np.cumsum(sizes)

    @functools.cache
    def builder() -> Any:
        return tfds.builder_from_directory(folder)

    @functools.cache
    def records(split: int) -> Any:
        return builder().as_data_source(split_name(split))

    def panorama(row: int) -> Panorama:
        if not 0 <= row < ends[-1]:
            raise InputError(f"{about.name}: has no row {row}; it holds {ends[-1]:,} scans")
        split = int(np.searchsorted(ends, row, side="right"))
        try:
            return _panorama(records(split)[int(row - ends[split] + sizes[split])], view)
        except (RuntimeError, OSError, LookupError, ValueError) as error:
            raise InputError(
                f"{folder}: the prepared dataset is damaged; delete that folder"
            ) from error

    return map(panorama, rows)


def _panorama(example: Mapping[str, Any], view: View) -> Panorama:
    depth = example["depth"]
    return Panorama(
        depth=depth,
        reflectance=example["reflectance"] if example.get("has_reflectance") else None,
        mask=example.get("mask", depth > 0),
        observed=example.get("observed"),
        elevations=_elevations(view, depth.shape),
        max_range=view.range_scale,
    )


def _elevations(view: View, shape: tuple[int, int]) -> np.ndarray | None:
    """Degrees of each row; None where each scan kept the rows of its own sensor."""
    if not (view.sensor or (view.shape and view.elevations)):
        return None
    if view.shape is None:  # A thumbnail of the sensor's own grid.
        view = dataclasses.replace(view, shape=shape, elevations=None)
    return np.array(view.row_elevations(), np.float32)
