"""Classify scan files, folders and recordings.

mpo-jax predict --model=RUN scan.pcd FOLDER
mpo-jax predict --model=RUN drive.bag --output=places.csv
mpo-jax predict --model=RUN FRAMES --votes=10

A scan that is unreadable or does not fit the model gets no category, and the exit status is 2.
"""

import argparse
import collections
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import Console, padded, printable, width
from mpo_jax.errors import InputError, check_at_least
from mpo_jax.scans.files import companions, is_recording

if TYPE_CHECKING:
    from mpo_jax.inference.batch import Outcome


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="scan files, folders or recordings")
    shared.add_model(parser)
    add("--output", type=Path, help="a .csv or .jsonl file, with a line for each scan")
    add(
        "--timeline",
        type=Path,
        metavar="PICTURE",
        help="a .png, .svg or .pdf of the recordings; by default, beside --output",
    )
    smoothing = parser.add_argument_group(
        "smoothing", "By default, recordings go through a filter and each scan file stands alone."
    ).add_mutually_exclusive_group()
    smoothing.add_argument(
        "--votes", type=int, metavar="N", help="the last N scans of a recording or folder vote"
    )
    smoothing.add_argument(
        "--filter", action="store_true", help="filter each folder's files too, as one drive"
    )
    add("--no_check", action="store_true", help="classify scans that do not fit the model, too")
    shared.add_sensor(parser)


def run(flags: argparse.Namespace) -> int:
    if flags.votes is not None:
        check_at_least("--votes", flags.votes, 1)
    paths = [path for given in flags.paths for path in shared.scan_files(given)]
    recordings = any(map(is_recording, paths))
    picture = _check_outputs(flags, paths, recordings)
    from mpo_jax.inference.loading import model_folder

    flags.model = model_folder(flags.model)  # Once, as a run may finish another fold meanwhile.
    model, console = shared.model(flags), Console()

    from mpo_jax.inference.batch import classify
    from mpo_jax.inference.outputs import write_outcomes
    from mpo_jax.report.timeline import Timeline
    from mpo_jax.storage import replacing

    timeline = Timeline(model.categories, model.simulated)
    counts: collections.Counter[str] = collections.Counter()

    def counted(outcomes: Iterable["Outcome"]) -> Iterator["Outcome"]:
        for outcome in outcomes:
            refused = outcome.update.refusal is not None
            counts["skipped" if outcome.skipped else "refused" if refused else "classified"] += 1
            if not outcome.skipped:
                if picture and outcome.time is not None:
                    timeline.add(str(outcome.path), outcome.time, outcome.update)
                yield outcome

    options = {"topic": flags.topic, "votes": flags.votes, "filter_files": flags.filter}
    outcomes = counted(classify(model, flags.model, paths, **options, check=not flags.no_check))
    longest = max(width(printable(str(path))) for path in paths) + 12 * recordings
    outcomes = _printed(outcomes, model.categories, longest, recordings)
    if flags.output:
        with replacing(flags.output) as partial:
            write_outcomes(partial, outcomes, model.categories, model.simulated)
            if picture and picture.is_file():  # It must not pass for the new table's.
                picture.unlink()
    else:
        collections.deque(outcomes, maxlen=0)
    written = [flags.output] if flags.output else []
    if picture and timeline.save(picture):
        written.append(picture)
    console.note(_summary(counts, written))
    return 2 if counts["refused"] else 0


def _check_outputs(flags: argparse.Namespace, paths: list[Path], recordings: bool) -> Path | None:
    """Returns where the timeline goes, if anywhere."""
    from mpo_jax.inference.outputs import SUFFIXES, is_output

    if flags.output:
        trained = [*flags.model.glob("*"), *flags.model.glob("fold_*/*")]
        others = [other for path in paths for other in companions(path)]
        shared.check_output(flags.output, SUFFIXES, *paths, *others, *trained, Path(flags.sensor))
        if flags.output.is_dir():
            raise InputError(f"{flags.output}: is a folder; --output names a file")
        is_table = flags.output.suffix.lower() == ".csv" and flags.output.is_file()
        if is_table and flags.output.stat().st_size and not is_output(flags.output):
            raise InputError(f"{flags.output}: holds another table; choose another --output")
    if not flags.timeline:
        return flags.output.with_suffix(".timeline.png") if flags.output and recordings else None
    if flags.timeline.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{flags.timeline}: --timeline must end in .png, .svg or .pdf")
    if not recordings:
        raise InputError("--timeline needs a recording: a bag or a packet capture")
    return Path(flags.timeline)


def _printed(
    outcomes: Iterable["Outcome"], categories: tuple[str, ...], longest: int, timed: bool
) -> Iterator["Outcome"]:
    """Prints each row as it passes, so the widths are settled beforehand."""
    names = max(width(printable(name)) for name in (*categories, "category"))

    def show(source: str, time: str, returns: object, category: str, probability: str) -> None:
        cells = [padded(source, max(longest, 4)), *[f"{time:>14}"] * timed, f"{returns:>8}"]
        print(*cells, padded(category, names), f"{probability:>11}", sep="  ", flush=True)

    show("scan", "time", "returns", "category", "probability")
    for outcome in outcomes:
        update = outcome.update
        show(
            outcome.source,
            "-" if outcome.time is None else f"{outcome.time:.3f}",
            "-" if outcome.returns is None else outcome.returns,
            update.label or "-",
            "-" if update.probabilities is None else f"{update.probabilities.max():.3f}",
        )
        if update.refusal:
            Console().note(f"refused: {update.refusal}")
        yield outcome


def _summary(counts: collections.Counter[str], written: list[Path]) -> str:
    parts = [f"{counts['classified']:,} classified"]
    if counts["refused"]:
        parts.append(f"{counts['refused']:,} refused")
    if skipped := counts["skipped"]:
        parts.append(f"{skipped:,} partial first or last sweep{'s' * (skipped > 1)} skipped")
    wrote = f" Wrote {' and '.join(map(str, written))}." if written else ""
    return f"{', '.join(parts)}.{wrote}"
