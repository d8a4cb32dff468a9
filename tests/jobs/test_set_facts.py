import numpy as np
import pytest

from mpo_jax.geometry.coverage import measure_coverage
from mpo_jax.jobs.config import Experiment
from mpo_jax.jobs.datasets import find_dataset, load_dataset, prepare
from mpo_jax.jobs.set_facts import SetFacts


def test_sets_together_give_what_their_scans_would(tiny):
    experiment = Experiment.of(tiny({"model.name": "pano", "data.channels": "depth,reflectance"}))
    prepare(builder := find_dataset(experiment))
    data = load_dataset(builder, experiment)
    data.inputs[::2, :3, :, 0] = -1  # Out of view.
    facts, sets = SetFacts.of(data, needs_reflectance=True), [1, 6, 7, 20]
    rows = data.rows(sets)

    assert facts.mean(sets) == pytest.approx(data.inputs[rows].clip(0).mean((0, 1, 2), float))
    assert facts.coverage(sets) == measure_coverage(data.depth[rows], 100.0, True)
    assert facts.coverage(sets) != facts.coverage(list(np.unique(data.sets)))
