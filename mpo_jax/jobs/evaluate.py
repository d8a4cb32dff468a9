"""Tests any model on any labelled scans."""

import dataclasses
import heapq
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mpo_jax.categories import UNKNOWN, standard_category
from mpo_jax.data.labelled import list_labelled
from mpo_jax.evaluation.overlap import fingerprints
from mpo_jax.evaluation.scoring import score_answers
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.inference.batch import Input, ScanResult, classify
from mpo_jax.inference.model import Model
from mpo_jax.progress import Progress, as_progress
from mpo_jax.report.evaluation import Evaluation, WrongScan
from mpo_jax.report.pictures import picture
from mpo_jax.scans.files import StrPath, describe_passed_over, is_recording
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.scan import Scan
from mpo_jax.storage import MARK

FORMAT = 1
_MISTAKES_SHOWN = 6


def evaluate(
    model: Model,
    labelled: StrPath,
    *,
    check: bool = True,
    progress: Progress | bool = False,
    **options: Any,
) -> Evaluation:
    """Classifies each labelled scan by itself, on every core, and scores the answers.

    A refusal, "unknown", and any answer for a category that the model lacks are errors. Only
    for scans that are labelled "unknown" is that answer right.

    Args:
      model: From `load`.
      labelled: A folder of categories, a manifest, or an MPO folder.
      check: Whether to refuse scans that do not fit the model.
      progress: Whether to draw a bar.
      **options: How to read the files, as for `read_scans`.
    """
    progress, reading = as_progress(progress), ReadOptions(**options)
    listed = list_labelled(labelled, reading.topic)
    if note := describe_passed_over(listed.passed_over):
        progress.note(note)
    sets, spelt = listed.sets(), in_models_spelling(listed.categories, model.categories)
    known = list(model.categories)
    if model.novelty and UNKNOWN in spelt.values():  # Such scans are right if it says so.
        known.append(UNKNOWN)
    categories = list(dict.fromkeys([*known, *spelt.values()]))
    tallies = [_Tally(name, categories.index(spelt[category])) for category, name in sets]
    owners = [tally for tally, entries in zip(tallies, sets.values(), strict=True) for _ in entries]
    inputs = [
        Input(entry.path, dataclasses.replace(reading, topic=entry.topic), entry.start, entry.end)
        for entry in itertools.chain.from_iterable(sets.values())
    ]

    total = None if any(is_recording(each.path) for each in inputs) else len(inputs)
    with progress.task("Evaluating", total, "scan") as advance:
        for result in classify(model, inputs, check=check, extra=_fingerprint_and_picture):
            if not result.skipped:
                owners[result.index].add(result, known, len(categories))
                advance(1)

    about = {"labelled": str(labelled), "simulated": listed.simulated}
    evaluation = _summarize(model, categories, len(known), tallies, about)
    evaluation["passed_over"] = len(listed.passed_over)
    return evaluation


@dataclasses.dataclass
class _Tally:
    """The answers for one set."""

    name: str
    label: int
    answers: list[int] = dataclasses.field(default_factory=list)
    probabilities: list[float] = dataclasses.field(default_factory=list)
    fingerprints: list[np.uint64] = dataclasses.field(default_factory=list)
    unreadable: int = 0
    refusal: str | None = None  # The first.
    worst: WrongScan | None = None

    def add(self, result: ScanResult, known: list[str], categories: int) -> None:
        """Past the categories, the answers are "unknown" and a refusal."""
        if (prediction := result.prediction) is None:
            answer, probability = categories + 1, 0.0
            self.refusal = self.refusal or result.refusal
            self.unreadable += result.returns is None
        else:
            fingerprint, drawn = result.extra
            answer = known.index(prediction.label) if prediction.label in known else categories
            is_category = prediction.label in prediction.categories
            probability = float(prediction.probabilities.max()) if is_category else 0.0
            self.fingerprints.append(fingerprint)
            is_surest = not self.worst or probability > self.worst.probability
            if is_category and answer != self.label and is_surest:
                self.worst = WrongScan(result.source, self.label, answer, probability, drawn)
        self.answers.append(answer)
        self.probabilities.append(probability)


def _fingerprint_and_picture(model: Model, scan: Scan, pano: Panorama) -> tuple[Any, np.ndarray]:
    pano = model.classifier.picture(pano)
    return fingerprints(pano.depth[None])[0], picture(pano)


def in_models_spelling(names: Iterable[str], known: Sequence[str]) -> dict[str, str]:
    """The model's name for each category, as `Indoor parking` is its `indoor_parking`."""

    def meaning(name: str) -> str:
        return standard_category(name) or "_".join(name.casefold().replace("-", " ").split())

    spellings = {meaning(name): name for name in known}
    return {name: name if name in known else spellings.get(meaning(name), name) for name in names}


def _summarize(
    model: Model, categories: list[str], known: int, tallies: list[_Tally], about: dict[str, Any]
) -> Evaluation:
    sizes = [len(tally.answers) for tally in tallies]
    figures = score_answers(
        np.repeat([tally.label for tally in tallies], sizes),
        np.concatenate([tally.answers for tally in tallies]),
        np.concatenate([tally.probabilities for tally in tallies]),
        np.repeat(range(len(tallies)), sizes),
        categories,
        known,
    )
    seen = np.array([value for tally in tallies for value in tally.fingerprints], np.uint64)
    evaluation = Evaluation(
        format=FORMAT,
        origin=MARK,
        model=model.settings.name,
        projection=model.view.projection,
        simulated_model=model.simulated,
        **about,
        **figures,
        learnt_scans=None if model.learnt is None else int(np.isin(seen, model.learnt).sum()),
        unreadable=sum(tally.unreadable for tally in tallies),
        refusals=[tally.refusal for tally in tallies if tally.refusal],
        sets=[
            {
                "category": categories[tally.label],
                "name": tally.name,
                "scans": len(tally.answers),
                "ccr": 100 * tally.answers.count(tally.label) / len(tally.answers),
                "commonest": figures["answers"][np.bincount(tally.answers).argmax()],
            }
            for tally in tallies
        ],
    )
    # Errors on a category that the model lacks are no surprise, so they come last.
    evaluation.mistakes = heapq.nlargest(
        _MISTAKES_SHOWN,
        (tally.worst for tally in tallies if tally.worst),
        key=lambda wrong: (wrong.label < known, wrong.probability),
    )
    return evaluation
