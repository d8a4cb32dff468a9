import itertools

import numpy as np
import pytest

from mpo_jax.errors import InputError
from mpo_jax.geometry.sensors import Sensor
from mpo_jax.simulation.tours import simulate_tour

SENSOR = Sensor("coarse", (40.0, 8.0, -60.0), 36, 0.1, 40.0, 255.0)


def test_garage_comes_into_view_before_the_label_changes():
    labels, scans = zip(
        *simulate_tour(0, SENSOR, categories=("coast", "indoor_parking")), strict=True
    )
    assert [label for label, _ in itertools.groupby(labels)] == ["coast", "indoor_parking"]
    change = labels.index("indoor_parking")
    assert 120 <= change <= 260

    def covered(scan, columns):
        return np.isin(columns, scan.grid.cells).mean()

    ahead, behind = np.r_[13:23], np.r_[0:5, 31:36]
    assert covered(scans[change - 1], ahead) > 0.9  # The roof, from half a metre outside.
    assert np.mean([covered(scan, ahead) for scan in scans[: change - 50]]) < 0.3
    assert covered(scans[change + 40], behind) > 0.9
    # The ground carries on under the sensor across the join.
    below = [np.median(scan.xyz[scan.grid.cells >= 72, 2]) for scan in scans]
    np.testing.assert_allclose(below, -2.05, atol=0.1)


def test_tour_depends_on_its_seed_alone():
    a, b, other = (next(simulate_tour(seed, SENSOR))[1].xyz for seed in (3, 3, 4))
    assert np.array_equal(a, b) and not np.array_equal(a, other)


def test_unknown_category_is_named():
    with pytest.raises(InputError, match="'desert'; choose from"):
        next(simulate_tour(0, SENSOR, categories=("coast", "desert")))
