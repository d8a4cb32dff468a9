import numpy as np

from mpo_jax.geometry.sensors import Sensor
from mpo_jax.simulation.drives import simulate_scan
from mpo_jax.simulation.rigs import RANDOM, random_rig

RIGS = [random_rig(np.random.default_rng(seed)) for seed in range(400)]


def test_common_beam_counts_are_kept_for_testing():
    counts = {len(rig.sensor.elevations) for rig in RIGS}
    assert len(counts) > 5 and not counts & {16, 64, 128}


def test_wide_sensors_see_less_far():
    wide = [rig.sensor.max_range for rig in RIGS if rig.sensor.elevations[0] > 25]
    narrow = [rig.sensor.max_range for rig in RIGS if rig.sensor.elevations[0] <= 25]
    assert min(wide) < 35 and np.median(wide) < min(narrow)


def test_carrier_moves_with_its_sensor_and_leaves_the_horizon_free():
    sensor = Sensor(RANDOM, (-5.0, -70.0), 90, 0.05, 50.0, 255.0)
    decks = 0
    for position in range(20):
        scan = simulate_scan("coast", 0, position, 20, sensor, tilt=(15, 0))
        below = scan.xyz[scan.grid.cells >= 90, 2]
        if np.median(below) > -1.1:
            decks += 1
            assert np.subtract(*np.quantile(below, (0.8, 0.2))) < 0.1  # Level, despite the tilt.
        assert np.median(np.linalg.norm(scan.xyz[scan.grid.cells < 90], axis=1)) > 3
    assert 3 < decks < 17
