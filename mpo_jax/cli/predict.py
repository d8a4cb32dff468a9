"""Classify scan files, folders and recordings.

mpo-jax predict scan.pcd FOLDER
mpo-jax predict --model=RUN drive.bag --output=places.csv
mpo-jax predict drive.bag --output=drive.html
mpo-jax predict drive.bag --start=60 --end=120 --stride=5
mpo-jax predict FRAMES --votes=10

A scan that is unreadable or does not fit the model gets no category, and the exit status is 2.
"""

import argparse
import collections
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from mpo_jax.cli import few_scans
from mpo_jax.cli import flags as shared
from mpo_jax.cli.console import Console
from mpo_jax.cli.reading import read_options
from mpo_jax.errors import InputError, check_at_least
from mpo_jax.progress import counted
from mpo_jax.scans.files import companions, is_recording
from mpo_jax.scans.options import ReadOptions
from mpo_jax.storage import replacing_together

if TYPE_CHECKING:
    from mpo_jax.inference.batch import Input, ScanResult
    from mpo_jax.inference.model import Model
    from mpo_jax.inference.stream import Update
    from mpo_jax.inference.stretches import Row
    from mpo_jax.report.drive_log import DriveLog

_MAX_DRIVES = 500
_DEFAULTS = (None, "auto", Path("built-in"))
_FOR_TEACH = (
    *("model", "sensor", "mount", "height", "body"),
    *("frame", "poses", "scans_in", "layout", "units", "intensity_max"),
)


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="scan files, folders or recordings")
    shared.add_model(parser)
    add(
        "--output",
        type=Path,
        help="a .csv or .jsonl table, the drive page (.html), or the route (.geojson)",
    )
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
    options = read_options(flags)
    if not few_scans.are_few(paths):
        return _predict(flags, paths, recordings, picture, options, shared.model(flags))
    few_scans.set_up_process()
    with few_scans.quickly_compiled(shared.model(flags)) as model:
        return _predict(flags, paths, recordings, picture, options, model)


def _predict(
    flags: argparse.Namespace,
    paths: list[Path],
    recordings: set[Path],
    picture: Path | None,
    options: ReadOptions,
    model: "Model",
) -> int:
    from mpo_jax.cli.answers import print_scans, print_stretches
    from mpo_jax.inference.batch import Input, classify, smooth
    from mpo_jax.report.drive_log import DriveLog
    from mpo_jax.report.sketches import sketch
    from mpo_jax.report.timeline import Timeline

    taken = set([path for path in paths if path not in recordings][:: flags.stride])
    stretch = flags.start, flags.end, flags.stride
    inputs = [
        Input(path, options) if path in taken else Input(path, options, *stretch)
        for path in paths
        if path in taken or path in recordings
    ]
    drives = [each.drive() for each in inputs]
    suffix = flags.output.suffix.lower() if flags.output else None
    has_page, folders_are_drives = suffix == ".html", suffix in (".html", ".geojson")
    if has_page and (count := len(set(drives))) > _MAX_DRIVES:
        raise InputError(f"a page holds up to {_MAX_DRIVES} recordings or folders, not {count:,}")
    timeline, log = Timeline(model.categories, model.simulated), DriveLog(len(taken))
    counts: collections.Counter[str] = collections.Counter()

    def tallied(answers: Iterable[tuple["ScanResult", "Update"]]) -> Iterator["Row"]:
        for result, update in answers:
            kind = "skipped" if result.skipped else "refused" if result.refusal else "classified"
            counts[kind] += 1
            if not result.skipped:
                if picture and result.elapsed is not None:
                    timeline.add(str(inputs[result.index].path), result.elapsed, update)
                yield drives[result.index], result, update

    results = classify(
        model,
        inputs,
        check=not flags.no_check,
        extra=(lambda model, scan, _: sketch(scan.xyz, model.view.mount)) if has_page else None,
        wants_extra=log.wants_sketch,
    )
    rows = tallied(smooth(model, inputs, results, flags.votes, flags.filter or folders_are_drives))
    if recordings or folders_are_drives:
        rows = print_stretches(rows, inputs, model.categories, folders_are_drives)
    else:
        rows = print_scans(rows, inputs, model.categories)
    is_worth_writing = True
    if has_page:
        for row in rows:
            log.add(*row)
        is_worth_writing = counts["classified"] > 0
    elif flags.output and flags.output.exists():  # A mistyped path or topic must not wipe it.
        is_worth_writing, rows = _any_read(rows)
    written = []
    if flags.output and is_worth_writing:
        with replacing_together([flags.output], outdated=picture) as (partial,):
            if has_page:
                _write_page(partial, flags, log, inputs, model)
            else:
                _write_rows(partial, flags.output, rows, model)
        written.append(flags.output)
    collections.deque(rows, maxlen=0)
    if picture and timeline.save(picture):
        written.append(picture)
    Console().note(_summary(counts, written))
    return 2 if counts["refused"] else 0


def _any_read(rows: Iterator["Row"]) -> tuple[bool, Iterator["Row"]]:
    """Whether any scan could be read, and the same rows."""
    seen = []
    for row in rows:
        seen.append(row)
        if row[1].returns is not None:
            return True, itertools.chain(seen, rows)
    return False, iter(seen)


def _write_rows(partial: Path, output: Path, rows: Iterable["Row"], model: "Model") -> None:
    from mpo_jax.inference.outputs import write_results
    from mpo_jax.report.geojson import write_geojson

    if output.suffix.lower() != ".geojson":
        write_results(partial, ((result, update) for _, result, update in rows), model)
    elif not write_geojson(partial, rows, model.simulated):
        Console().note(
            f"There is no GPS, so no map can show {output}. Its features have their poses, in "
            "metres, as local_route; an .html output draws them."
        )


def _write_page(
    partial: Path, flags: argparse.Namespace, log: "DriveLog", inputs: list["Input"], model: "Model"
) -> None:
    from mpo_jax.report.drive_page import write_drive_page

    # `teach` must read the scans in the same way, and may run in another folder.
    given = {name: value for name in _FOR_TEACH if (value := vars(flags)[name]) not in _DEFAULTS}
    for name in given.keys() & {"model", "sensor", "poses"}:
        if Path(given[name]).exists():
            given[name] = Path(given[name]).resolve()
    words = [f"--{name}={value}" for name, value in given.items()]
    words += (f"--plugin={plugin.resolve()}" for plugin in flags.plugin)
    manifest = f"{flags.output.stem}.manifest.csv"
    write_drive_page(partial, log, inputs, model, manifest, words)


def _check_selection(flags: argparse.Namespace, recordings: bool) -> None:
    from mpo_jax.scans.recording import Stretch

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
        shared.check_output(flags.output, (".csv", ".jsonl", ".html", ".geojson"), *paths, *others)
        if recordings and not picture and flags.output.suffix.lower() in (".csv", ".jsonl"):
            picture = flags.output.with_suffix(".timeline.png")
    if picture:
        shared.check_output(picture, (".png", ".svg", ".pdf"), flag="--timeline")
    return picture


def _summary(counts: collections.Counter[str], written: list[Path]) -> str:
    parts = [f"{counts['classified']:,} classified"]
    if counts["refused"]:
        parts.append(f"{counts['refused']:,} refused")
    if counts["skipped"]:
        parts.append(f"{counted(counts['skipped'], 'partial first or last sweep')} skipped")
    wrote = f" Wrote {' and '.join(map(str, written))}." if written else ""
    return f"{', '.join(parts)}.{wrote}"
