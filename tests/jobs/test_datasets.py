import dataclasses

import numpy as np
import pytest

from mpo_jax.geometry.coverage import measure_coverage
from mpo_jax.jobs.config import Experiment
from mpo_jax.jobs.datasets import DatasetCache, LoadedData, prepare
from mpo_jax.jobs.workdir import claim_workdir, default_workdir, stored_dataset
from mpo_jax.runs.folder import Run


def test_sets_together_give_what_their_scans_would(tiny):
    experiment = Experiment.of(tiny({"model.name": "pano", "data.channels": "depth,reflectance"}))
    prepare((cache := DatasetCache()).builder(experiment))
    data = cache.load(experiment).dataset
    data.inputs[::2, :3, :, 0] = -1  # Out of view.
    loaded, sets = LoadedData(data, needs_reflectance=True), [1, 6, 7, 20]
    rows = data.indices(sets)

    assert loaded.mean_pixel(sets) == pytest.approx(
        data.inputs[rows].clip(0).mean((0, 1, 2), float)
    )
    assert loaded.coverage(sets) == measure_coverage(data.depth[rows], 100.0, True)
    assert loaded.coverage(sets) != loaded.coverage(list(np.unique(data.sets)))


def test_runs_share_the_arrays_until_one_reads_others(tiny):
    cache, first = DatasetCache(), Experiment.of(tiny())
    prepare(cache.builder(first))
    loaded = cache.load(first)
    assert cache.load(Experiment.of(first, {"seed": 1, "train.learning_rate": 0.1})) is loaded
    assert cache.load(Experiment.of(first, {"model.name": "pano"})) is not loaded


def test_a_default_folder_is_found_whatever_name_its_release_gave_the_dataset(tiny):
    experiment = Experiment.of(tiny())
    about = dataclasses.replace(prepare(DatasetCache().builder(experiment)), name="mpo_sim/old")
    claim_workdir(Run(default_workdir(experiment, about.name)), experiment, about)
    assert stored_dataset(experiment, None).name == "mpo_sim/old"
    assert stored_dataset(Experiment.of(experiment, {"seed": 1}), None) is None
    assert stored_dataset(experiment, "elsewhere") is None
