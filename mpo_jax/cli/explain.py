"""Show which parts of a scan a network's answer rests on.

mpo-jax explain scan.pcd FOLDER --output=DIR
mpo-jax explain --model=RUN drive.bag --index=120 --category=forest --output=DIR
mpo-jax explain --model=RUN --fold=0 --output=DIR

Without a scan, it takes a fold's test scans. Several scans also give each category's mean map.
A scan that is unreadable or does not fit the model gets no map, and the exit status is 2.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import Console, table
from mpo_jax.cli.reading import read_options
from mpo_jax.conversion import convert
from mpo_jax.data.sets import FINAL, FoldId, parse_fold
from mpo_jax.errors import InputError, check_at_least, check_choice

if TYPE_CHECKING:
    from mpo_jax.inference.model import Model
    from mpo_jax.jobs.explain_subjects import Subject
    from mpo_jax.runs.folder import Run

_DEFAULT_COUNT = 8
_FOR_FILES = ("index", "mount", "height", "body")


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="SCAN", help="scan files, folders or recordings")
    shared.add_model(parser)
    add("--output", required=True, type=Path, metavar="DIR", help="for the figures and arrays")
    add("--format", default="png", choices=("png", "svg", "pdf"), help="of the figures (png)")
    add("--fold", metavar="K", help="the fold whose model and test scans to take, or all")
    add("--category", help="whose score to map; by default a test scan's own, else the predicted")
    add(
        "--count",
        metavar="N",
        help=f"how many scans of each folder or test category, or all; by default {_DEFAULT_COUNT}",
    )
    add("--figures", type=int, metavar="N", help="how many of a category's test scans to draw (1)")
    add("--index", type=int, metavar="N", help="which scan or sweep of each file, from 1")
    add("--no_check", action="store_true", help="explain scans that do not fit the model, too")
    add = parser.add_argument_group("occlusion").add_argument
    add("--patch", type=int, metavar="PIXELS", help="its side; by default 8")
    add("--stride", type=int, metavar="PIXELS", help="by default, the least that takes seconds")
    add("--wrap", action="store_true", help="let the patch cross the panorama's seam")
    shared.add_sensor(parser)


def run(flags: argparse.Namespace) -> int:
    _check(flags)
    run, folds = _folds(flags)
    if folds:
        flags.model = run.fold_folder(folds[0])

    from mpo_jax.inference.explanation import choose_patch
    from mpo_jax.jobs.explain import Explainer
    from mpo_jax.jobs.explain_subjects import held_out_subjects

    model, console = shared.model(flags), Console()
    patch, count = choose_patch(model, flags.patch, flags.stride, flags.wrap), _count(flags, model)
    if flags.category is not None:
        check_choice("--category", flags.category, model.categories)
    refusals: list[InputError] = []
    if flags.paths:
        paths = [path for given in flags.paths for path in _expand(given, count)]
        total, subjects = len(paths), _fit_subjects(flags, model, paths, refusals)
    else:
        figures = 1 if flags.figures is None else flags.figures
        total, subjects = held_out_subjects(run, folds, count, figures, flags.category)
        console.note(f"Taking {total:,} test scans of fold {', '.join(map(str, folds))}.")
    console.note(f"Occlusion: {patch}.")

    explainer, rows, left_out = Explainer(flags.output, patch, f".{flags.format}"), [], {}
    with console.task("Explaining", total, "scan") as advance:
        for found, file in explainer.explain(subjects):
            rows.append([found.source, found.category, found.predicted, file])
            left_out = found.maps.left_out
            advance(1)
    if rows:
        print(table([["scan", "mapped for", "predicted", "file"], *rows], 4))
    for cause in left_out.values():
        console.note(f"There is {cause}.")
    for refusal in refusals:
        console.note(f"refused: {refusal}")
    means = explainer.write_means()
    refused = f", {len(refusals):,} refused" if refusals else ""
    console.note(f"{len(rows):,} explained{refused}." + (f" Mean maps: {means}" if means else ""))
    return 2 if refusals else 0


def _check(flags: argparse.Namespace) -> None:
    for name, least in (("patch", 1), ("stride", 1), ("index", 1), ("figures", 0)):
        if (value := getattr(flags, name)) is not None:
            check_at_least(f"--{name}", value, least)
    if flags.output.exists() and not flags.output.is_dir():
        raise InputError(f"{flags.output}: is a file; --output names a folder")
    if flags.paths and flags.figures is not None:
        raise InputError("--figures is for a fold's test scans; each scan file gets its figure")
    given = [name for name in _FOR_FILES if getattr(flags, name) is not None]
    given += read_options(flags).keywords()
    if flags.sensor != "auto":
        given.append("sensor")
    if given and not flags.paths:
        raise InputError(f"--{given[0]} is for scan files, and none is given")


def _folds(flags: argparse.Namespace) -> tuple["Run", list[FoldId]]:
    """The run, and the folds to take from it; none where --model alone chooses the model."""
    from mpo_jax.inference.loading import model_folder
    from mpo_jax.runs.folder import Run

    folder = model_folder(flags.model)
    if not flags.model.exists() and (flags.fold is not None or not flags.paths):
        raise InputError(
            "the built-in model has no folds or test scans; give scan files, or --model"
        )
    is_fold = folder == flags.model
    run = Run(folder.resolve().parent if is_fold else flags.model)
    wanted = None if flags.fold is None else parse_fold(flags.fold)
    if flags.paths and wanted is None:
        return run, []
    if flags.paths and wanted == "all":
        raise InputError("--fold=all is for test scans; give scan files one fold's number")
    folds = run.finished_folds()
    if is_fold:
        folds = [fold for fold in folds if run.fold_folder(fold) == folder.resolve()]
    if not flags.paths:
        folds = [fold for fold in folds if fold != FINAL]
    if not flags.paths and (wanted == FINAL or not folds):
        raise InputError(
            f"{flags.model}: only a numbered fold inside its run has test scans; "
            "give such a fold, or scan files"
        )
    if wanted is None or wanted == "all":
        return run, folds if wanted else folds[:1]
    if wanted not in folds:
        choices = f"; choose from {', '.join(map(str, folds))}" if folds else ""
        raise InputError(f"{flags.model}: has no finished fold {wanted}{choices}")
    return run, [wanted]


def _count(flags: argparse.Namespace, model: "Model") -> int | None:
    """None for all. One map of VGG11 takes as long as dozens of a small network's."""
    from mpo_jax.explain.budget import is_heavy

    if flags.count is None:
        net, shape = model.network, model.view.input_shape(model.channels)
        return 1 if is_heavy(net.network, net.variables, shape) else _DEFAULT_COUNT
    if flags.count.lower() == "all":
        return None
    count: int = convert("--count", flags.count, int)
    check_at_least("--count", count, 1)
    return count


def _expand(path: Path, count: int | None) -> list[Path]:
    from mpo_jax.jobs.explain_subjects import spread_out

    files = shared.scan_files(path)
    if count and count < len(files):
        Console().note(f"{path}: taking {count} of its {len(files):,} files; see --count.")
    return spread_out(files, count)


def _fit_subjects(
    flags: argparse.Namespace, model: "Model", paths: Iterable[Path], refusals: list[InputError]
) -> Iterator["Subject"]:
    """The files' scans that can be explained. The others are added to `refusals`."""
    from mpo_jax.jobs.explain_subjects import file_subjects

    options = {"index": flags.index, "check": not flags.no_check, **read_options(flags).keywords()}
    for path in paths:
        for subject in file_subjects(model, path, flags.category, **options):
            if isinstance(subject, InputError):
                refusals.append(subject)
            else:
                yield subject
