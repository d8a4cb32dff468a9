"""Reads single panoramas back from the prepared dataset that a run was trained on."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from mpo_jax.errors import InputError
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.view import View
from mpo_jax.runs.folder import Run


def stored_panoramas(run: Run, indices: Iterable[int]) -> Iterator[Panorama]:
    """The panoramas at these indices of the run's dataset.

    A descriptor's dataset keeps only a thumbnail of each depth image, so that is what comes back.
    A dataset that is gone is refused at once, before the first panorama is asked for.
    """
    from tensorflow_datasets.core.constants import get_default_data_dir

    from tfds_builders import BUILDERS
    from tfds_builders.arrays import read_panoramas
    from tfds_builders.prepared import NotPrepared, is_stored_name

    about = run.dataset()
    name, _, config = about.name.partition("/")
    if name not in BUILDERS or not is_stored_name(config):
        raise InputError(f"{run.dataset_file}: is damaged or has been edited ({about.name!r})")
    try:
        builder = BUILDERS[name](config=config)
    except NotPrepared as error:
        raise InputError(
            f"{run.path}: its prepared dataset {about.name} is not in {get_default_data_dir()}; "
            "set TFDS_DATA_DIR to the folder that holds it, or repeat the training command to "
            "prepare it again"
        ) from error
    view = View.from_dict(about.view)
    return (
        dataclasses.replace(
            pano, elevations=_elevations(view, pano.depth.shape), max_range=view.range_scale
        )
        for pano in read_panoramas(builder, indices)
    )


def _elevations(view: View, shape: tuple[int, int]) -> np.ndarray | None:
    """Degrees of each row; None where each scan kept the rows of its own sensor."""
    if not (view.sensor or (view.shape and view.elevations)):
        return None
    if view.shape is None:  # A thumbnail of the sensor's own grid.
        view = dataclasses.replace(view, shape=shape, elevations=None)
    return np.array(view.row_elevations(), np.float32)
