"""From a saved network and a few labelled scans to a run with the user's categories."""

import dataclasses
import hashlib
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mpo_jax.categories import UNKNOWN
from mpo_jax.data.dataset import Description
from mpo_jax.data.drives import number_drives
from mpo_jax.data.labelled import Labelled, list_labelled
from mpo_jax.data.sets import FINAL, ScanSet, assign_splits
from mpo_jax.data.settings import PRESETS
from mpo_jax.errors import InputError
from mpo_jax.evaluation.scoring import score_answers
from mpo_jax.inference.loading import BUILT_IN, load
from mpo_jax.inference.model import Model
from mpo_jax.jobs.config import Experiment
from mpo_jax.jobs.evaluate import in_models_spelling
from mpo_jax.jobs.report import write_report
from mpo_jax.jobs.teach_examples import Examples, read_examples
from mpo_jax.jobs.teach_model import Head, head_of, taught_head, with_head
from mpo_jax.jobs.workdir import check_workdir, claim_workdir
from mpo_jax.progress import Progress, as_progress
from mpo_jax.runs.folder import FORMAT, Run
from mpo_jax.runs.results import write_results
from mpo_jax.scans.files import StrPath, describe_passed_over
from mpo_jax.scans.options import ReadOptions
from mpo_jax.storage import fingerprint, write_json

_MOST_FOLDS = 10


def teach(
    labelled: StrPath,
    workdir: StrPath,
    model: Model | StrPath = BUILT_IN,
    *,
    replace: bool = False,
    progress: Progress | bool = False,
    **options: Any,
) -> Model:
    """Teaches a network the categories of a few labelled scans, and writes it as a run.

    Five scans of a category will do. Its accuracy on drives that it did not learn from is in
    the run's results.json and report.html.

    Args:
      labelled: A folder of categories, or a manifest. "unknown" holds what to answer so.
      workdir: The run folder. One that holds another run is refused.
      model: The network to start from, or its path.
      replace: Whether to drop the model's categories that `labelled` lacks.
      progress: Whether to show how the work goes.
      **options: How to read the files, as for `read_scans`.
    """
    started, progress, reading = time.monotonic(), as_progress(progress), ReadOptions(**options)
    model = model if isinstance(model, Model) else load(model)
    model.classifier.as_network("teach")

    # List. Whatever can be refused is, before any scan is read.
    listed = _list(labelled, reading, model)
    sets, drives = listed.sets(), number_drives(listed)
    kept, categories = _categories(model, listed, replace, labelled)
    labels = [categories.index(c) if c != UNKNOWN else -1 for c, _ in sets]
    groups = [drives[key] for key in sets]
    splits = assign_splits(labels, groups)
    run, experiment = Run(Path(workdir).expanduser()), _experiment(model, Path(labelled))
    name = f"taught/{_identity(model, listed, reading, replace)}"
    _check_free(run, experiment, name)
    if note := describe_passed_over(listed.passed_over):
        progress.note(note)
    if run.result_file(FINAL).exists():
        progress.note("Finished already.")
        return _finish(run, load(run.path))

    # Read, fit and test.
    examples = read_examples(model, sets, reading, progress)
    own, old = np.array(labels)[examples.sets], head_of(model, examples)

    def fit(chosen: np.ndarray) -> Head:
        return taught_head(old, examples[chosen], own[chosen], kept, len(categories))

    folds = np.array(splits)[examples.sets] % _MOST_FOLDS
    held_out = _held_out(model, fit, examples, own, folds, np.array(groups), categories)
    learnt = np.unique(examples.fingerprints)
    taught = dataclasses.replace(
        with_head(model, fit(np.ones(len(own), bool)), categories),
        simulated=model.simulated and listed.simulated,
        fold=FINAL,
        learnt=learnt if model.learnt is None else np.union1d(model.learnt, learnt),
    )

    # Write.
    scans = np.bincount(examples.sets, minlength=len(sets)).tolist()
    names = (*categories, UNKNOWN) if -1 in labels else categories
    members = zip(sets, groups, splits, scans, strict=True)
    about = Description(
        name=name,
        categories=names,
        sets=tuple(ScanSet(names.index(key[0]), key[1], *facts) for key, *facts in members),
        view=model.view.to_dict(),
        simulated=listed.simulated,
        drives=True,
        location={"path": experiment.data.path, "manifest": experiment.data.manifest},
    )
    result = {
        "format": FORMAT,
        "fold": FINAL,
        "train_scans": len(own),
        "taught": [_lesson(model, examples[own == k], names[k]) for k in np.unique(own)],
        "kept": [c for c in categories if c not in listed.categories],
        "held_out": held_out,
        "seconds": round(time.monotonic() - started, 1),
    }
    claim_workdir(run, experiment, about)
    with run.lock(FINAL):
        taught.save(run.fold_folder(FINAL))
        write_json(run.result_file(FINAL), result)
    return _finish(run, taught)


