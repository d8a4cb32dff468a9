"""Classify scan files, folders and recordings.

mpo-jax predict --model=RUN scan.pcd FOLDER
mpo-jax predict --model=RUN drive.bag --output=places.csv
mpo-jax predict --model=RUN drive.bag --start=60 --end=120 --stride=5
mpo-jax predict --model=RUN FRAMES --votes=10

A scan that is unreadable or does not fit the model gets no category, and the exit status is 2.
"""

import argparse
import collections
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import Console, padded, printable, width
from mpo_jax.cli.reading import read_options
from mpo_jax.errors import InputError, check_at_least
from mpo_jax.progress import counted
from mpo_jax.scans.files import companions, is_recording
from mpo_jax.scans.recording import Stretch
from mpo_jax.storage import replacing_together

if TYPE_CHECKING:
    from mpo_jax.inference.batch import ScanResult
    from mpo_jax.inference.stream import Update

Rows = Iterable[tuple["ScanResult", "Update"]]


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
    add("--start", type=float, metavar="SECONDS", help="into each recording, or Unix time")
    add("--end", type=float, metavar="SECONDS", help="the time to stop before")
    add("--stride", type=int, default=1, metavar="N", help="take every N-th sweep or scan file")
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
    paths = [path for given in flags.paths for path in shared.scan_files(given)]
    recordings = set(filter(is_recording, paths))
    _check_selection(flags, bool(recordings))
    picture = _check_outputs(flags, paths, bool(recordings))
    options, model = read_options(flags), shared.model(flags)

    from mpo_jax.inference.batch import Input, classify, smooth
    from mpo_jax.inference.outputs import write_results
    from mpo_jax.report.timeline import Timeline

    taken = set([path for path in paths if path not in recordings][:: flags.stride])
    stretch = flags.start, flags.end, flags.stride
    inputs = [
        Input(path, options) if path in taken else Input(path, options, *stretch)
        for path in paths
        if path in taken or path in recordings
    ]
    timeline = Timeline(model.categories, model.simulated)
    counts: collections.Counter[str] = collections.Counter()

    def tallied(rows: Rows) -> Rows:
        for result, update in rows:
            kind = "skipped" if result.skipped else "refused" if result.refusal else "classified"
            counts[kind] += 1
            if not result.skipped:
                if picture and result.time is not None:
                    seconds = result.time if result.elapsed is None else result.elapsed
                    timeline.add(str(inputs[result.index].path), seconds, update)
                yield result, update

    results = classify(model, inputs, check=not flags.no_check)
    rows = tallied(smooth(model, inputs, results, flags.votes, flags.filter))
    longest = max(width(printable(str(path))) for path in paths)
    rows = _printed(rows, model.categories, longest, bool(recordings))
    if flags.output:
        with replacing_together([flags.output], outdated=picture) as (partial,):
            write_results(partial, rows, model)
    else:
        collections.deque(rows, maxlen=0)
    written = [flags.output] if flags.output else []
    if picture and timeline.save(picture):
        written.append(picture)
    Console().note(_summary(counts, written))
    return 2 if counts["refused"] else 0


def _check_selection(flags: argparse.Namespace, recordings: bool) -> None:
    check_at_least("--stride", flags.stride, 1)
    if flags.votes is not None:
        check_at_least("--votes", flags.votes, 1)
    if Stretch(flags.start, flags.end) != Stretch() and not recordings:
        raise InputError("--start and --end need a recording: a bag or a packet capture")


def _check_outputs(flags: argparse.Namespace, paths: list[Path], recordings: bool) -> Path | None:
    """Returns where the timeline goes, if anywhere."""
    picture: Path | None = flags.timeline
    if picture and not recordings:
        raise InputError("--timeline needs a recording: a bag or a packet capture")
    if flags.output:
        others = [other for path in paths for other in companions(path)]
        shared.check_output(flags.output, (".csv", ".jsonl"), *paths, *others)
        if recordings and not picture:
            picture = flags.output.with_suffix(".timeline.png")
    if picture:
        shared.check_output(picture, (".png", ".svg", ".pdf"), flag="--timeline")
    return picture


def _printed(rows: Rows, categories: tuple[str, ...], longest: int, timed: bool) -> Rows:
    """Prints each row as it passes, so the widths are settled beforehand."""
    names = max(width(printable(name)) for name in (*categories, "category"))
    longest = longest + len(" sweep 12345") if timed else max(longest, len("scan"))

    def show(source: str, time: str, returns: object, category: str, probability: str) -> None:
        cells = [padded(source, longest), *([f"{time:>14}"] if timed else []), f"{returns:>8}"]
        print(*cells, padded(category, names), f"{probability:>11}", sep="  ", flush=True)

    show("scan", "time", "returns", "category", "probability")
    for result, update in rows:
        show(
            result.source,
            "-" if result.time is None else f"{result.time:.3f}",
            "-" if result.returns is None else result.returns,
            update.label or "-",
            "-" if update.probabilities is None else f"{update.probabilities.max():.3f}",
        )
        if update.refusal:
            Console().note(f"refused: {update.refusal}")
        yield result, update


def _summary(counts: collections.Counter[str], written: list[Path]) -> str:
    parts = [f"{counts['classified']:,} classified"]
    if counts["refused"]:
        parts.append(f"{counts['refused']:,} refused")
    if counts["skipped"]:
        parts.append(f"{counted(counts['skipped'], 'partial first or last sweep')} skipped")
    wrote = f" Wrote {' and '.join(map(str, written))}." if written else ""
    return f"{', '.join(parts)}.{wrote}"
