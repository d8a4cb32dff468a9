"""The filter beside voting, on simulated drives that pass through all six categories.

python -m benchmarks.changing_places --model=RUN
"""

import argparse
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mpo_jax.evaluation.filtering import Filter, Smoother, Vote
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.inference.loading import load
from mpo_jax.inference.model import Model
from mpo_jax.parallel import ordered_map
from mpo_jax.simulation.drives import reduced
from mpo_jax.simulation.tours import simulate_tour

# The filter's settings were chosen on the tours with the seeds 0 to 11.
FIRST_SEED = 1000
LONGEST_DELAY = 50  # Scans. Past this, a change that is still unnoticed counts as errors.
VOTES = (1, 3, 5, 7, 9, 13, 17, 25, 35, 49)

Tour = tuple[np.ndarray, np.ndarray]  # (N, categories) probabilities, and (N,) true categories.


class Score(NamedTuple):
    """All but `delay` are percentages of the scans.

    Attributes:
      delay: The mean number of scans from a change until the new category is first given.
      errors: The wrong scans outside those delays.
      wrong: All wrong scans.
      confidence: The mean probability of the category given.
      calibration: The expected calibration error, in ten bins.
    """

    delay: float
    errors: float
    wrong: float
    confidence: float
    calibration: float


def drive(model: Model, seed: int) -> Tour:
    """What the model says of each scan of a tour, with no checks."""
    sensor = model.view.sensor or get_sensor("hdl32e")
    sensor = reduced(sensor, (len(sensor.elevations), 768))
    labels, probabilities = zip(
        *(
            (model.categories.index(category), model.probabilities(scan, check=False))
            for category, scan in simulate_tour(seed, sensor)
        ),
        strict=True,
    )
    return np.array(probabilities), np.array(labels)


def score(make: Callable[[], Smoother], tours: Sequence[Tour], gain: float) -> Score:
    """Runs a new smoother along each tour."""
    delays, rights, confidences = [], [], []
    for probabilities, labels in tours:
        pooled = list(map(make(), probabilities))
        right = np.array([each.category for each in pooled]) == labels
        legs = np.split(right, np.flatnonzero(np.diff(labels)) + 1)
        delays += [np.append(leg[:LONGEST_DELAY], True).argmax() for leg in legs[1:]]
        rights.append(right)
        confidences += [each.probabilities(gain).max() for each in pooled]
    right, confidence = np.concatenate(rights), np.array(confidences)
    wrong, share = np.count_nonzero(~right), 100 / len(right)
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - right)
    return Score(
        float(np.mean(delays)),
        share * float(wrong - sum(delays)),
        share * wrong,
        share * confidence.sum(),
        share * np.abs(gaps).sum(),
    )


def main() -> None:
    """Prints each smoother's score, and voting's errors at the filter's delay."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="a model of the six categories")
    parser.add_argument("--tours", type=int, default=12)
    flags = parser.parse_args()
    model, seeds = load(flags.model), range(FIRST_SEED, FIRST_SEED + flags.tours)
    tours = list(ordered_map(lambda seed: drive(model, seed), seeds))
    voted = {f"votes: {n}": score(lambda n=n: Vote(n), tours, model.gain) for n in VOTES}  # type: ignore[misc]
    ours = score(Filter, tours, model.gain)
    print(f"{len(tours)} simulated tours, {sum(len(labels) for _, labels in tours):,} scans")
    print(" " * 10, *(f"{name:>12}" for name in Score._fields))
    for name, figures in {**voted, "filter": ours}.items():
        print(f"{name:<10}", *(f"{value:12.2f}" for value in figures))
    delays, errors = np.transpose(sorted(each[:2] for each in voted.values()))
    peer = np.interp(ours.delay, delays, errors)
    print(f"At a delay of {ours.delay:.1f} scans: errors {ours.errors:.2f}%, voting's {peer:.2f}%")


if __name__ == "__main__":
    main()
