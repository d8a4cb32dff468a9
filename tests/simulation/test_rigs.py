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


def test_made_up_receivers_differ_in_how_far_they_see_the_ground():
    def reaches(name):
        sensor = Sensor(name, tuple(np.linspace(-2, -14, 24)), 90, 0.5, 50.0, 255.0)
        # The same spot of one aisle, to within 20 cm.
        scans = [simulate_scan("outdoor_parking", 0, 10**4 + p, 10**5, sensor) for p in range(20)]
        return [np.quantile(np.linalg.norm(s.xyz[s.xyz[:, 2] < -1.9], axis=1), 0.9) for s in scans]

    assert np.ptp(reaches(RANDOM)) > 3 * np.ptp(reaches("named"))