def _list(labelled: StrPath, reading: ReadOptions, model: Model) -> Labelled:
    """The scans, with the model's own spelling of the categories that it has."""
    listed = list_labelled(labelled, reading.topic)
    spelt = in_models_spelling(listed.categories, (*model.categories, UNKNOWN))
    entries = {e: dataclasses.replace(e, category=spelt[e.category]) for e in listed.entries}
    links = [(entries[one], entries[other]) for one, other in listed.links]
    return dataclasses.replace(listed, entries=list(entries.values()), links=links)


def _categories(
    model: Model, listed: Labelled, replace: bool, path: StrPath
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The labels of the model's categories that stay, and the names of those and the new ones."""
    shown = [name for name in listed.categories if name != UNKNOWN]
    if UNKNOWN in listed.categories and not model.novelty:
        raise InputError(f"{path}: has scans of {UNKNOWN}, which a model on the beams never says")
    if len(shown) < (needed := 2 if replace else 1):
        remedy = "two categories, or leave out --replace" if needed > 1 else "a category"
        raise InputError(f"{path}: has only {', '.join(listed.categories)}; label {remedy}")
    old = [name for name in model.categories if name in shown or not replace]
    kept = np.array([model.categories.index(name) for name in old], int)
    return kept, tuple(dict.fromkeys([*old, *shown]))


def _experiment(model: Model, labelled: Path) -> Experiment:
    """What config.json says: the network, and where the scans were."""
    labelled, on_beams = labelled.expanduser().resolve(), model.view.projection == "beams"
    data = PRESETS["scan_folder/points"].replace(
        channels=model.channels,
        projection=model.view.projection,
        **{"path" if labelled.is_dir() else "manifest": str(labelled)},
        **({"shape": model.view.shape} if on_beams else {}),
    )
    training = model.settings.method.training
    return Experiment.of(Experiment("taught", 0, data, model.settings, training))


def _identity(model: Model, listed: Labelled, reading: ReadOptions, replace: bool) -> str:
    """A fingerprint of all that decides the result."""
    weights = hashlib.sha256()
    for _, values in sorted(model.network.to_arrays().items()):
        weights.update(values.tobytes())
    files = [(entry, entry.path.resolve(), entry.path.stat()) for entry in listed.entries]
    entries = [
        (str(path), stat.st_size, stat.st_mtime_ns, e.category, e.set, e.start, e.end, e.topic)
        for e, path, stat in files
    ]
    return fingerprint([weights.hexdigest(), model.to_dict(), entries, repr(reading), replace])


def _check_free(run: Run, experiment: Experiment, name: str) -> None:
    is_another = run.config_file.exists() and (
        not run.dataset_file.exists() or run.dataset().name != name
    )
    if is_another or (run.path / "model.json").exists():
        raise InputError(
            f"{run.path}: holds another model, which teach never overwrites; use a new --workdir"
        )
    check_workdir(run, experiment, name)


def _held_out(
    model: Model,
    fit: Callable[[np.ndarray], Head],
    examples: Examples,
    labels: np.ndarray,
    folds: np.ndarray,
    drives: np.ndarray,
    categories: Sequence[str],
) -> dict[str, Any] | None:
    """The figures of each drive under a head that was fitted without it; None if none can be.

    A scan is tested if another fold has its category, and neither that nor the network has learnt
    from a copy of any scan of its drive. `drives` has a number for each set.
    """
    drives, answers = drives[examples.sets], np.full(len(labels), -1)
    confidence, inherited = np.zeros(len(labels)), [] if model.learnt is None else [model.learnt]
    for fold in np.unique(folds):
        others = folds != fold
        learnt = np.concatenate([examples.fingerprints[others].ravel(), *inherited])
        seen = drives[np.isin(examples.fingerprints, learnt).any(axis=1)]
        tested = ~np.isin(drives, seen) & np.isin(labels, labels[others]) & (labels >= 0)
        if tested.any():
            head, embeddings = fit(others), examples.embeddings[tested, 0]
            probabilities = head.probabilities(embeddings, model.network.temperature)
            unknown = [bool(head.novelty and head.novelty.is_unknown(e)) for e in embeddings]
            answers[tested] = np.where(unknown, len(categories), probabilities.argmax(axis=1))
            confidence[tested] = probabilities.max(axis=1)
    if not (tested := answers >= 0).any():
        return None
    columns = labels[tested], answers[tested], confidence[tested], examples.sets[tested]
    figures = score_answers(*columns, categories, len(categories))
    return figures | {"drives": len(np.unique(drives[tested]))}


def _lesson(model: Model, examples: Examples, category: str) -> dict[str, Any]:
    """What was shown of a category, and what the model mostly took it for before."""
    answers = np.array(model.categories)[examples.probabilities.argmax(axis=1)]
    if model.novelty:
        answers = np.where(model.novelty.is_unknown(examples.embeddings[:, 0]), UNKNOWN, answers)
    return {
        "category": category,
        "new": category not in (*model.categories, UNKNOWN),
        "scans": len(examples.sets),
        "sets": len(np.unique(examples.sets)),
        "was": statistics.mode(answers.tolist()),
    }


def _finish(run: Run, model: Model) -> Model:
    write_results(run)
    write_report(run)
    return model
