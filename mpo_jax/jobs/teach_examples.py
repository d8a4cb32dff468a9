"""Reads the labelled scans that a model is taught, as embeddings of several forms of each."""

import collections
import dataclasses
import functools
import hashlib
import math
from typing import Self

import numpy as np

from mpo_jax.data.listing import Entry
from mpo_jax.errors import InputError
from mpo_jax.evaluation.overlap import fingerprints
from mpo_jax.geometry.mount import Mount
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.geometry.points.project import levelled, to_panorama
from mpo_jax.inference.batch import Input, classify
from mpo_jax.inference.model import Model
from mpo_jax.progress import Progress, counted
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.read import summarize
from mpo_jax.scans.recording import NANOSECONDS, Summary
from mpo_jax.scans.scan import Scan
from mpo_jax.simulation.pipelines import handed_on

SCANS_A_CATEGORY = 200  # More would be the neighbours of these, and change a last layer little.
_FORMS_IN_ALL, _FEWEST_FORMS, _MOST_FORMS = 800, 2, 13
_USUAL_RATE = 10.0  # Sweeps a second, where a recording counts packets or parts of turns.
_USUAL_HEIGHT = 1.7  # Metres from the ground to a sensor.
_MOST_POINTS = 60_000  # In a further form of a scan.


@dataclasses.dataclass(frozen=True)
class Examples:
    """Labelled scans as a network sees them.

    Attributes:
      embeddings: (N, forms, D). The first form is the scan as it is.
      probabilities: (N, categories) the network's answers.
      sets: (N,) indices of their sets.
      fingerprints: (N, 2) of each scan, and of its recording or again itself.
    """

    embeddings: np.ndarray
    probabilities: np.ndarray
    sets: np.ndarray
    fingerprints: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))


def read_examples(
    model: Model,
    sets: dict[tuple[str, str], list[Entry]],
    reading: ReadOptions,
    progress: Progress,
) -> Examples:
    """Up to about `SCANS_A_CATEGORY` scans of each category, evenly from its sets and along each.

    Scans that do not fit the model are left out. A file that cannot be read is refused.
    """
    summary = functools.cache(summarize)
    shares = collections.Counter(category for category, _ in sets)
    inputs, owners, expected = [], [], 0.0
    for index, ((category, _), entries) in enumerate(sets.items()):
        sizes = [_sweeps(e, summary(e.path)) if e.is_recording else 1 for e in entries]
        wanted = math.ceil(SCANS_A_CATEGORY / shares[category])
        stride = math.ceil(sum(sizes) / wanted) or 1
        files = [entry for entry in entries if not entry.is_recording]
        for entry in files[::stride] + [entry for entry in entries if entry.is_recording]:
            options = dataclasses.replace(reading, topic=entry.topic)
            mark = _fingerprint(summary(entry.path)) if entry.is_recording else None
            inputs.append(Input(entry.path, options, entry.start, entry.end, stride if mark else 1))
            owners.append((index, mark))
        expected += max(sum(sizes) / stride, 1)

    forms = int(np.clip(_FORMS_IN_ALL // expected, _FEWEST_FORMS, _MOST_FORMS))
    rows, refusals = [], []
    with progress.task("Reading", round(expected), "scan") as advance:
        for result in classify(model, inputs, extra=functools.partial(_further_forms, forms - 1)):
            index, mark = owners[result.index]
            if result.prediction:
                (own, further), first = result.extra, result.prediction
                marks = np.array([own, mark or own], np.uint64)
                rows.append(([first.embedding, *further], first.probabilities, index, marks))
            elif result.returns is None:
                raise InputError(result.refusal)
            else:
                refusals.append((index, result))
            advance(1)

    names = [category for category, _ in sets]
    for missing in shares.keys() - {names[row[2]] for row in rows}:
        cause = next(result.refusal for index, result in refusals if names[index] == missing)
        raise InputError(f"no scan of {missing} fits the model: {cause}")
    if unfit := [result.refusal for _, result in refusals if not result.skipped]:
        progress.note(f"Left out {counted(len(unfit), 'unfit scan')}, such as {unfit[0]}")
    return Examples(*map(np.array, zip(*rows, strict=True)))


def _sweeps(entry: Entry, recording: Summary) -> float:
    """About how many the stretch has."""
    low, high = recording.span(entry.start, entry.end)
    chosen = recording.choose(entry.topic)
    messages = max((topic.count for topic in recording.topics if topic.name in chosen), default=0)
    share = (high - low) / (recording.last_stamp + 1 - recording.first_stamp)
    return min(messages * share, _USUAL_RATE * (high - low) / NANOSECONDS)


def _fingerprint(recording: Summary) -> int:
    """Tells a drive that a model has learnt from, even if other sweeps of it are read now."""
    sizes = [file.stat().st_size for file in recording.files]
    facts = repr((recording.first_stamp, recording.last_stamp, sizes)).encode()
    return int.from_bytes(hashlib.blake2b(facts, digest_size=8).digest())


def _further_forms(
    count: int, model: Model, scan: Scan, pano: Panorama
) -> tuple[int, list[np.ndarray]]:
    """The scan's fingerprint, and the embeddings of so many other forms of it.

    Each is mirrored or not, and turned. From bare points, every other one is also handed on as in
    the built-in model's training: thinned, tilted, cut to a sector, and so on.
    """
    fingerprint = int(fingerprints(pano.depth[None])[0])
    rng, embeddings, points = np.random.default_rng(fingerprint), [], None
    if model.view.projection == "points":
        xyz = scan.xyz
        if len(xyz) > _MOST_POINTS:
            xyz = xyz[rng.random(len(xyz)) < _MOST_POINTS / len(xyz)]
        points = (levelled(xyz, model.view.mount) - (0, 0, _USUAL_HEIGHT)).astype(np.float32)
    for form in range(count):
        other = pano
        if points is not None and form % 2 == 0:
            other = to_panorama(Scan(handed_on(points, _USUAL_HEIGHT, rng)), Mount(), check=False)
        image = model.network.image(other)[:, :: rng.choice((-1, 1))]
        embeddings.append(model.network.answer(np.roll(image, rng.integers(image.shape[1]), 1))[1])
    return fingerprint, embeddings
